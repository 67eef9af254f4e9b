#include "shardlens/import/stablehlo/importer.hpp"
#include "shardlens/import/stablehlo/manual.hpp"
#include "shardlens/import/stablehlo/trips.hpp"

namespace shardlens {
namespace {

void check_hlo_loop(const HloOp& op) {
  const int count = op.operands.size();
  if (op.regions.size() != 2 || length(op.regions[0].arguments) != count ||
      length(op.regions[1].arguments) != count || op.regions[0].ops.back().operands.size() != 1 ||
      op.regions[1].ops.back().operands.size() != count) {
    refuse_model("It needs a condition, and a body that takes and returns its ",
                 counted(length(op.operands), "value"), '.');
  }
}

}  // namespace

Values HloImporter::call(const HloNode& node) {
  const std::string name = node.op.attributes.text("decomposition callee symbol");
  const auto found = module_.functions.find(name);
  if (found == module_.functions.end())
    refuse_model("The program has no function ", in_quotes(name), '.');
  const HloFunction& function = found->second;
  const Values outputs = run_region(function.body, {nullptr, found->first},
                                    pinned(node.inputs, function.body.arguments));
  stand_at(caller_, node.type);
  return pinned(outputs, function.results);
}

Values HloImporter::run_trip(const HloNode& node, const Scope& scope, const Values& start,
                             Size trips) {
  const Size outer = builder_.times();
  builder_.set_times(checked_mul(outer, trips));
  const Scope inner{&scope, scope.function};
  conditions_.push_back(run_region(node.op.regions[0], inner, start)[0]);
  stand_at(caller_, node.type);
  // Every device has to know whether to go on.
  conditions_.back() = pinned(conditions_.back(), pin_at({}, 0, conditions_.back()->shape, true));
  Values ends = run_region(node.op.regions[1], inner, start);
  stand_at(caller_, node.type);
  for (int i = 0; i < length(ends); ++i) {
    if (ends[i] == start[i] || ends[i]->items || start[i]->items) continue;
    ends[i] = with_lead(node, ends[i], start[i]->shape.slice(0, lead_));
    if (ends[i]->role == TensorRole::kConstant || ends[i]->shape != start[i]->shape) continue;
    // The next trip needs it as this one did.
    ends[i] = builder_.apply("assign", {ends[i]});
    ends[i]->like = start[i];
    conditions_.push_back(ends[i]);
  }
  builder_.set_times(outer);
  return ends;
}

Values HloImporter::loop(const HloNode& node, const Scope& scope) {
  check_hlo_loop(node.op);
  const auto counter =
      counter_of_loop(node.op, [&](HloUse use) { return known_hlo_scalar(scope.find(use)); });
  const std::optional<Size> trips = counter ? counter->trips : std::nullopt;
  if (trips == 0) return node.inputs;
  if (!trips) {
    builder_.warn(cat(
        "The loop ", caller_.source.empty() ? in_quotes(caller_.name) : cat("at ", caller_.source),
        " runs a number of times that is known only at run time. It is counted once."));
  }
  const auto shardings = HloShardings::listed(node.op.attributes, HloShardings::kOfResults);
  Values initial = node.inputs;
  const std::size_t mark = builder_.mark();
  const std::size_t kept = conditions_.size();
  while (true) {
    Values start = initial;
    for (int i = 0; i < length(start); ++i) {
      Value& value = start[i];
      if (value->items) continue;
      value = with_lead(node, node.inputs[i], initial[i]->shape.slice(0, lead_));
      if (!is_loop_invariant(node.op, i)) {
        if (value->role == TensorRole::kConstant) {
          value = builder_.constant(value->shape, value->dtype);
          value->varies = !counter || counter->index != i;
        }
        if (value->role != TensorRole::kConstant || value->varies)
          value = builder_.apply("assign", {value});
      }
      value = pinned(value, pin_at(shardings, static_cast<std::size_t>(i), value->shape,
                                   shardings_.is_propagated()));
    }
    const Values ends = run_trip(node, scope, start, trips.value_or(1));
    // In a shard_map, a value that all devices start alike may come to differ.
    bool has_spread = false;
    for (int i = 0; i < length(ends); ++i) {
      if (ends[i]->items || start[i]->items ||
          ends[i]->shape.slice(0, lead_) == start[i]->shape.slice(0, lead_))
        continue;
      initial[i] = ends[i];
      has_spread = true;
    }
    if (!has_spread) return ends;
    builder_.undo(mark);
    conditions_.resize(kept);
  }
}

Values HloImporter::branch(const HloNode& node, const Scope& scope) {
  const std::vector<HloRegion>& regions = node.op.regions;
  if (regions.empty()) refuse_model("It has no branches.");
  const Scope inner{&scope, scope.function};
  if (const std::optional<double> known = known_hlo_scalar(node.input(0))) {
    const double index = node.op.kind() == "if" ? 1 - *known : *known;
    const bool is_listed = index >= 0 && index < static_cast<double>(regions.size());
    return run_region(is_listed ? regions[static_cast<std::size_t>(index)] : regions.back(), inner,
                      {});
  }
  std::vector<Values> by_result(node.results.size(), Values{node.input(0)});
  for (const HloRegion& region : regions) {
    const Values results = run_region(region, inner, {});
    if (results.size() != by_result.size()) refuse_model("Its branches differ in their results.");
    for (std::size_t i = 0; i < results.size(); ++i) by_result[i].push_back(results[i]);
  }
  stand_at(caller_, node.type);
  Values outputs;
  for (std::size_t i = 0; i < by_result.size(); ++i) {
    HloNode choice{
        {builder_, node.name, node.type, by_result[i]}, node.op, lead_, {node.results[i]}};
    align_leads(choice);
    outputs.push_back(choice.shape().contains(0) ? choice.input(1) : map_hlo_elements(choice)[0]);
  }
  return outputs;
}

Values HloImporter::shard_map(const HloNode& node, const Scope& scope) {
  const std::optional<Lexer> axes = node.op.attributes.find("manual_axes");
  const auto in = HloShardings::listed(node.op.attributes, "in_shardings");
  const auto out = HloShardings::listed(node.op.attributes, "out_shardings");
  if (!axes || node.op.regions.size() != 1 || in.size() != node.inputs.size() ||
      out.size() != node.results.size()) {
    refuse_model("It needs manual_axes, a body, and a sharding for each operand and each result.");
  }
  const MeshDimSet added = shardings_.axes_of(*axes) - manual_;
  const auto layout_of = [&](const Lexer& sharding, const Shape& shape) {
    const std::optional<LayoutPin> pin = shardings_.pin_of(sharding, shape);
    if (!pin && !added.empty())
      sharding.refuse(ErrorCode::kUnsupported,
                      "A shard_map has to be on the program's first mesh, ", mesh_, '.');
    return pin ? pin->layout : DistAttr::replicated(shape.size());
  };
  Values inputs;
  for (int i = 0; i < length(in); ++i) {
    Value x = node.input(i);
    const DistAttr layout = layout_of(in[i], x->shape.slice(lead_, x->rank()));
    inputs.push_back(
        enter_manual(node, pinned(x, pin_at(in, static_cast<std::size_t>(i), x->shape, false)),
                     layout, added, mesh_));
  }
  const MeshDimSet outer = std::exchange(manual_, manual_ | added);
  const int outer_lead = std::exchange(lead_, mesh_.rank());
  for (Value& input : inputs) input = pinned(input, pin_at({}, 0, input->shape, false));
  Values outputs = run_region(node.op.regions[0], {&scope, scope.function}, inputs);
  manual_ = outer;
  lead_ = outer_lead;
  stand_at(caller_, node.type);
  if (outputs.size() != out.size()) refuse_model("Its body must return a value for each result.");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Shape& shape = node.results[i].shape;
    if (outputs[i]->rank() != mesh_.rank() + shape.size())
      refuse_model("Its body returns another rank than its result's.");
    outputs[i] = leave_manual(node, outputs[i], layout_of(out[i], shape), added, mesh_);
    if (lead_ == 0) outputs[i] = compose::reshape(node, outputs[i], shape);
  }
  return outputs;
}

}  // namespace shardlens
