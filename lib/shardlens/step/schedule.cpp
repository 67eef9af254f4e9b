#include "shardlens/step/schedule.hpp"

#include <algorithm>

namespace shardlens {

Size warm_up_turns(const PipelineShape& pipeline, int device, Size micro_batches) {
  const Size devices = pipeline.devices;
  const Size chunks = pipeline.virtual_stages;
  const Size after = devices - 1 - device;
  return std::min(checked_mul(micro_batches, chunks),
                  chunks == 1 ? after : 2 * after + (chunks - 1) * devices);
}

std::vector<StageTurn> schedule_of(const PipelineShape& pipeline, int device, Size micro_batches) {
  const Size devices = pipeline.devices;
  const Size chunks = pipeline.virtual_stages;
  const Size count = checked_mul(micro_batches, chunks);
  // A round of as many micro-batches as there are devices goes through one stage after another.
  const auto turn = [&](Size index, bool backward) {
    const Size chunk = index / devices % chunks;
    return StageTurn{static_cast<int>((backward ? chunks - 1 - chunk : chunk) * devices + device),
                     index / (devices * chunks) * devices + index % devices, backward};
  };
  const Size warm_up = warm_up_turns(pipeline, device, micro_batches);
  std::vector<StageTurn> turns;
  for (Size index = 0; index < count + warm_up; ++index) {
    if (index < count) turns.push_back(turn(index, false));
    if (index >= warm_up) turns.push_back(turn(index - warm_up, true));
  }
  return turns;
}

}  // namespace shardlens
