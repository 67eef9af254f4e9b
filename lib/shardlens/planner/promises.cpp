#include "shardlens/planner/promises.hpp"

#include "shardlens/planner/pinned_whole.hpp"
#include "shardlens/planner/projection.hpp"

namespace shardlens {

Promises::Promises(const Dataflow& flow, const Intent& intent)
    : flow_(flow),
      intent_(intent),
      roles_(intent.roles),
      whole_on_(find_ops_pinned_whole(flow, intent)),
      summed_on_(flow.tensors.size()) {
  for (const Pin& pin : intent.pins) decided_on_.push_back(intent.used_dims - pin.open);
  const int count = length(flow.kinds);
  for (OpId op = 0; op < count; ++op) {
    if (!flow.result_of(op).weight) continue;
    MeshDimSet decided;
    flow.for_each_input(op, [&](Slot, TensorId id) { decided = decided | decided_on_[id]; });
    flow.for_each_output(op,
                         [&](Slot, TensorId id) { decided_on_[id] = decided_on_[id] | decided; });
  }
  const MeshDimSet of_tokens = intent.token_dims | roles_.dims(Role::kExpert);
  for (OpId op = count - 1; op >= 0; --op) {
    if (!flow.is_forward(op)) continue;
    const Candidate& way = *intent.spread.ways[op];
    MeshDimSet later;
    flow.for_each_output(op, [&](Slot, TensorId id) { later = later | summed_on_[id]; });
    flow.for_each_input(op, [&](Slot slot, TensorId id) {
      if (!flow.tensors[id].weight) return;
      MeshDimSet summed = later;
      for (const MeshDim dim : way.launch.split& of_tokens) {
        const bool holds =
            way.kind->rule.dim_holding(way.kind->rule.operand(slot), *way.way.factor_on(dim))
                .has_value();
        if (!holds && !reads_experts(op, dim)) summed.insert(dim);
      }
      // Experts get their tokens by routing, where propagation loses the split of a sequence.
      if (reads_stack(op)) summed = summed | (roles_.dims(Role::kContext) & intent.token_dims);
      summed_on_[id] = summed_on_[id] | summed;
    });
  }
}

bool Promises::reads_experts(OpId op, MeshDim mesh_dim) const {
  return roles_.has(mesh_dim, Role::kExpert) && reads_stack(op);
}

bool Promises::reads_stack(OpId op) const {
  if (!flow_.kinds[op]->heavy()) return false;
  const std::optional<Slot> weight = projecting_weight(flow_, op);
  if (!weight) return false;
  for (FactorId factor = 0; factor < flow_.rule(op).factors.size(); ++factor) {
    if (weight_axis(flow_, op, factor) == WeightAxis::kStack) return true;
  }
  return false;
}

MeshDimSet Promises::passes_gradient_on(OpId op) const {
  const ModelOp& node = flow_.model.ops[op];
  // A gradient that already lies like its parameter has been reduced.
  const bool is_reduced = std::any_of(node.inputs.begin(), node.inputs.end(), [&](TensorId id) {
    return id != kNoTensor && flow_.model.tensors[id].laid_out_like != kNoTensor;
  });
  if (node.phase == Phase::kOptimizer || is_reduced) return {};
  MeshDimSet dims;
  flow_.for_each_output(op, [&](Slot, TensorId id) {
    const TensorId of = flow_.model.tensors[id].gradient_of;
    if (flow_.is_forward(op) || of != kNoTensor)
      dims = dims | summed_on_[of == kNoTensor ? id : of];
  });
  return dims;
}

bool Promises::allows(OpId op, const Way& way, MeshDim mesh_dim) const {
  if (!flow_.is_forward(op)) {
    return !passes_gradient_on(op).contains(mesh_dim) || way.passed_on(mesh_dim) != nullptr;
  }
  const TensorFacts& result = flow_.result_of(op);
  if (result.weight || result.constant) return true;
  if (whole_on_[op].contains(mesh_dim)) return !way.factor_on(mesh_dim);
  if (roles_.has(mesh_dim, Role::kTensor)) return allows_on_weights(op, way, mesh_dim);
  if (roles_.dims().contains(mesh_dim)) return allows_on_tokens(op, way, mesh_dim);
  // With no role, work that the pins share out stays shared out, by whichever factor.
  return !flow_.kinds[op]->heavy() || !intent_.spread.splits(op, mesh_dim) ||
         way.factor_on(mesh_dim);
}

bool Promises::allows_on_tokens(OpId op, const Way& way, MeshDim mesh_dim) const {
  const std::optional<FactorId> factor = way.factor_on(mesh_dim);
  const std::optional<FactorId> expected = intent_.spread.ways[op]->way.factor_on(mesh_dim);
  const auto axis = [&] { return factor ? weight_axis(flow_, op, *factor) : WeightAxis::kNone; };
  if (reads_experts(op, mesh_dim)) {
    const TensorId weight = flow_.tensor_at({op, *projecting_weight(flow_, op)});
    return decided_on_[weight].contains(mesh_dim) ? factor.has_value()
                                                  : axis() == WeightAxis::kStack;
  }
  if (factor == expected) return true;
  if (axis() != WeightAxis::kNone) return false;
  if (!expected || !flow_.kinds[op]->heavy()) return true;
  // Attention may trade its sequence for heads.
  return factor && roles_.has(mesh_dim, Role::kContext) && !projecting_weight(flow_, op);
}

bool Promises::allows_on_weights(OpId op, const Way& way, MeshDim mesh_dim) const {
  const std::optional<FactorId> factor = way.factor_on(mesh_dim);
  const bool heavy = flow_.kinds[op]->heavy();
  const bool reached = intent_.spread.splits(op, mesh_dim);
  const std::optional<Slot> slot = projecting_weight(flow_, op);
  if (!slot) return factor || !heavy || !reached;
  const WeightAxis axis = factor ? weight_axis(flow_, op, *factor) : WeightAxis::kNone;
  const bool keeps_sequence = factor && factor == intent_.expected_factor(op, mesh_dim);
  if (decided_on_[flow_.tensor_at({op, *slot})].contains(mesh_dim)) {
    // A weight that is pinned whole is used whole, as a framework would use it.
    return reached ? factor || !heavy : !factor || keeps_sequence;
  }
  if (flow_.model.roles.has(mesh_dim, Role::kTensor)) {
    return heavy ? axis == WeightAxis::kColumn || axis == WeightAxis::kRow
                 : axis == WeightAxis::kRow;
  }
  if (!factor) return !heavy || !reached;
  return axis != WeightAxis::kNone || keeps_sequence;
}

Cargo Promises::cargo_of(TensorId id) const {
  const TensorFacts& facts = flow_.tensors[id];
  if (facts.weight) return Cargo::kWeight;
  if (flow_.is_weight_gradient(id)) return Cargo::kWeightGradient;
  const OpId op = !facts.is_source()   ? facts.producer.op
                  : facts.uses.empty() ? kNoOp
                                       : facts.uses.front().op;
  return op != kNoOp && flow_.model.ops[op].phase == Phase::kOptimizer ? Cargo::kOptimiserState
                                                                       : Cargo::kActivation;
}

std::optional<Role> Promises::broken_by(Cargo cargo, StepKind kind,
                                        const MeshDims& mesh_dims) const {
  const bool reduces = kind == StepKind::kAllReduce || kind == StepKind::kReduceScatter;
  if (reduces || cargo == Cargo::kOptimiserState) return std::nullopt;
  for (const MeshDim dim : mesh_dims.as_set() & roles_.dims()) {
    const auto has = [&](Role role) { return roles_.has(dim, role); };
    const bool keeps = cargo == Cargo::kWeight ? has(Role::kFsdp) && kind == StepKind::kAllGather
                       : cargo == Cargo::kWeightGradient
                           ? !has(Role::kTensor)
                           : has(Role::kTensor) || has(Role::kContext) ||
                                 (has(Role::kExpert) && kind == StepKind::kAllToAll);
    if (!keeps) return roles_.of(dim).front();
  }
  return std::nullopt;
}

}  // namespace shardlens
