#include "shardlens/emit/torch_differences.hpp"

#include <algorithm>

#include "shardlens/core/shard.hpp"
#include "shardlens/emit/facts.hpp"
#include "shardlens/step/edit.hpp"
#include "shardlens/step/kinds.hpp"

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
  const std::vector<ModelOp>& ops = program.model.ops;
  if (!context.empty() && std::none_of(ops.begin(), ops.end(), is_fused_attention)) {
    script.differs("This averages gradients over ", label_of(program, context), " but does not ",
                   "split the inputs along it, so those devices repeat one another's work.");
  } else if (!context.empty()) {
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
    const auto is_batch_norm = [](const ModelOp& op) { return is_op(op, "batch_norm"); };
    script.differs("Each replica computes alone here. The plan communicates over ",
                   label_of(program, alone), " for ", some_of(sent), '.',
                   std::any_of(ops.begin(), ops.end(), is_batch_norm)
                       ? " torch.nn.SyncBatchNorm shares the statistics of batch norms."
                       : "");
  }
}

/// The operators of the forward pass that communicate inside, over the DTensors' mesh dims.
std::vector<OpId> exchanging_ops(const Program& program, const TorchMesh& mesh) {
  std::vector<OpId> ops;
  for (const Collective& collective : program.collectives) {
    const Instruction& run = program.instruction_of(collective);
    if (run.kind == Instruction::Kind::kRun && run.phase == Phase::kForward &&
        !(collective.mesh_dims.as_set() & mesh.tensor()).empty()) {
      ops.push_back(run.op);
    }
  }
  return ops;
}

void compare_torch_operators(const Program& program, const TorchMesh& mesh, Script& script) {
  const std::vector<ModelOp>& ops = program.model.ops;
  const bool splits_loss = uses_loss_parallel(program, mesh);
  std::vector<std::string> exchanging;
  for (const OpId op : exchanging_ops(program, mesh)) {
    if (!splits_loss || !is_loss(ops[op])) exchanging.push_back(ops[op].name);
  }
  std::vector<std::string> by_heads;
  std::vector<std::string> unlike;
  for (const Instruction& run : program.instructions) {
    if (run.kind != Instruction::Kind::kRun || run.phase != Phase::kForward) continue;
    const ModelOp& op = ops[run.op];
    const Launch& launch = program.launches[run.how];
    if (op.inputs.size() < 2 || !is_activation(program, op.inputs[1]) || launch.model_flops == 0) {
      continue;
    }
    const auto split_of = [&](int input) {
      return program.layouts[launch.inputs[input]].split_dims() & mesh.tensor();
    };
    if (split_of(0).empty() || program.model.tensors[op.inputs[0]].shape.size() < 4) continue;
    if (is_fused_attention(op) && split_of(0) != split_of(1)) unlike.push_back(op.name);
    if (is_product(op) && split_of(0) == split_of(1) &&
        !dims_in(program, {Role::kTensor}).empty()) {
      by_heads.push_back(op.name);
    }
  }
  if (!exchanging.empty()) {
    script.differs("The plan has ", some_of(exchanging), " work on shards and communicate inside. ",
                   "DTensor may gather their inputs instead.");
  }
  if (!by_heads.empty()) {
    script.differs("DTensor stops with an error at a matmul that is split by heads, as ",
                   some_of(by_heads), " would be. Use scaled_dot_product_attention.");
  }
  if (!unlike.empty()) {
    script.differs("DTensor cannot split the queries of ", some_of(unlike), " otherwise than its ",
                   "keys: it gathers them, or stops with an error. Use no more devices than ",
                   "key/value heads.");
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
}

void compare_torch_step(const Program& program, const TorchMesh& mesh, Script& script) {
  const TrainOptions train = program.model.train.value_or(TrainOptions());
  const bool by_layer = !mesh.sharded().empty() || train.recompute == Recompute::kFull ||
                        train.recompute == Recompute::kSelective;
  if (by_layer && has_layers(program) && layer_modules(program).empty()) {
    script.differs(
        "The model's repeated layers are not known as modules, so the whole model is "
        "gathered or recomputed at once, which takes more memory.");
  }
  if (train.master) {
    script.differs("PyTorch's optimisers have no master copy. This keeps the parameters ",
                   "themselves in ", name_of(*train.master), ", and casts them for use.");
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
    if (!dims_in(program, {Role::kSequence}).empty()) script.differs(kCompiledSequence);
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

bool uses_loss_parallel(const Program& program, const TorchMesh& mesh) {
  const std::vector<OpId> ops = exchanging_ops(program, mesh);
  const auto is_of_loss = [&](OpId op) { return is_loss(program.model.ops[op]); };
  return mesh.tensor().size() == 1 && std::any_of(ops.begin(), ops.end(), is_of_loss);
}

void list_torch_differences(const Program& program, const TorchMesh& mesh, Script& script) {
  compare_torch_operators(program, mesh, script);
  compare_torch_parameters(program, mesh, script);
  compare_torch_replicas(program, mesh, script);
  compare_torch_stages(program, mesh, script);
  compare_torch_step(program, mesh, script);
}

}  // namespace shardlens::emit
