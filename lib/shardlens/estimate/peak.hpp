#pragma once

#include "shardlens/estimate/allocations.hpp"

namespace shardlens {

/// The moment at which one device of the pipeline has most allocated.
struct DevicePeak {
  Size bytes = 0;
  std::array<Size, kMemoryKindNames.size()> by_kind{};
  /// The instruction that runs then.
  int instruction = 0;
  /// For each of the device's stages, the other micro-batches that wait for their backward pass.
  std::vector<Size> waiting;

  [[nodiscard]] Size of(MemoryKind kind) const { return by_kind[static_cast<std::size_t>(kind)]; }
};

struct StepMemory {
  std::vector<Allocation> allocations;
  /// By position along the pipeline; without one, a single entry that stands for every device.
  std::vector<DevicePeak> devices;
  /// The first of those that need most.
  int fullest = 0;
  /// By instruction: the activations and temporaries of the micro-batch that is running.
  std::vector<Size> working_bytes;

  [[nodiscard]] Size peak_bytes() const { return devices[fullest].bytes; }
};

/// A forward pass makes it, and it is still there when that pass is over.
bool waits_for_backward(const Program& program, const Allocation& allocation);
/// Gathered parameters and constants serve every micro-batch.
bool is_shared_by_micro_batches(const Program& program, const Allocation& allocation);

/// Plays the schedule of a program whose model has `train`. Takes time in proportion to the
/// program, however many micro-batches there are.
StepMemory measure_step_memory(const Program& program);

/// An allocation, and for how many micro-batches it is there at once.
struct HeldAllocation {
  const Allocation* allocation = nullptr;
  Size count = 0;
};

/// All that a device holds at its peak.
std::vector<HeldAllocation> held_at_peak(const Program& program, const StepMemory& memory,
                                         int device);

/// The micro-batches that a device has begun and not finished at its peak, in each of its stages.
Size in_flight_at_peak(const Program& program, const DevicePeak& peak);

}  // namespace shardlens
