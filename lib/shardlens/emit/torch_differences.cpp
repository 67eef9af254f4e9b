#include "shardlens/emit/torch_differences.hpp"

#include <algorithm>

#include "shardlens/core/shard.hpp"
#include "shardlens/emit/facts.hpp"

namespace shardlens::emit {
namespace {

void compare_torch_parameters(const Program& program, const TorchMesh& mesh, Script& script) {
  const MeshDimSet experts = dims_in(program, {Role::kExpert}) - mesh.tensor();
  std::vector<std::string> by_expert;
  std::vector<std::string> not_replicated;
  std::vector<std::string> not_sharded;
  std::vector<std::string> scalars;
  for (const TensorId id : parameters_of(program)) {
    const ModelTensor& tensor = program.model.tensors[id];
    const MeshDimSet split = program.layout_of(id).split_dims();
    const MeshDimSet by_experts = tensor.shape.size() == 3 ? experts : experts - mesh.sharded();
    if (!(split & by_experts).empty()) {
      by_expert.push_back(tensor.name);
    } else if (!(split & mesh.replicated()).empty()) {
      not_replicated.push_back(tensor.name);
    } else if (tensor.shape.empty()) {
      scalars.push_back(tensor.name);
    } else if (!mesh.sharded().empty() && !fully_shard_dim(program, mesh, id)) {
      not_sharded.push_back(tensor.name);
    }
  }
  if (!by_expert.empty()) {
    script.differs("PyTorch has no expert parallelism: no tokens move over ",
                   label_of(program, experts), ", and every device computes with all of ",
                   some_of(by_expert), ". torchtitan and Megatron have it.");
  }
  if (!not_replicated.empty()) {
    script.differs("Every replica has all of ", some_of(not_replicated),
                   ", which the plan splits.");
  }
  if (!not_sharded.empty()) {
    script.differs("fully_shard cuts dim 0 of ", some_of(not_sharded), " over ",
                   label_of(program, mesh.sharded()), ", and the plan does not.");
  }
  if (!scalars.empty() && mesh.uses_fully_shard()) {
    script.differs("fully_shard refuses scalars. Give ", some_of(scalars), " the shape [1].");
  }
}

void compare_torch_replicas(const Program& program, const TorchMesh& mesh, Script& script) {
  const MeshDimSet context = dims_in(program, {Role::kContext}) - mesh.tensor();
  if (!context.empty()) {
    script.differs("This averages gradients over ", label_of(program, context), " but does not ",
                   "split the sequence. For attention, run the step inside torch.distributed.",
                   "tensor.experimental.context_parallel(", mesh.flattened(context, "context"),
                   ", buffers=..., buffer_seq_dims=...), with the inputs and the positions as its ",
                   "buffers.",
                   mesh.tensor().empty() ? "" : " It takes plain tensors, not these DTensors.");
  }
  const MeshDimSet alone =
      (mesh.replicated() | mesh.sharded()) - context - dims_in(program, {Role::kExpert});
  if (const auto sent = activations_sent(program, alone); !sent.empty()) {
    script.differs("Each replica computes alone here. The plan communicates over ",
                   label_of(program, alone), " for ", some_of(sent), '.');
  }
}

void compare_torch_stages(const Program& program, const TorchMesh& mesh, Script& script) {
  if (mesh.pipeline().empty()) return;
  script.differs("This does not cut the model. Make a module of each entry of STAGES, with the ",
                 "names kept, for parallelize() and make_schedule().",
                 mesh.tensor().empty()
                     ? ""
                     : " Stages hand on plain tensors: to_local(), then DTensor.from_local().");
  for (const ModelTensor& tensor : program.model.tensors) {
    if (tensor.role != TensorRole::kParameter || tensor.tied_to == kNoTensor) continue;
    script.differs("Nothing here adds up the gradients of ",
                   in_quotes(program.name_of(tensor.tied_to)), " over the stages that share it.");
  }
  if (mesh.sharded().empty()) return;
  script.differs(kPipelinedFsdp);
}

void compare_torch_step(const Program& program, const TorchMesh& mesh, Script& script) {
  const std::vector<int> counts = layers_by_stage(program);
  const bool has_layers = std::any_of(counts.begin(), counts.end(), [](int n) { return n > 0; });
  const TrainOptions train = program.model.train.value_or(TrainOptions());
  const bool by_layer = !mesh.sharded().empty() || train.recompute == Recompute::kFull ||
                        train.recompute == Recompute::kSelective;
  if (by_layer && has_layers && layer_modules(program).empty()) {
    script.differs(
        "The model's repeated layers are not known as modules, so the whole model is "
        "gathered or recomputed at once, which takes more memory.");
  }
  if (train.master) {
    script.differs(
        "PyTorch's optimisers have no master copy. This keeps the parameters themselves "
        "in ",
        name_of(*train.master), ", and casts them for use.");
  }
  if (train.shard_optimizer && !mesh.replicated().empty()) {
    script.differs("The optimiser's state is not split over ", label_of(program, mesh.replicated()),
                   ". The nearest that PyTorch has is the role fsdp with \"regather\": false.");
  }
  if (train.recompute == Recompute::kAttention) {
    script.differs(
        "Attention is no module of its own, so nothing is recomputed. Call it through "
        "torch.utils.checkpoint.checkpoint.");
  }
  if (train.fused) {
    script.differs(
        "This compiles the layers and not the loss, and the compiler chooses what they "
        "keep. Compile the loss too, and give the optimiser fused=True.");
  }
  const bool overlaps =
      std::find(train.overlap.begin(), train.overlap.end(), Role::kTensor) != train.overlap.end();
  if (overlaps && !mesh.tensor().empty()) {
    script.differs("DTensor's collectives do not run beside compute.");
  }
}

}  // namespace

std::optional<int> fully_shard_dim(const Program& program, const TorchMesh& mesh, TensorId id) {
  if (mesh.sharded().empty()) return std::nullopt;
  const DistAttr& layout = program.layout_of(id);
  for (int dim = 0; dim < layout.dims_mapping.size(); ++dim) {
    if (!(mesh.sharded() - layout.dims_mapping[dim].as_set()).empty()) continue;
    // It pads only dim 0.
    const Size size = program.model.tensors[id].shape[dim];
    if (dim == 0 || splits_evenly(size, layout, dim, program.mesh)) return dim;
  }
  return std::nullopt;
}

void list_torch_differences(const Program& program, const TorchMesh& mesh, Script& script) {
  compare_torch_parameters(program, mesh, script);
  compare_torch_replicas(program, mesh, script);
  compare_torch_stages(program, mesh, script);
  compare_torch_step(program, mesh, script);
}

}  // namespace shardlens::emit
