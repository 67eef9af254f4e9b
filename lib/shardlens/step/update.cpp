#include "shardlens/step/update.hpp"

#include <algorithm>
#include <map>

#include "shardlens/step/edit.hpp"

namespace shardlens {
namespace {

class UpdateBuilder {
 public:
  UpdateBuilder(Model& model, const std::vector<ParameterTypes>& types)
      : model_(model),
        options_(model.train.value()),
        types_(types),
        has_buffers_(has_gradient_buffers(model)) {
    if (options_.shard_optimizer) {
      spread_ = model.roles.dims({Role::kData, Role::kContext}) - model.roles.dims(Role::kFsdp);
    }
  }

  void run() {
    find_trained();
    const bool scatters = devices_in_roles(model_, {Role::kFsdp}) > 1 && !model_.keeps_stages_whole;
    for (Trained& trained : trained_) scatters ? scatter(trained) : accumulate(trained);
    std::sort(trained_.begin(), trained_.end(),
              [](const Trained& a, const Trained& b) { return a.parameter < b.parameter; });
    add_up_tied_gradients();
    for (const Trained& trained : trained_) optimise(trained);
    insert_ops(model_, std::move(insertions_));
  }

 private:
  struct Trained {
    TensorId parameter = kNoTensor;
    /// As far as it has come.
    TensorId gradient = kNoTensor;
    /// The last operator of the backward pass that adds to it.
    OpId maker = kNoOp;
  };

  void find_trained() {
    std::vector<int> found(model_.tensors.size(), -1);
    for (OpId id = 0; id < length(model_.ops); ++id) {
      const ModelOp& op = model_.ops[id];
      if (op.phase != Phase::kBackward) continue;
      unit_ends_[{op.stage, op.layer}] = unit_ends_[{op.stage, kNoLayer}] = id + 1;
      for (const TensorId output : op.outputs) {
        const TensorId of = output == kNoTensor ? kNoTensor : model_.tensors[output].gradient_of;
        if (of == kNoTensor || model_.tensors[of].role != TensorRole::kParameter) continue;
        if (found[of] < 0) {
          found[of] = length(trained_);
          trained_.emplace_back();
        }
        trained_[found[of]] = {of, output, id};
      }
    }
    if (trained_.empty()) {
      refuse(
          ErrorCode::kInvalidModel, {}, "There is nothing to train: no output depends on a ",
          "parameter that takes a gradient. Mark the weights with \"parameter\": true, or name ",
          R"(them in a plan, as in "requires_grad": {"params*": true}. Or ask for the backward )",
          "pass alone.");
    }
  }

  /// Puts a cast after the gradient, whose output takes over its name and what is said of it.
  void continue_gradient(Trained& trained, OpId before, DType dtype, StepPart part,
                         std::string_view old_suffix) {
    ModelTensor next = model_.tensors[trained.gradient];
    next.dtype = dtype;
    next.part = part;
    ModelTensor& last = model_.tensors[trained.gradient];
    last.name += old_suffix;
    last.internal = true;
    if (last.part == StepPart::kModel) {
      last.pinned.reset();
      last.laid_out_like = kNoTensor;
    }
    const TensorId from = std::exchange(trained.gradient, length(model_.tensors));
    model_.tensors.push_back(std::move(next));
    model_.tensors.back().spread_over = spread_;
    ModelOp op = cast_beside(model_, model_.ops[trained.maker], from, trained.gradient);
    op.times = options_.micro_batches;
    insertions_.push_back({before, std::move(op)});
  }

  /// FSDP copies a layer's gradients into one buffer once the layer is done, and scatters that.
  void scatter(Trained& trained) {
    const ModelOp& maker = model_.ops[trained.maker];
    const ParameterTypes& types = types_[trained.parameter];
    const OpId end = unit_ends_.at({maker.stage, maker.layer});
    continue_gradient(trained, end, types.reduce, StepPart::kScatteredGradient, "@LOCAL");
    if (!options_.master && element_bytes(types.stored) > element_bytes(types.reduce)) {
      continue_gradient(trained, end, types.stored, StepPart::kAccumulatedGradient, "@REDUCED");
    }
  }

  void accumulate(Trained& trained) {
    const DType reduce = types_[trained.parameter].reduce;
    if (!has_buffers_ && reduce == model_.tensors[trained.gradient].dtype) return;
    continue_gradient(trained, trained.maker + 1, reduce, StepPart::kAccumulatedGradient, "@LOCAL");
  }

  void append(const Trained& trained, ModelOp op) {
    op.phase = Phase::kOptimizer;
    op.stage = model_.ops[trained.maker].stage;
    insertions_.push_back({length(model_.ops), std::move(op)});
  }

  /// A tensor of the optimiser's, which is split as its state is.
  TensorId add_part(const Trained& trained, std::string_view suffix, DType dtype, StepPart part) {
    const TensorId id = add_tensor_like(model_, trained.parameter, suffix, dtype, part);
    ModelTensor& tensor = model_.tensors[id];
    tensor.laid_out_like = trained.parameter;
    tensor.spread_over = spread_;
    if (part == StepPart::kOptimizerState) tensor.role = TensorRole::kInput;
    return id;
  }

  /// Copies of one parameter on several stages stay alike by taking the sum of their gradients.
  void add_up_tied_gradients() {
    std::map<TensorId, std::vector<TensorId>> terms;
    const auto original_of = [&](const Trained& trained) {
      const TensorId tied_to = model_.tensors[trained.parameter].tied_to;
      return tied_to == kNoTensor ? trained.parameter : tied_to;
    };
    for (const Trained& trained : trained_) terms[original_of(trained)].push_back(trained.gradient);
    for (Trained& trained : trained_) {
      const std::vector<TensorId>& all = terms[original_of(trained)];
      if (all.size() == 1) continue;
      trained.gradient = add_part(trained, "@GRAD@TIED", model_.tensors[trained.gradient].dtype,
                                  StepPart::kUpdated);
      append(trained,
             op_beside(model_, model_.ops[trained.maker], "add_n", all, {trained.gradient}));
    }
  }

  TensorId scalar(TensorId& id, std::string name) {
    if (id != kNoTensor) return id;
    id = length(model_.tensors);
    model_.tensors.push_back(
        {.name = std::move(name), .shape = {1}, .role = TensorRole::kConstant, .internal = true});
    return id;
  }

  void optimise(const Trained& trained) {
    const ModelOp& beside = model_.ops[trained.maker];
    const ParameterTypes& types = types_[trained.parameter];
    const auto state = [&](std::string_view suffix) {
      return add_part(trained, suffix, types.state, StepPart::kOptimizerState);
    };
    const auto updated = [&](std::string_view suffix) {
      return add_part(trained, suffix, types.state, StepPart::kUpdated);
    };
    TensorId gradient = trained.gradient;
    if (element_bytes(types.state) > element_bytes(model_.tensors[gradient].dtype)) {
      gradient = add_part(trained, "@GRAD@WIDE", types.state, StepPart::kWidenedGradient);
      append(trained, cast_beside(model_, beside, trained.gradient, gradient));
    }
    const TensorId result = add_part(trained, "@UPDATED", types.stored, StepPart::kUpdated);
    model_.tensors[result].spread_over = {};
    const TensorId rate = scalar(learning_rate_, "@LEARNING_RATE");
    const TensorId master = options_.master ? state("@MASTER") : kNoTensor;
    std::vector<TensorId> inputs{trained.parameter, rate, gradient, master};
    std::vector<TensorId> outputs{result};
    if (options_.optimizer != Optimizer::kSgd) {
      const TensorId power = scalar(beta_power_, "@BETA_POWER");
      inputs = {trained.parameter,
                gradient,
                rate,
                state("@MOMENT1"),
                state("@MOMENT2"),
                kNoTensor,
                power,
                power,
                master,
                kNoTensor};
      outputs = {result, updated("@MOMENT1@UPDATED"), updated("@MOMENT2@UPDATED")};
      if (options_.master) outputs.insert(outputs.end(), 3, kNoTensor);
    }
    if (options_.master) outputs.push_back(updated("@MASTER@UPDATED"));
    ModelOp op = op_beside(model_, beside, name_of(options_.optimizer), std::move(inputs),
                           std::move(outputs));
    if (options_.master) op.attributes = {{"multi_precision", true}};
    append(trained, std::move(op));
  }

  Model& model_;
  const TrainOptions& options_;
  const std::vector<ParameterTypes>& types_;
  bool has_buffers_;
  /// The mesh dims that ZeRO-1 splits the optimiser over.
  MeshDimSet spread_;
  std::vector<Trained> trained_;
  /// By stage and layer: just past its backward pass. What is in no layer waits for the stage.
  std::map<std::pair<int, int>, OpId> unit_ends_;
  std::vector<Insertion> insertions_;
  TensorId learning_rate_ = kNoTensor;
  TensorId beta_power_ = kNoTensor;
};

}  // namespace

bool has_gradient_buffers(const TrainOptions& options, const Mesh& mesh, const Roles& roles) {
  if (options.micro_batches > 1 || options.master) return true;
  return mesh.shard_count(roles.dims(Role::kFsdp)) == 1 &&
         mesh.shard_count(roles.dims({Role::kData, Role::kContext, Role::kExpert})) > 1;
}

bool has_gradient_buffers(const Model& model) {
  return model.keeps_stages_whole ||
         has_gradient_buffers(model.train.value(), model.mesh.value_or(Mesh()), model.roles);
}

void add_update(Model& model, const std::vector<ParameterTypes>& types) {
  UpdateBuilder(model, types).run();
}

}  // namespace shardlens
