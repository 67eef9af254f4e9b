#include "shardlens/reshard/moves.hpp"

namespace shardlens {
namespace {

MeshDimSet with_dim(MeshDimSet dims, MeshDim dim) {
  dims.insert(dim);
  return dims;
}

MeshDimSet without_dim(MeshDimSet dims, MeshDim dim) {
  dims.erase(dim);
  return dims;
}

/// The dims that either layout splits, and spare ones. A spare that every mesh dim divides is as
/// good as any other.
Axes host_dims(const ReshardProblem& problem) {
  const Size devices = problem.mesh.shard_count(problem.usable());
  Axes hosts;
  Axes spares;
  for (int dim = 0; dim < problem.rank(); ++dim) {
    if (!problem.from.dims_mapping[dim].empty() || !problem.to.dims_mapping[dim].empty()) {
      hosts.push_back(dim);
    } else if (problem.shape[dim] > 1) {
      spares.push_back(dim);
    }
  }
  const int* roomy = std::find_if(spares.begin(), spares.end(),
                                  [&](int dim) { return problem.shape[dim] % devices == 0; });
  hosts.append(roomy == spares.end() ? spares : Axes{*roomy});
  return hosts;
}

}  // namespace

ReshardMoves::ReshardMoves(const ReshardProblem& problem, int limit, Visitor visitor)
    : problem_(problem),
      visitor_(std::move(visitor)),
      hosts_(host_dims(problem)),
      work_left_(limit) {}

void ReshardMoves::visit_from(const DistAttr& layout, Size ceiling) {
  before_ = &layout;
  at_ = layout;
  local_bytes_ = problem_.largest_shard_bytes(layout);
  ceiling_ = ceiling;
  slices();
  const MeshDimSet reducible = reducible_dims(at_.partial);
  reductions(reducible, {});
  for (const int dim : hosts_) scatters(dim, reducible, {});
  gathers();
  choose_leavers(0, {});
  if (local_bytes_ < ceiling) permutations(0, problem_.usable() - at_.partial.dims());
}

Size ReshardMoves::bytes_of(StepKind kind, MeshDimSet group) const {
  return step_bytes(kind, local_bytes_, problem_.mesh.shard_count(group));
}

void ReshardMoves::visit(StepKind kind, MeshDimSet group) {
  spend(1);
  const Size bytes = bytes_of(kind, group);
  if (!group.empty() && bytes < ceiling_) visitor_(kind, group, bytes, at_);
}

void ReshardMoves::slices() {
  for (const MeshDim idle : problem_.idle(at_)) {
    for (const int dim : hosts_) {
      at_.dims_mapping[dim].push_back(idle);
      visit(StepKind::kSlice, with_dim({}, idle));
      at_.dims_mapping[dim].pop_back();
    }
    if (!problem_.to.partial.contains(idle)) continue;
    at_.partial.set(idle, problem_.to.partial[idle]);
    visit(StepKind::kSlice, with_dim({}, idle));
    at_.partial.erase(idle);
  }
}

void ReshardMoves::gathers() {
  for (MeshDims& dims : at_.dims_mapping) {
    if (dims.empty()) continue;
    const MeshDim minor = dims.back();
    dims.pop_back();
    visit(StepKind::kAllGather, with_dim({}, minor));
    if (problem_.can_pad(at_, minor)) {
      at_.partial.set(minor, problem_.to.partial[minor]);
      visit(StepKind::kSlice, with_dim({}, minor));
      at_.partial.erase(minor);
    }
    dims.push_back(minor);
  }
}

void ReshardMoves::reductions(MeshDimSet candidates, MeshDimSet group) {
  for (const MeshDim dim : candidates) {
    if (exhausted()) return;
    candidates.erase(dim);
    at_.partial.erase(dim);
    visit(StepKind::kAllReduce, with_dim(group, dim));
    reductions(candidates, with_dim(group, dim));
    at_.partial.set(dim, before_->partial[dim]);
  }
}

void ReshardMoves::scatters(int dim, MeshDimSet candidates, MeshDimSet group) {
  for (const MeshDim next : candidates) {
    if (exhausted()) return;
    at_.partial.erase(next);
    at_.dims_mapping[dim].push_back(next);
    visit(StepKind::kReduceScatter, with_dim(group, next));
    scatters(dim, without_dim(candidates, next), with_dim(group, next));
    at_.dims_mapping[dim].pop_back();
    at_.partial.set(next, before_->partial[next]);
  }
}

// In an all_to_all, some tensor dims give up their last mesh dims and others take them.
void ReshardMoves::choose_leavers(int first_host, MeshDimSet group) {
  for (int host = first_host; host < hosts_.size() && !exhausted(); ++host) {
    MeshDims& dims = at_.dims_mapping[hosts_[host]];
    if (dims.empty()) continue;
    const MeshDim minor = dims.back();
    const MeshDimSet leavers = with_dim(group, minor);
    spend(1);
    if (bytes_of(StepKind::kAllToAll, leavers) >= ceiling_) continue;
    dims.pop_back();
    place_leavers(0, leavers, leavers);
    choose_leavers(host, leavers);
    dims.push_back(minor);
  }
}

void ReshardMoves::place_leavers(int first_host, MeshDimSet rest, MeshDimSet group) {
  if (rest.empty()) visit(StepKind::kAllToAll, group);
  for (int host = first_host; host < hosts_.size() && !exhausted(); ++host) {
    MeshDims& dims = at_.dims_mapping[hosts_[host]];
    if (dims.size() < before_->dims_mapping[hosts_[host]].size()) continue;
    for (const MeshDim next : rest) {
      dims.push_back(next);
      place_leavers(host, without_dim(rest, next), group);
      dims.pop_back();
    }
  }
}

// Each tensor dim in turn is given any list of mesh dims that cuts it as it is cut now.
void ReshardMoves::permutations(int dim, MeshDimSet available) {
  while (dim < problem_.rank() && at_.dims_mapping[dim].empty()) ++dim;
  if (dim == problem_.rank()) {
    visit(StepKind::kCollectivePermute, problem_.permuted_dims(*before_, at_));
    return;
  }
  const MeshDims& held = before_->dims_mapping[dim];
  MeshDims& dims = at_.dims_mapping[dim];
  const auto extend = [&](const auto& self, Size shards, MeshDimSet rest) -> void {
    spend(1);
    if (shards == 1 && problem_.cut_alike(dim, held, dims)) permutations(dim + 1, rest);
    for (const MeshDim next : rest) {
      if (exhausted() || shards % problem_.mesh.size(next) != 0) continue;
      dims.push_back(next);
      self(self, shards / problem_.mesh.size(next), without_dim(rest, next));
      dims.pop_back();
    }
  };
  dims = {};
  extend(extend, problem_.mesh.shard_count(held), available);
  dims = held;
}

}  // namespace shardlens
