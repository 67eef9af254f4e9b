#include "shardlens/planner/prices.hpp"

#include "shardlens/cost/timing.hpp"

namespace shardlens {
namespace {

/// Distinct reshards that are priced with their detours. Later ones go the direct way.
constexpr int kMostCarefulPrices = 20'000;
/// Candidate steps over all the reshards of one model, and for any one of them.
constexpr int kModelReshardSearch = 2'000'000;
constexpr int kOneReshardSearch = 20'000;
/// With more layouts wanted than this, the first that is read is the first that is made.
constexpr int kMostFirstCopies = 8;

}  // namespace

Prices::Prices(Workbench& bench, const Intent& intent, const Promises& promises)
    : bench_(bench),
      intent_(intent),
      promises_(promises),
      rates_(bench.flow.model.machine ? rates_of(*bench.flow.model.machine, bench.mesh) : Rates()),
      // A model's collectives stay on the mesh dims that their tensors use.
      options_{.borrow_idle_dims = false, .search_limit = 0, .bandwidth = rates_.bandwidth},
      tariff_(bench.mesh, bench.layouts),
      search_left_(kModelReshardSearch) {
  const Dataflow& flow = bench.flow;
  const std::vector<ModelOp>& ops = flow.model.ops;
  const bool regathers = (!flow.model.train || flow.model.train->regather) && !ops.empty() &&
                         ops.back().phase != Phase::kForward;
  const bool has_layers =
      std::any_of(ops.begin(), ops.end(), [](const ModelOp& op) { return op.layer != kNoLayer; });
  KeyNumbers numbers;
  std::string key;
  for (TensorId id = 0; id < length(flow.tensors); ++id) {
    const TensorFacts& facts = flow.tensors[id];
    const bool regathered = regathers && facts.weight && !facts.uses.empty() &&
                            flow.is_forward(facts.uses.front().op) &&
                            (!has_layers || ops[facts.uses.front().op].layer != kNoLayer);
    const Cargo cargo = promises.cargo_of(id);
    key.clear();
    append_keys(key, flow.model.tensors[id].shape, flow.model.tensors[id].dtype, cargo, regathered);
    class_by_tensor_.push_back(numbers(key));
    if (numbers.size() > length(classes_)) classes_.push_back({id, cargo, regathered, {}});
  }
}

bool Prices::unshards(StepKind kind, const MeshDims& mesh_dims) const {
  return kind == StepKind::kAllGather &&
         !(mesh_dims.as_set() & intent_.roles.dims(Role::kFsdp)).empty();
}

Cost Prices::run(const Launch& launch) const {
  Cost cost{.time = rates_.time_to_compute(launch.flops)};
  for (const ExchangeStep& step : launch.exchanges) {
    cost += kOneCollective + Cost{.time = rates_.time_to_send(step.bytes, step.mesh_dims)};
  }
  return cost;
}

Cost Prices::cost_of(const TensorClass& of, const Tariff::Transfers& transfers) const {
  Cost cost = kOneCopy;
  for (const auto& [kind, mesh_dims, bytes] : transfers) {
    const double time = rates_.time_to_send(bytes, mesh_dims);
    const bool breaks = promises_.broken_by(of.cargo, kind, mesh_dims).has_value();
    const Cost once = kOneCollective + Cost{.broken = breaks ? time : 0, .time = time};
    cost += once * (of.regathered && unshards(kind, mesh_dims) ? 2 : 1);
  }
  return cost;
}

Cost Prices::reshard(TensorId id, LayoutId from, LayoutId to) {
  if (from == to) return {};
  TensorClass& of = classes_[class_of(id)];
  const auto [entry, is_new] = of.costs.try_emplace(layout_pair_key(from, to));
  if (is_new) {
    const ModelTensor& tensor = bench_.flow.model.tensors[of.example];
    entry->second = cost_of(of, tariff_.transfers(tensor, from, to, options_));
    options_.try_detours = ++count_ <= kMostCarefulPrices;
  }
  return entry->second;
}

ReshardPlan Prices::steps(TensorId id, LayoutId from, LayoutId to) {
  const TensorClass& of = classes_[class_of(id)];
  const ModelTensor& tensor = bench_.flow.model.tensors[of.example];
  ReshardOptions options = options_;
  options.try_detours = options.try_detours || search_left_ > 0;
  const auto plan = [&] {
    return plan_reshard(bench_.mesh, tensor.shape, tensor.dtype, bench_.layouts[from],
                        bench_.layouts[to], options);
  };
  ReshardPlan direct = plan();
  if (direct.cheapest || search_left_ <= 0) return direct;
  options.search_limit = std::min(search_left_, kOneReshardSearch);
  ReshardPlan searched = plan();
  search_left_ -= searched.searched;
  const bool gains =
      cost_of(of, Tariff::transfers_of(searched)) < cost_of(of, Tariff::transfers_of(direct));
  return gains ? searched : direct;
}

Route Prices::route_through(TensorId id, LayoutId home, LayoutId first,
                            std::span<const LayoutId> wanted) {
  Route route;
  SmallVector<LayoutId, 4> made{home};
  const auto make = [&](LayoutId layout) {
    if (made.contains(layout)) return;
    const LayoutId from = *std::min_element(made.begin(), made.end(), [&](LayoutId a, LayoutId b) {
      return reshard(id, a, layout) < reshard(id, b, layout);
    });
    route.legs.push_back({from, layout});
    route.cost += reshard(id, from, layout);
    made.push_back(layout);
  };
  make(first);
  for (const LayoutId layout : wanted) make(layout);
  return route;
}

Route Prices::route(TensorId id, LayoutId home, std::span<const LayoutId> wanted) {
  Route best = route_through(id, home, home, wanted);
  if (best.legs.size() < 2) return best;
  const auto consider = [&](LayoutId first) {
    Route other = route_through(id, home, first, wanted);
    if (other.cost < best.cost) best = std::move(other);
  };
  LayoutId common = kNoLayout;
  for (const LayoutId layout : wanted) {
    if (layout == home) continue;
    if (length(wanted) <= kMostFirstCopies) consider(layout);
    common = bench_.layouts.shared(common == kNoLayout ? layout : common, layout);
  }
  consider(common);
  return best;
}

}  // namespace shardlens
