#include "shardlens/planner/problem.hpp"

namespace shardlens {
namespace {

std::uint8_t bit_of(Reduction reduction) { return 1U << static_cast<unsigned>(reduction); }

/// Calls `visit` with every subset of `dims`, the empty one first.
template <typename Visit>
void for_each_subset(MeshDimSet dims, MeshDimSet chosen, const Visit& visit) {
  if (dims.empty()) return visit(chosen);
  const MeshDim dim = *dims.begin();
  dims.erase(dim);
  for_each_subset(dims, chosen, visit);
  chosen.insert(dim);
  for_each_subset(dims, chosen, visit);
}

}  // namespace

Problem::Problem(Workbench& workbench, const Intent& asked, const Promises& promises,
                 Prices& priced)
    : bench(workbench),
      intent(asked),
      prices(priced),
      folded(fold_model(workbench.flow, asked, priced)),
      flow_(workbench.flow),
      promises_(promises),
      must_split_(folded.units.size()) {
  for (const MeshDim dim : intent.used_dims) {
    if (bench.mesh.size(dim) > 1) searched_dims.insert(dim);
  }
  find_possible_partials();
}

void Problem::find_possible_partials() {
  for (const Pin& pin : intent.pins) {
    const PartialStatus& partial = bench.layouts[pin.layout].partial;
    Reductions& owed = may_owe_.emplace_back();
    for (const MeshDim dim : partial.dims()) owed |= bit_of(partial[dim]);
  }
  for (OpId op = 0; op < length(flow_.kinds); ++op) {
    const Rule& rule = flow_.rule(op);
    Reductions passed = 0;
    flow_.for_each_input(op, [&](Slot, TensorId id) { passed |= may_owe_[id]; });
    flow_.for_each_output(op, [&](Slot slot, TensorId id) {
      if (!rule.linear.empty()) may_owe_[id] |= passed;
      for (FactorId factor = 0; factor < rule.factors.size(); ++factor) {
        if (const auto owed = rule.owed_over(slot, factor)) may_owe_[id] |= bit_of(*owed);
      }
    });
  }
}

bool Problem::may_receive(OpId op, const Way& way) const {
  const std::vector<TensorId>& inputs = flow_.model.ops[op].inputs;
  return std::all_of(way.passed.begin(), way.passed.end(), [&](const PassedPartial& partial) {
    const Linearity& linearity = flow_.rule(op).linear[partial.linearity];
    for (int i = linearity.first; i < std::min(linearity.last, length(inputs)); ++i) {
      if (inputs[i] != kNoTensor && (may_owe_[inputs[i]] & bit_of(partial.reduction)) != 0) {
        return true;
      }
    }
    return false;
  });
}

Choice Problem::choice_of(int unit, Candidate& leader, MeshDimSet passing) const {
  const SmallVector<OpId, 3>& ops = folded.units[unit].ops;
  Choice choice{{&leader}, passing};
  for (int i = 1; i < ops.size(); ++i) {
    OpKind& kind = *flow_.kinds[ops[i]];
    const bool repeats = flow_.model.ops[ops[i]].signature == flow_.model.ops[ops[0]].signature;
    choice.ways.push_back(flow_.model.ops[ops[i]].signature == nullptr ? kind.idle
                          : repeats
                              ? bench.catalogue.find(kind, leader.way)
                              : &bench.catalogue.mirrored(
                                    kind, leader, passing | promises_.passes_gradient_on(ops[0])));
  }
  return choice;
}

Solution Problem::first_solution() const {
  Solution solution;
  for (int unit = 0; unit < length(folded.units); ++unit) {
    const OpId op = folded.units[unit].ops[0];
    Candidate* leader = intent.spread.ways[op];
    // What follows the forward pass starts out split as the tensors that it works on were reached.
    flow_.for_each_operand(op, [&](Slot slot, TensorId id) {
      const ModelTensor& tensor = flow_.model.tensors[id];
      const TensorId of = tensor.gradient_of == kNoTensor ? id : tensor.gradient_of;
      if (flow_.is_forward(op) || flow_.model.tensors[of].shape != tensor.shape) return;
      leader = &bench.catalogue.offered(*leader, slot, intent.spread.reached[of]);
    });
    solution.choices.push_back(choice_of(unit, *leader, {}));
  }
  for (const TensorLink& link : folded.links) {
    solution.sources.push_back(
        link.is_source() ? intent.home_of_source(link.tensor, intent.spread.reached[link.tensor])
                         : kNoLayout);
  }
  return solution;
}

void Problem::add_choices(int unit, Candidate& leader, MeshDimSet passing, MeshDimSet mesh_dims,
                          std::vector<Choice>& choices) const {
  const SmallVector<OpId, 3>& ops = folded.units[unit].ops;
  if (!may_receive(ops[0], leader.way)) return;
  const MeshDimSet open = ops.size() == 1 ? MeshDimSet() : mesh_dims - leader.launch.split;
  for_each_subset(open, passing - mesh_dims, [&](MeshDimSet passed) {
    Choice choice = choice_of(unit, leader, passed);
    const auto is_same = [&](const Choice& other) { return other.ways == choice.ways; };
    const bool is_futile =
        !(passed & mesh_dims).empty() && !may_receive(ops.back(), choice.ways.back()->way);
    if (!is_futile && std::none_of(choices.begin(), choices.end(), is_same)) {
      choices.push_back(std::move(choice));
    }
  });
}

std::vector<Choice> Problem::choices_near(int unit, const Choice& choice,
                                          MeshDimSet mesh_dims) const {
  const OpId op = folded.units[unit].ops[0];
  Candidate& bare = bench.catalogue.without(*choice.ways[0], mesh_dims);
  std::vector<Candidate*> leaders{&bare};
  const auto include = [&](Candidate* leader) {
    if (std::find(leaders.begin(), leaders.end(), leader) == leaders.end()) {
      leaders.push_back(leader);
    }
  };
  for (const MeshDim dim : mesh_dims) {
    for (int i = 0, known = length(leaders); i < known; ++i) {
      for (Candidate* other : bench.catalogue.alternatives(*leaders[i], dim)) include(other);
    }
  }
  // Propagation knows ways in sections, and ways that are valid only with all their mesh dims.
  for (const Propagation* spread :
       {&intent.spread, intent.sequence ? &*intent.sequence : nullptr}) {
    if (spread == nullptr) continue;
    Candidate* leader = &bare;
    flow_.for_each_operand(op, [&](Slot slot, TensorId) {
      const LayoutId layout =
          bench.layouts.restricted(spread->ways[op]->layout(slot), bare.launch.split | mesh_dims);
      leader = &bench.catalogue.offered(*leader, slot, layout);
    });
    include(leader);
  }
  std::vector<Choice> choices;
  choices.reserve(leaders.size() + 1);
  choices.push_back(choice);
  for (Candidate* leader : leaders) add_choices(unit, *leader, choice.passing, mesh_dims, choices);
  return choices;
}

int Problem::faults(int unit, const Choice& choice) const {
  const OpId op = folded.units[unit].ops[0];
  const Way& way = choice.ways[0]->way;
  int count = 0;
  for (const MeshDim dim : searched_dims) {
    // Another factor will do where the sequence would cost more, as after experts.
    const bool strays = must_split_[unit].contains(dim) && !way.factor_on(dim);
    count += strays || !promises_.allows(op, way, dim) ? 1 : 0;
  }
  return count;
}

bool Problem::require_sequence_where_idle(const Solution& solution) {
  bool any = false;
  for (int unit = 0; intent.sequence && unit < length(folded.units); ++unit) {
    const OpId op = folded.units[unit].ops[0];
    const Way& way = solution.choices[unit].ways[0]->way;
    if (!flow_.result_of(op).trained || flow_.result_of(op).weight) continue;
    for (const MeshDim dim : intent.roles.dims(Role::kSequence) - way.split_dims()) {
      if (way.passed_on(dim) != nullptr || !intent.sequence->splits(op, dim)) continue;
      must_split_[unit].insert(dim);
      any = true;
    }
  }
  return any;
}

/// A reduction is expected at once, except on the way to a parameter's gradient: there it belongs
/// at the end, whatever transposes the parameter went through.
int Problem::departures(int unit, const Choice& choice, MeshDim mesh_dim) const {
  const OpId op = folded.units[unit].ops[0];
  const Candidate& leader = *choice.ways[0];
  const TensorFacts& result = flow_.result_of(op);
  const bool passes = leader.way.passed_on(mesh_dim) != nullptr;
  if (!flow_.is_forward(op)) {
    const bool of_weight = flow_.is_weight_gradient(flow_.model.ops[op].outputs[0]);
    return passes != of_weight ? 1 : 0;
  }
  int count = 0;
  if (choice.ways.size() > 1) {
    count += (choice.ways.back()->way.passed_on(mesh_dim) != nullptr) != result.weight ? 1 : 0;
  }
  const std::optional<FactorId> factor = leader.way.factor_on(mesh_dim);
  const bool is_expected = !passes && factor == intent.expected_factor(op, mesh_dim);
  // Propagation cannot know how a role will have a parameter split, or what is made of it.
  const bool splits_weights = intent.roles.has(mesh_dim, Role::kTensor) ||
                              (intent.roles.has(mesh_dim, Role::kExpert) && result.weight);
  if (is_expected || (result.free && !passes && splits_weights)) {
    return count;
  }
  // Of two equal ways, the one that leaves the batch alone is the one that frameworks have.
  const Rule& rule = leader.kind->rule;
  const bool takes_batch = factor && intent.roles.dims().contains(mesh_dim) && !result.weight &&
                           rule.dim_holding(rule.outputs[0], *factor) == 0;
  return count + (takes_batch ? 2 : 1);
}

bool Problem::splits_freely(const Solution& solution, MeshDim mesh_dim) const {
  for (int unit = 0; unit < length(folded.units); ++unit) {
    const Choice& choice = solution.choices[unit];
    if (departures(unit, choice, mesh_dim) > 0) return false;
    for (const Candidate* way : choice.ways) {
      if (way->kind->heavy() && !way->launch.split.contains(mesh_dim)) return false;
      for (const ExchangeStep& step : way->launch.exchanges) {
        if (step.mesh_dims.contains(mesh_dim)) return false;
      }
    }
  }
  for (int link = 0; link < length(folded.links); ++link) {
    const TensorLink& of = folded.links[link];
    const LayoutId home = home_of(link, solution);
    const auto stays = [&](const UnitPort& port) {
      const LayoutId layout = layout_at(solution.choices[port.unit], port);
      return !bench.layouts[layout].partial.contains(mesh_dim) &&
             bench.layouts.agree_on(layout, home, mesh_dim);
    };
    if (flow_.tensors[of.tensor].constant) continue;
    if (!of.is_source() && !stays(of.producer)) return false;
    if (!std::all_of(of.uses.begin(), of.uses.end(), stays)) return false;
  }
  return true;
}

Cost Problem::unit_cost(int unit, const Choice& choice) const {
  const Unit& of = folded.units[unit];
  Cost cost;
  for (int i = 0; i < of.ops.size(); ++i) {
    cost +=
        prices.run(choice.ways[i]->launch) * static_cast<double>(flow_.model.ops[of.ops[i]].times);
  }
  const auto times = static_cast<double>(flow_.model.ops[of.ops[0]].times);
  for (const MeshDim dim : searched_dims)
    cost += kDeparture * departures(unit, choice, dim) * times;
  return cost * of.count;
}

LayoutId Problem::home_of(int link, const Solution& solution) const {
  const TensorLink& of = folded.links[link];
  if (of.like >= 0) return intent.home_like(of.tensor, home_of(of.like, solution));
  if (of.is_source()) return solution.sources[link];
  return intent.home_of_result(of.tensor,
                               layout_at(solution.choices[of.producer.unit], of.producer));
}

Cost Problem::link_cost(int link, const Solution& solution) const {
  const TensorLink& of = folded.links[link];
  const LayoutId home = home_of(link, solution);
  const LayoutId produced =
      of.is_source() ? home : layout_at(solution.choices[of.producer.unit], of.producer);
  SmallVector<LayoutId, 4> wanted;
  for (const UnitPort& use : of.uses) {
    const LayoutId layout = layout_at(solution.choices[use.unit], use);
    const bool is_saved = use.unit == of.producer.unit && layout == produced;
    if (!is_saved && !wanted.contains(layout)) wanted.push_back(layout);
  }
  return (prices.reshard(of.tensor, produced, home) * static_cast<double>(of.made_times) +
          prices.route(of.tensor, home, wanted).cost * static_cast<double>(of.read_times)) *
         of.count;
}

Cost Problem::total_cost(const Solution& solution) const {
  Cost cost;
  for (int unit = 0; unit < length(folded.units); ++unit) {
    cost += unit_cost(unit, solution.choices[unit]);
  }
  for (int link = 0; link < length(folded.links); ++link) cost += link_cost(link, solution);
  return cost;
}

int Problem::total_faults(const Solution& solution) const {
  int count = 0;
  for (int unit = 0; unit < length(folded.units); ++unit) {
    count += faults(unit, solution.choices[unit]);
  }
  return count;
}

Decisions Problem::decisions(const Solution& solution) const {
  Decisions decided;
  for (const UnitPort& at : folded.unit_of) {
    decided.ways.push_back(solution.choices[at.unit].ways[at.member]);
  }
  std::vector<LayoutId> homes;
  for (int link = 0; link < length(folded.links); ++link) homes.push_back(home_of(link, solution));
  for (const int link : folded.link_of) decided.homes.push_back(homes[link]);
  return decided;
}

}  // namespace shardlens
