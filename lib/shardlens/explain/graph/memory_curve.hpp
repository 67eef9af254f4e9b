#pragma once

#include <vector>

#include "shardlens/estimate/peak.hpp"

namespace shardlens {

/// What a device holds while an operator, and the collectives around it, run.
struct MemoryMoment {
  OpId op = kNoOp;
  Phase phase = Phase::kForward;
  std::array<Size, kMemoryKindNames.size()> by_kind{};

  [[nodiscard]] Size bytes() const;
};

/// For each device of the pipeline, its operators in running order. Each is taken in the
/// micro-batch that finds the device fullest, so the highest moment is the device's peak.
std::vector<std::vector<MemoryMoment>> memory_curves(const Program& program,
                                                     const StepMemory& memory);

}  // namespace shardlens
