#pragma once

#include <vector>

#include "shardlens/step/stages.hpp"

namespace shardlens {

/// One micro-batch going through one stage, one way.
struct StageTurn {
  int stage = 0;
  Size micro_batch = 0;
  bool backward = false;

  bool operator==(const StageTurn&) const = default;
};

/// The forward turns that a device takes before it begins to take one of each.
Size warm_up_turns(const PipelineShape& pipeline, int device, Size micro_batches);

/// What one device of a pipeline does, in order: 1F1B, interleaved where it has several stages.
/// It runs forward passes until the first gradient can be back, then one of each in turn.
std::vector<StageTurn> schedule_of(const PipelineShape& pipeline, int device, Size micro_batches);

}  // namespace shardlens
