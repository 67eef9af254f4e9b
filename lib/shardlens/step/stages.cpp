#include "shardlens/step/stages.hpp"

#include <algorithm>
#include <map>

#include "shardlens/step/edit.hpp"
#include "shardlens/step/layers.hpp"

namespace shardlens {
namespace {

void check_pipeline(const Model& model, int layers) {
  const Size devices = devices_in_roles(model, {Role::kPipeline});
  const Size turns = model.train ? model.train->virtual_stages : 1;
  const Size micro_batches = model.train ? model.train->micro_batches : 1;
  if (devices == 1) {
    if (turns == 1) return;
    refuse(ErrorCode::kInvalidMesh, {}, "virtual_stages is ", turns, ", but there is no pipeline ",
           "to interleave. Leave it out, or give a mesh dim of 2 or more the role pipeline.");
  }
  if (layers == 0) {
    refuse(ErrorCode::kInvalidMesh, {}, "A pipeline shares out repeated layers, and this model ",
           "has none. Give that mesh dim another role.");
  }
  if (devices > layers) {
    refuse(ErrorCode::kInvalidMesh, {}, "A pipeline of ", devices, " stages needs as many layers, ",
           "but the model has ", layers, ". Use at most ", counted(layers, "stage"), '.');
  }
  if (turns > layers / devices) {
    refuse(ErrorCode::kInvalidMesh, {}, devices, " devices with ", turns, " virtual stages each ",
           "need a layer for every stage, but the model has ", layers,
           ". Make virtual_stages at most ", layers / devices, '.');
  }
  if (turns > 1 && micro_batches % devices != 0) {
    const Size below = micro_batches / devices * devices;
    refuse(ErrorCode::kInvalidMesh, {}, "An interleaved pipeline takes micro-batches in rounds of ",
           devices, ", one for each device, but micro_batches is ", micro_batches, ". Make it ",
           below > 0 ? cat(below, " or ") : "", below + devices, '.');
  }
}

/// Some exporters prepare all weights before the first layer. Each belongs where it is first read.
void move_weights_to_their_readers(Model& model) {
  const std::vector<bool> weights = find_weights(model);
  std::vector<int> first_read_in(model.tensors.size(), -1);
  for (auto op = model.ops.rbegin(); op != model.ops.rend(); ++op) {
    int stage = -1;
    for (const TensorId id : op->outputs) {
      if (id == kNoTensor || !weights[id] || first_read_in[id] < 0) continue;
      stage = stage < 0 ? first_read_in[id] : std::min(stage, first_read_in[id]);
    }
    if (stage >= 0) op->stage = stage;
    for (const TensorId id : op->inputs) {
      if (id == kNoTensor) continue;
      first_read_in[id] =
          first_read_in[id] < 0 ? op->stage : std::min(first_read_in[id], op->stage);
    }
  }
}

}  // namespace

PipelineShape pipeline_of(const Model& model) {
  return {static_cast<int>(devices_in_roles(model, {Role::kPipeline})),
          model.train ? static_cast<int>(model.train->virtual_stages) : 1};
}

void share_out_layers(Model& model, int stages) {
  const int layers = layer_count(model);
  int stage = 0;
  for (ModelOp& op : model.ops) {
    while (op.layer != kNoLayer && op.layer >= first_layer_of(stage + 1, stages, layers)) ++stage;
    op.stage = stage;
  }
  move_weights_to_their_readers(model);
}

void train_in_stages(Model& model, const std::function<int(int)>& device_of_stage) {
  model.keeps_stages_whole = devices_in_roles(model, {Role::kFsdp}) > 1;
  std::vector<int> owners(model.tensors.size(), -1);
  std::map<std::pair<TensorId, int>, TensorId> copies;
  for (ModelOp& op : model.ops) {
    const int device = device_of_stage(op.stage);
    for (TensorId& id : op.inputs) {
      if (id == kNoTensor || model.tensors[id].role != TensorRole::kParameter) continue;
      if (owners[id] < 0) owners[id] = device;
      if (owners[id] == device) continue;
      const auto [copy, is_new] = copies.try_emplace({id, device}, length(model.tensors));
      if (is_new) {
        ModelTensor tensor = model.tensors[id];
        append_all(tensor.name, "@STAGE", op.stage);
        tensor.internal = true;
        tensor.tied_to = id;
        model.tensors.push_back(std::move(tensor));
      }
      id = copy->second;
    }
  }
}

void cut_into_stages(Model& model) {
  check_pipeline(model, layer_count(model));
  const PipelineShape pipeline = pipeline_of(model);
  if (pipeline.devices == 1) return;
  share_out_layers(model, pipeline.stages());
  if (model.train) train_in_stages(model, [&](int stage) { return pipeline.device_of(stage); });
}

}  // namespace shardlens
