#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardlens/estimate/peak.hpp"

namespace shardlens {

/// For people, in the order of `MemoryKind`.
inline constexpr std::array<std::string_view, kMemoryKindNames.size()> kMemoryKindLabels{
    "parameters",          "gradients",         "optimiser state",
    "gathered parameters", "saved activations", "temporaries"};

/// Allocations that differ only in their layer and their micro-batch.
struct HeldAtPeak {
  /// A tensor's name, with `*` for the layer if there are several, or a buffer's description.
  std::string name;
  MemoryKind kind = MemoryKind::kTemporaries;
  Size count = 0;
  /// Of one.
  Size bytes = 0;
  /// What keeps them, as a phrase.
  std::string reason;
  /// The first of them. A buffer has none.
  TensorId tensor = kNoTensor;

  [[nodiscard]] Size total() const { return count * bytes; }
};

/// All that a device of the pipeline holds at its peak, largest first. By default, the fullest.
std::vector<HeldAtPeak> holdings_at_peak(const Program& program, const StepMemory& memory,
                                         std::optional<int> device = std::nullopt);

/// The layers that a device of the pipeline runs, ascending.
std::vector<int> layers_on(const Program& program, int device);

}  // namespace shardlens
