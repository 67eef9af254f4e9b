#include "shardlens/reshard/detours.hpp"

#include <optional>

#include "shardlens/reshard/direct.hpp"

namespace shardlens {
namespace {

std::optional<int> dim_split_by(const DistAttr& dist, MeshDim mesh_dim) {
  for (int dim = 0; dim < dist.dims_mapping.size(); ++dim) {
    if (dist.dims_mapping[dim].contains(mesh_dim)) return dim;
  }
  return std::nullopt;
}

/// Each leaves the direct route at some point, and is finished directly after each of its steps.
class Detours {
 public:
  Detours(const ReshardProblem& problem, ReshardPlan& best)
      : problem_(problem), to_(problem.to), best_(best), least_(problem.cost_of(best)) {}

  void run() {
    ReshardRoute route(problem_, problem_.from);
    route.shrink();
    for (const Crowding crowding : {Crowding::kAtHome, Crowding::kAside}) {
      ReshardRoute crowded = route;
      if (!crowd(crowded, crowding) && crowding == Crowding::kAside) break;
      reorder(crowded);
      step_aside(crowded);
    }
  }

 private:
  /// Where a mesh dim goes whose place in the goal is not free yet.
  enum class Crowding : std::uint8_t { kAtHome, kAside };

  [[nodiscard]] bool is_hopeless(const ReshardRoute& route) const {
    return !is_cheaper(route.least_cost(), least_);
  }

  void consider(const ReshardRoute& route) {
    if (!route.finishes_under(least_)) return;
    ReshardRoute finished = route;
    finished.finish();
    least_ = problem_.cost_of(finished.plan);
    best_ = std::move(finished.plan);
  }

  /// A dim that `mesh_dim` can split further with no padding, and if possible one that the goal
  /// leaves alone.
  [[nodiscard]] std::optional<int> spare_dim(const DistAttr& at, MeshDim mesh_dim,
                                             std::optional<int> avoided) const {
    const Shape held = problem_.largest_shard(at);
    std::optional<int> spare;
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      if (dim == avoided || held[dim] % problem_.mesh.size(mesh_dim) != 0) continue;
      if (at.dims_mapping[dim] == to_.dims_mapping[dim]) return dim;
      if (!spare) spare = dim;
    }
    return spare;
  }

  /// Splits by the goal's idle mesh dims, and then by each partial one, fastest first.
  bool crowd(ReshardRoute& route, Crowding crowding) {
    const int steps = route.plan.steps.size();
    const auto split_by = [&](MeshDim mesh_dim, StepKind kind) {
      const std::optional<int> home = dim_split_by(to_, mesh_dim);
      std::optional<int> dim = home;
      if (!home || crowding == Crowding::kAside) dim = spare_dim(route.at, mesh_dim, home);
      if (!dim) return;
      route.at.partial.erase(mesh_dim);
      push_split(route.at, *dim, mesh_dim, dim == home ? to_.sections[mesh_dim] : Sections());
      route.record(kind, only(mesh_dim));
      consider(route);
    };
    for (const MeshDim dim : problem_.idle(route.at) & to_.split_dims()) {
      split_by(dim, StepKind::kSlice);
    }
    for (MeshDimSet owed = reducible_dims(route.at.partial) - to_.partial.dims(); !owed.empty();) {
      MeshDim fastest = *owed.begin();
      for (const MeshDim dim : owed) {
        if (problem_.slowness(only(dim)) < problem_.slowness(only(fastest))) fastest = dim;
      }
      owed.erase(fastest);
      split_by(fastest, StepKind::kReduceScatter);
    }
    return route.plan.steps.size() > steps;
  }

  /// The goal's order on each dim for the mesh dims that are there, then those that the goal has
  /// nowhere, and last those that must move to another dim.
  [[nodiscard]] DistAttr in_order(const DistAttr& at) const {
    DistAttr ordered = at;
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      const MeshDims& held = at.dims_mapping[dim];
      MeshDims& dims = ordered.dims_mapping[dim] = {};
      for (const MeshDim mesh_dim : to_.dims_mapping[dim]) {
        if (held.contains(mesh_dim)) dims.push_back(mesh_dim);
      }
      for (const MeshDim mesh_dim : held.as_set() - to_.split_dims()) dims.push_back(mesh_dim);
      for (const MeshDims& goal : to_.dims_mapping) {
        for (const MeshDim mesh_dim : goal) {
          if (held.contains(mesh_dim) && !dims.contains(mesh_dim)) dims.push_back(mesh_dim);
        }
      }
    }
    return ordered;
  }

  /// The goal's splits, each followed by as many of the other mesh dims as make the shards of `at`.
  [[nodiscard]] DistAttr goal_as_fine_as(const DistAttr& at) const {
    DistAttr target = to_;
    MeshDimSet others = at.split_dims() - to_.split_dims();
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      const Size shards = problem_.mesh.shard_count(at.dims_mapping[dim]);
      for (const MeshDim mesh_dim : others) {
        const Size finer =
            problem_.mesh.shard_count(target.dims_mapping[dim]) * problem_.mesh.size(mesh_dim);
        if (shards % finer != 0) continue;
        push_split(target, dim, mesh_dim, at.sections[mesh_dim]);
        others.erase(mesh_dim);
      }
    }
    return target;
  }

  /// Sends the last mesh dim of some dim to the dim where the goal has it, whatever is there.
  bool send_one_home(ReshardRoute& route) const {
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      if (route.at.dims_mapping[dim].empty()) continue;
      const std::optional<int> home = dim_split_by(to_, route.at.dims_mapping[dim].back());
      if (!home || home == dim) continue;
      const MeshDim mover = pop_split(route.at, dim);
      push_split(route.at, *home, mover, to_.sections[mover]);
      return route.record(StepKind::kAllToAll, only(mover));
    }
    return false;
  }

  /// Brings every mesh dim to its dim by all_to_all, and into its place there by a permute.
  void reorder(ReshardRoute route) {
    for (bool moved = true; moved && !is_hopeless(route);) {
      if (const DistAttr target = goal_as_fine_as(route.at); route.can_permute(target)) {
        if (ReshardRoute leap = route; leap.permute(target)) consider(leap);
      }
      moved = route.exchange() || send_one_home(route) || route.permute(in_order(route.at));
      if (moved) consider(route);
    }
  }

  /// Parks a mesh dim that is in the way on another dim, which costs less than gathering it early.
  void step_aside(const ReshardRoute& route) {
    for (int dim = 0; dim < problem_.rank() && !is_hopeless(route); ++dim) {
      const MeshDims& held = route.at.dims_mapping[dim];
      const bool in_place =
          to_.dims_mapping[dim].starts_with(held) &&
          (held.empty() || route.at.sections[held.back()] == to_.sections[held.back()]);
      if (in_place || held.empty()) continue;
      const std::optional<int> spare = spare_dim(route.at, held.back(), dim);
      if (!spare) continue;
      ReshardRoute aside = route;
      const MeshDim mover = pop_split(aside.at, dim);
      push_split(aside.at, *spare, mover);
      aside.record(StepKind::kAllToAll, only(mover));
      consider(aside);
    }
  }

  const ReshardProblem& problem_;
  const DistAttr& to_;
  ReshardPlan& best_;
  ReshardCost least_;
};

}  // namespace

void try_detours(const ReshardProblem& problem, ReshardPlan& best) { Detours(problem, best).run(); }

}  // namespace shardlens
