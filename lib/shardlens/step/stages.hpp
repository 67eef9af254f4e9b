#pragma once

#include <algorithm>
#include <functional>

#include "shardlens/model/model.hpp"

namespace shardlens {

/// The devices of a pipeline and the stages that they take turns at: stage `s` is on device
/// `s % devices`. Without a pipeline there is one of each.
struct PipelineShape {
  int devices = 1;
  int virtual_stages = 1;

  [[nodiscard]] int stages() const { return devices * virtual_stages; }
  [[nodiscard]] int device_of(int stage) const { return stage % devices; }
};

/// For a model whose stages have been cut.
PipelineShape pipeline_of(const Model& model);

/// Layers that are left over go to the last stage but one and then to those before it: later stages
/// have fewer micro-batches in flight, and the very last has the head and the loss.
inline int first_layer_of(int stage, int stages, int layers) {
  const int left_over = layers % stages;
  return layers / stages * stage + std::clamp(stage - (stages - 1 - left_over), 0, left_over);
}

/// Gives each operator of a forward pass, whose layers are marked, its stage. What comes before the
/// layers joins the first stage, and what comes after, the last.
void share_out_layers(Model& model, int stages);

/// Readies the stages of a pipeline for training: a parameter that several devices read gets a copy
/// for each, and FSDP keeps the stages whole.
void train_in_stages(Model& model, const std::function<int(int)>& device_of_stage);

/// Shares the layers out among the stages of the model's pipeline and readies them for any
/// training. Refuses a pipeline that cannot run.
void cut_into_stages(Model& model);

}  // namespace shardlens
