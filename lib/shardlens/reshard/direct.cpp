#include "shardlens/reshard/direct.hpp"

namespace shardlens {
namespace {

class DirectRoute {
 public:
  DirectRoute(const ReshardProblem& problem, DistAttr start, ReshardPlan& plan)
      : problem_(problem), to_(problem.to), at_(std::move(start)), plan_(plan) {}

  /// Steps that shrink the shards come first, and those that grow them last.
  void walk() {
    while (at_ != to_) {
      local_bytes_ = problem_.largest_shard_bytes(at_);
      if (!(slice() || scatter() || exchange() || reduce() || permute() || gather())) make_terms();
    }
  }

 private:
  bool record(StepKind kind, MeshDimSet group) {
    if (group.empty()) return false;
    plan_.add(kind, MeshDims(group),
              step_bytes(kind, local_bytes_, problem_.mesh.shard_count(group)), at_);
    return true;
  }

  [[nodiscard]] bool on_course(int dim) const {
    return to_.dims_mapping[dim].starts_with(at_.dims_mapping[dim]);
  }

  /// The mesh dims that a tensor dim needs next, for as long as they are `available`.
  [[nodiscard]] MeshDims wanted(int dim, MeshDimSet available) const {
    MeshDims next;
    if (!on_course(dim)) return next;
    const MeshDims& goal = to_.dims_mapping[dim];
    for (int i = at_.dims_mapping[dim].size(); i < goal.size() && available.contains(goal[i]);
         ++i) {
      next.push_back(goal[i]);
    }
    return next;
  }

  MeshDimSet take_wanted(int dim, MeshDimSet available) {
    const MeshDims next = wanted(dim, available);
    for (const MeshDim mesh_dim : next) {
      at_.dims_mapping[dim].push_back(mesh_dim);
      at_.partial.erase(mesh_dim);
    }
    return next.as_set();
  }

  bool slice() {
    const MeshDimSet idle = problem_.idle(at_);
    MeshDimSet group;
    for (int dim = 0; dim < problem_.rank() && !idle.empty(); ++dim) {
      group = group | take_wanted(dim, idle);
    }
    return record(StepKind::kSlice, group);
  }

  bool scatter() {
    const MeshDimSet reducible = reducible_dims(at_.partial);
    for (int dim = 0; dim < problem_.rank() && !reducible.empty(); ++dim) {
      if (record(StepKind::kReduceScatter, take_wanted(dim, reducible))) return true;
    }
    return false;
  }

  /// Of `movers`, those that both can leave their tensor dim and are needed next on another.
  [[nodiscard]] MeshDimSet able_to_move(MeshDimSet movers) const {
    MeshDimSet needed;
    for (int dim = 0; dim < problem_.rank(); ++dim) needed = needed | wanted(dim, movers).as_set();
    MeshDimSet able;
    for (const MeshDims& dims : at_.dims_mapping) {
      for (int i = dims.size() - 1; i >= 0 && needed.contains(dims[i]); --i) able.insert(dims[i]);
    }
    return able;
  }

  bool exchange() {
    MeshDimSet group = at_.split_dims() & to_.split_dims();
    for (MeshDimSet before; !group.empty() && before != group;) {
      before = std::exchange(group, able_to_move(group));
    }
    for (int dim = 0; dim < problem_.rank() && !group.empty(); ++dim) {
      if (!take_wanted(dim, group).empty()) continue;
      MeshDims& dims = at_.dims_mapping[dim];
      while (!dims.empty() && group.contains(dims.back())) dims.pop_back();
    }
    return record(StepKind::kAllToAll, group);
  }

  bool reduce() {
    MeshDimSet unwanted;
    for (const MeshDim dim : at_.partial.dims()) {
      if (!to_.partial.contains(dim) || to_.partial[dim] != at_.partial[dim]) unwanted.insert(dim);
    }
    const MeshDimSet reducible = reducible_dims(at_.partial);
    // A partial that could have stayed must go too if an unwanted one waits behind it.
    const MeshDimSet group = (unwanted - reducible).empty() ? unwanted : reducible;
    for (const MeshDim dim : group) at_.partial.erase(dim);
    return record(StepKind::kAllReduce, group);
  }

  bool permute() {
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      if (!problem_.cut_alike(dim, at_.dims_mapping[dim], to_.dims_mapping[dim])) return false;
    }
    const MeshDimSet group = problem_.permuted_dims(at_, to_);
    at_.dims_mapping = to_.dims_mapping;
    return record(StepKind::kCollectivePermute, group);
  }

  bool gather() {
    int chosen = -1;
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      if (on_course(dim)) continue;
      if (chosen < 0 || !problem_.can_pad(at_, at_.dims_mapping[dim].back())) chosen = dim;
    }
    if (chosen < 0) return false;
    const MeshDim minor = at_.dims_mapping[chosen].back();
    const bool pads = problem_.can_pad(at_, minor);
    at_.dims_mapping[chosen].pop_back();
    if (pads) at_.partial.set(minor, to_.partial[minor]);
    return record(pads ? StepKind::kSlice : StepKind::kAllGather, MeshDims{minor}.as_set());
  }

  void make_terms() {
    const MeshDimSet group = to_.partial.dims() - at_.partial.dims();
    at_.partial = to_.partial;
    record(StepKind::kSlice, group);
  }

  const ReshardProblem& problem_;
  const DistAttr& to_;
  DistAttr at_;
  ReshardPlan& plan_;
  Size local_bytes_ = 0;
};

}  // namespace

void add_direct_steps(const ReshardProblem& problem, const DistAttr& start, ReshardPlan& plan) {
  DirectRoute(problem, start, plan).walk();
}

}  // namespace shardlens
