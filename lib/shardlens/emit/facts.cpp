#include "shardlens/emit/facts.hpp"

#include <algorithm>
#include <set>

#include "shardlens/step/edit.hpp"
#include "shardlens/step/stages.hpp"

namespace shardlens::emit {
namespace {

template <typename Test>
std::vector<TensorId> tensors_where(const Program& program, const Test& test) {
  std::vector<TensorId> ids;
  for (TensorId id = 0; id < length(program.tensors); ++id) {
    if (test(program.model.tensors[id])) ids.push_back(id);
  }
  return ids;
}

bool has_flag(const ModelOp& op, std::string_view name) {
  return std::any_of(op.attributes.begin(), op.attributes.end(), [&](const Attribute& attribute) {
    const bool* flag = std::get_if<bool>(&attribute.value);
    return attribute.name == name && flag != nullptr && *flag;
  });
}

/// The largest floating parameter stands for them all.
TensorId largest_parameter(const Program& program) {
  TensorId largest = kNoTensor;
  Size most = -1;
  for (const TensorId id : parameters_of(program)) {
    const ModelTensor& tensor = program.model.tensors[id];
    if (!is_floating(tensor.dtype) || element_count(tensor.shape) <= most) continue;
    largest = id;
    most = element_count(tensor.shape);
  }
  return largest;
}

}  // namespace

MeshDimSet dims_in(const Program& program, std::initializer_list<Role> roles) {
  MeshDimSet dims;
  for (const MeshDim dim : program.roles.dims(roles)) {
    if (program.mesh.size(dim) > 1) dims.insert(dim);
  }
  return dims;
}

std::vector<std::string> dim_names_of(const Mesh& mesh) {
  std::vector<std::string> names = mesh.dim_names();
  while (length(names) < mesh.rank()) names.push_back(cat('d', names.size()));
  return names;
}

std::string label_of(const Program& program, MeshDimSet dims) {
  const std::vector<std::string> names = dim_names_of(program.mesh);
  std::vector<std::string_view> some;
  for (const MeshDim dim : dims) some.emplace_back(names[dim.index()]);
  return join(some, " and ");
}

bool is_renumbered(const Mesh& mesh) {
  const std::vector<Size>& ids = mesh.process_ids();
  for (int device = 0; device < length(ids); ++device) {
    if (ids[device] != device) return true;
  }
  return false;
}

std::vector<TensorId> parameters_of(const Program& program) {
  return tensors_where(program, [](const ModelTensor& tensor) {
    return tensor.role == TensorRole::kParameter && tensor.tied_to == kNoTensor;
  });
}

std::vector<TensorId> inputs_of(const Program& program) {
  return tensors_where(program, [](const ModelTensor& tensor) {
    return tensor.role == TensorRole::kInput && tensor.part == StepPart::kModel &&
           tensor.gradient_of == kNoTensor;
  });
}

std::vector<TensorId> parameters_behind(const Program& program) {
  const Model& model = program.model;
  std::vector<TensorId> behind(model.tensors.size(), kNoTensor);
  for (TensorId id = 0; id < length(behind); ++id) {
    const ModelTensor& tensor = model.tensors[id];
    if (tensor.role != TensorRole::kParameter) continue;
    behind[id] = tensor.tied_to == kNoTensor ? id : tensor.tied_to;
  }
  for (const ModelOp& op : model.ops) {
    if (is_op(op, "cast") && model.tensors[op.outputs[0]].part == StepPart::kWorkingCopy) {
      behind[op.outputs[0]] = behind[op.inputs[0]];
    }
  }
  return behind;
}

bool is_activation(const Program& program, TensorId id) {
  return id != kNoTensor && !program.tensors[id].weight && !program.tensors[id].constant;
}

std::string_view owner_of(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

bool is_within(std::string_view path, std::string_view module) {
  return path.starts_with(module) && (path.size() == module.size() || path[module.size()] == '.');
}

std::vector<std::string_view> modules_by_op(const Program& program) {
  const std::vector<ModelOp>& ops = program.model.ops;
  const std::vector<TensorId> behind = parameters_behind(program);
  const bool file_says =
      std::any_of(ops.begin(), ops.end(), [](const ModelOp& op) { return !op.module.empty(); });
  std::vector<std::string_view> modules(ops.size());
  for (OpId id = 0; id < length(ops); ++id) {
    const ModelOp& op = ops[id];
    const auto varies = [&](TensorId input) { return is_activation(program, input); };
    if (op.phase != Phase::kForward || std::none_of(op.inputs.begin(), op.inputs.end(), varies)) {
      continue;
    }
    modules[id] = op.module;
    for (const TensorId input : op.inputs) {
      if (file_says || input == kNoTensor || behind[input] == kNoTensor) continue;
      modules[id] = owner_of(program.name_of(behind[input]));
    }
  }
  return modules;
}

ModuleKind kind_of(const Program& program, const ModelOp& op, std::string_view module,
                   const std::vector<TensorId>& behind) {
  if (op.inputs.size() < 2 || op.inputs[1] == kNoTensor || behind[op.inputs[1]] == kNoTensor) {
    return ModuleKind::kOther;
  }
  const ModelTensor& weight = program.model.tensors[behind[op.inputs[1]]];
  if (weight.shape.size() != 2 || weight.name != cat(module, ".weight")) return ModuleKind::kOther;
  if (is_op(op, "embedding")) return ModuleKind::kEmbedding;
  const bool is_linear =
      (is_op(op, "matmul") && has_flag(op, "transpose_y") && !has_flag(op, "transpose_x")) ||
      (is_op(op, "linear_v2") && has_flag(op, "transpose_weight"));
  return is_linear ? ModuleKind::kLinear : ModuleKind::kOther;
}

std::vector<bool> linear_weights(const Program& program) {
  const std::vector<std::string_view> modules = modules_by_op(program);
  const std::vector<TensorId> behind = parameters_behind(program);
  std::vector<bool> linear(behind.size());
  for (OpId id = 0; id < length(modules); ++id) {
    const ModelOp& op = program.model.ops[id];
    if (kind_of(program, op, modules[id], behind) != ModuleKind::kLinear) continue;
    linear[behind[op.inputs[1]]] = true;
  }
  return linear;
}

bool has_layers(const Program& program) {
  return std::any_of(program.model.ops.begin(), program.model.ops.end(),
                     [](const ModelOp& op) { return op.layer != kNoLayer; });
}

std::vector<std::string> layer_modules(const Program& program) {
  std::vector<std::optional<std::string_view>> common;
  for (const ModelOp& op : program.model.ops) {
    if (op.phase != Phase::kForward || op.layer == kNoLayer) continue;
    if (op.layer >= length(common)) common.resize(static_cast<std::size_t>(op.layer) + 1);
    if (op.module.empty()) continue;
    std::string_view path = common[op.layer].value_or(op.module);
    while (!path.empty() && !is_within(op.module, path)) path = owner_of(path);
    common[op.layer] = path;
  }
  std::vector<std::string> modules;
  std::set<std::string_view> seen{""};
  for (const std::optional<std::string_view>& path : common) {
    if (!seen.insert(path.value_or("")).second) return {};
    modules.emplace_back(path.value_or(""));
  }
  return modules;
}

std::vector<int> layers_by_stage(const Program& program) {
  std::vector<int> counts(static_cast<std::size_t>(pipeline_of(program.model).stages()));
  std::set<int> seen{kNoLayer};
  for (const ModelOp& op : program.model.ops) {
    if (op.phase == Phase::kForward && seen.insert(op.layer).second) ++counts[op.stage];
  }
  return counts;
}

std::vector<std::vector<std::string>> contents_by_stage(const Program& program) {
  const std::vector<std::string> layers = layer_modules(program);
  const std::vector<TensorId> behind = parameters_behind(program);
  std::vector<std::vector<std::string>> stages(layers_by_stage(program).size());
  std::set<std::pair<int, std::string_view>> seen;
  for (const ModelOp& op : program.model.ops) {
    if (op.phase != Phase::kForward) continue;
    for (const TensorId id : op.inputs) {
      if (id == kNoTensor || behind[id] == kNoTensor) continue;
      std::string_view name = program.name_of(behind[id]);
      if (op.layer != kNoLayer && !layers.empty() && is_within(name, layers[op.layer])) {
        name = layers[op.layer];
      } else if (!op.module.empty() && (is_within(name, op.module) || !layers.empty())) {
        name = op.module;
      }
      if (seen.emplace(op.stage, name).second) stages[op.stage].emplace_back(name);
    }
  }
  return stages;
}

Precision precision_of(const Program& program) {
  const Model& model = program.model;
  const TensorId largest = largest_parameter(program);
  if (largest == kNoTensor) return {};
  const TrainOptions train = model.train.value_or(TrainOptions());
  const DType stored = model.tensors[largest].dtype;
  Precision types{stored, stored, stored, train.master};
  const std::vector<TensorId> behind = parameters_behind(program);
  std::optional<DType> reduce = train.reduce;
  for (TensorId id = 0; id < length(behind); ++id) {
    const ModelTensor& tensor = model.tensors[id];
    if (behind[id] == largest && tensor.part == StepPart::kWorkingCopy) {
      types.compute = tensor.dtype;
    }
    const bool is_reduced = tensor.part == StepPart::kScatteredGradient ||
                            tensor.part == StepPart::kAccumulatedGradient;
    if (is_reduced && !reduce) reduce = tensor.dtype;
  }
  types.reduce = reduce.value_or(types.compute);
  return types;
}

std::vector<Move> moves_of(const Program& program) {
  std::vector<Move> moves;
  std::vector<bool> seen(program.tensors.size());
  for (const Collective& collective : program.collectives) {
    const Instruction& instruction = program.instruction_of(collective);
    const TensorId id = collective.tensor;
    if (instruction.kind != Instruction::Kind::kReshard || instruction.phase != Phase::kForward ||
        !is_activation(program, id) || program.model.tensors[id].shape.empty() || seen[id]) {
      continue;
    }
    seen[id] = true;
    moves.push_back({id, collective.to});
  }
  return moves;
}

std::vector<std::string> activations_sent(const Program& program, MeshDimSet dims,
                                          std::initializer_list<StepKind> kinds) {
  constexpr Size kFewNumbers = 64;
  std::vector<std::string> names;
  for (const Collective& collective : program.collectives) {
    const bool is_of_kind =
        kinds.size() == 0 || std::find(kinds.begin(), kinds.end(), collective.kind) != kinds.end();
    const Instruction& instruction = program.instruction_of(collective);
    const bool is_single = instruction.kind == Instruction::Kind::kRun
                               ? collective.bytes < kFewNumbers
                               : element_count(program.model.tensors[collective.tensor].shape) == 1;
    if (is_of_kind && !is_single && instruction.phase == Phase::kForward &&
        is_activation(program, collective.tensor) &&
        !(collective.mesh_dims.as_set() & dims).empty()) {
      names.push_back(program.name_of(collective.tensor));
    }
  }
  return names;
}

bool routes_tokens(const Program& program) {
  return std::any_of(program.model.ops.begin(), program.model.ops.end(),
                     [](const ModelOp& op) { return is_op(op, "moe_gate_dispatch"); });
}

std::string loop_settings(const Program& program) {
  if (!program.model.train) return {};
  const TrainOptions& train = *program.model.train;
  const Precision types = precision_of(program);
  std::vector<std::string> wanted;
  if (train.micro_batches > 1) wanted.push_back(cat(train.micro_batches, " micro-batches"));
  if (train.recompute != Recompute::kNone) {
    wanted.push_back(cat(name_of(train.recompute), " recomputation"));
  }
  if (types.compute != types.stored || types.reduce != types.stored) {
    wanted.push_back(cat("parameters kept in ", name_of(types.stored), " and used in ",
                         name_of(types.compute), ", with gradients reduced in ",
                         name_of(types.reduce)));
  }
  if (types.master) wanted.push_back(cat("a master copy in ", name_of(*types.master)));
  if (wanted.empty()) return {};
  return cat("Layouts say nothing of the training loop. The plan has ", join(wanted, "; "), '.');
}

}  // namespace shardlens::emit
