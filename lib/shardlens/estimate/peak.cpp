#include "shardlens/estimate/peak.hpp"

#include <algorithm>
#include <numeric>

#include "shardlens/step/schedule.hpp"

namespace shardlens {
namespace {

/// The most that is allocated during a pass, beside what stays from step to step.
struct Highest {
  Size bytes = -1;
  int instruction = 0;

  void offer(Size live, int at) {
    if (live > bytes) *this = {live, at};
  }
};

struct StageProfile {
  Highest forward;
  Highest backward;
  /// What waits for the backward pass: of each micro-batch, and once for them all.
  Size saved = 0;
  Size shared = 0;
};

/// How many of an allocation of its own a device has at its peak.
Size count_at_peak(const Program& program, const PipelineShape& pipeline,
                   const Allocation& allocation, const DevicePeak& peak) {
  if (allocation.keeper == Keeper::kStep) return 1;
  const Instruction& running = program.instructions[peak.instruction];
  const bool is_running = allocation.stage == running.stage || running.phase == Phase::kOptimizer;
  const Size own =
      is_running && allocation.first <= peak.instruction && peak.instruction <= allocation.last ? 1
                                                                                                : 0;
  const Size waiting = waits_for_backward(program, allocation)
                           ? peak.waiting[allocation.stage / pipeline.devices]
                           : 0;
  if (!is_shared_by_micro_batches(program, allocation)) return own + waiting;
  return allocation.stage == running.stage ? own : std::min<Size>(waiting, 1);
}

class PeakFinder {
 public:
  explicit PeakFinder(const Program& program)
      : program_(program),
        pipeline_(pipeline_of(program.model)),
        stages_(pipeline_.stages()),
        optimizers_(pipeline_.devices) {
    memory_.allocations = find_allocations(program);
  }

  StepMemory run() && {
    profile();
    for (int device = 0; device < pipeline_.devices; ++device)
      memory_.devices.push_back(play(device));
    for (const Allocation& allocation : memory_.allocations) {
      DevicePeak& peak = memory_.devices[pipeline_.device_of(allocation.stage)];
      const Size bytes =
          checked_mul(allocation.bytes, count_at_peak(program_, pipeline_, allocation, peak));
      peak.bytes = checked_add(peak.bytes, bytes);
      peak.by_kind[static_cast<std::size_t>(allocation.kind)] += bytes;
    }
    for (int device = 0; device < pipeline_.devices; ++device) {
      if (memory_.devices[device].bytes > memory_.peak_bytes()) memory_.fullest = device;
    }
    return std::move(memory_);
  }

 private:
  struct Change {
    int instruction = 0;
    int stage = 0;
    Size bytes = 0;
    bool is_working = false;
  };

  /// In running order. What is freed goes before the instruction after its last.
  std::vector<Change> list_changes() {
    std::vector<Change> changes;
    for (const Allocation& allocation : memory_.allocations) {
      if (allocation.keeper == Keeper::kStep) continue;
      const bool is_working = allocation.kind == MemoryKind::kActivations ||
                              allocation.kind == MemoryKind::kTemporaries;
      changes.push_back({allocation.first, allocation.stage, allocation.bytes, is_working});
      changes.push_back({allocation.last + 1, allocation.stage, -allocation.bytes, is_working});
      if (!waits_for_backward(program_, allocation)) continue;
      StageProfile& stage = stages_[allocation.stage];
      Size& total = is_shared_by_micro_batches(program_, allocation) ? stage.shared : stage.saved;
      total = checked_add(total, allocation.bytes);
    }
    std::sort(changes.begin(), changes.end(),
              [](const Change& a, const Change& b) { return a.instruction < b.instruction; });
    return changes;
  }

  void profile() {
    const std::vector<Change> changes = list_changes();
    std::vector<Size> by_stage(stages_.size());
    std::vector<Size> working(stages_.size());
    std::vector<Size> by_device(optimizers_.size());
    auto change = changes.begin();
    for (int index = 0; index < length(program_.instructions); ++index) {
      for (; change != changes.end() && change->instruction == index; ++change) {
        Size& total = by_device[pipeline_.device_of(change->stage)];
        total = change->bytes < 0 ? total + change->bytes : checked_add(total, change->bytes);
        by_stage[change->stage] += change->bytes;
        working[change->stage] += change->is_working ? change->bytes : 0;
      }
      const Instruction& instruction = program_.instructions[index];
      memory_.working_bytes.push_back(working[instruction.stage]);
      const int device = pipeline_.device_of(instruction.stage);
      StageProfile& stage = stages_[instruction.stage];
      if (instruction.phase == Phase::kOptimizer) {
        optimizers_[device].offer(by_device[device], index);
      } else {
        (instruction.phase == Phase::kForward ? stage.forward : stage.backward)
            .offer(by_stage[instruction.stage], index);
      }
    }
  }

  /// Finds the moment; its bytes are left to be added up.
  [[nodiscard]] DevicePeak play(int device) const {
    // Past its third round a schedule only repeats itself.
    const Size micro_batches =
        std::min(program_.model.train.value().micro_batches, Size{4} * pipeline_.devices);
    std::vector<Size> waiting(pipeline_.virtual_stages);
    DevicePeak peak{.instruction = optimizers_[device].instruction, .waiting = waiting};
    Size most = optimizers_[device].bytes;
    Size held = 0;
    for (const StageTurn& turn : schedule_of(pipeline_, device, micro_batches)) {
      const StageProfile& stage = stages_[turn.stage];
      Size& count = waiting[turn.stage / pipeline_.devices];
      if (turn.backward) held -= stage.saved + (--count == 0 ? stage.shared : 0);
      const Highest& pass = turn.backward ? stage.backward : stage.forward;
      const Size bytes =
          checked_add(held - (count > 0 ? stage.shared : 0), std::max<Size>(pass.bytes, 0));
      if (pass.bytes >= 0 && bytes > most) {
        most = bytes;
        peak.instruction = pass.instruction;
        peak.waiting = waiting;
      }
      if (!turn.backward) held = checked_add(held, stage.saved + (count++ == 0 ? stage.shared : 0));
    }
    return peak;
  }

  const Program& program_;
  const PipelineShape pipeline_;
  std::vector<StageProfile> stages_;
  /// By device.
  std::vector<Highest> optimizers_;
  StepMemory memory_;
};

}  // namespace

bool waits_for_backward(const Program& program, const Allocation& allocation) {
  return allocation.keeper != Keeper::kStep &&
         program.instructions[allocation.first].phase == Phase::kForward &&
         program.instructions[allocation.last].phase != Phase::kForward;
}

bool is_shared_by_micro_batches(const Program& program, const Allocation& allocation) {
  return allocation.kind == MemoryKind::kGathered ||
         (allocation.copy != kNoCopy &&
          program.tensors[program.copies[allocation.copy].tensor].constant);
}

StepMemory measure_step_memory(const Program& program) { return PeakFinder(program).run(); }

std::vector<HeldAllocation> held_at_peak(const Program& program, const StepMemory& memory,
                                         int device) {
  const PipelineShape pipeline = pipeline_of(program.model);
  std::vector<HeldAllocation> held;
  for (const Allocation& allocation : memory.allocations) {
    if (pipeline.device_of(allocation.stage) != device || allocation.bytes == 0) continue;
    const Size count = count_at_peak(program, pipeline, allocation, memory.devices[device]);
    if (count > 0) held.push_back({&allocation, count});
  }
  return held;
}

Size in_flight_at_peak(const Program& program, const DevicePeak& peak) {
  const bool is_in_a_pass = program.instructions[peak.instruction].phase != Phase::kOptimizer;
  return std::accumulate(peak.waiting.begin(), peak.waiting.end(), Size{is_in_a_pass ? 1 : 0});
}

}  // namespace shardlens
