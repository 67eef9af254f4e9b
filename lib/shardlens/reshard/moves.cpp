#include "shardlens/reshard/moves.hpp"

namespace shardlens {
namespace {

constexpr int kNoTwin = -1;

/// Spare dims of one size serve alike, and so do all that every mesh dim divides.
SmallVector<int, 6> earlier_twins(const ReshardProblem& problem) {
  const Size devices = problem.mesh.shard_count(problem.usable());
  const auto is_spare = [&](int dim) {
    return problem.to.dims_mapping[dim].empty() &&
           !problem.from.sections.touches(problem.from.dims_mapping[dim]);
  };
  const auto kind = [&](int dim) {
    return problem.shape[dim] % devices == 0 ? 0 : problem.shape[dim];
  };
  SmallVector<int, 6> twins(problem.rank(), kNoTwin);
  for (int dim = 0; dim < problem.rank(); ++dim) {
    for (int earlier = 0; earlier < dim && is_spare(dim); ++earlier) {
      if (is_spare(earlier) && kind(earlier) == kind(dim)) twins[dim] = earlier;
    }
  }
  return twins;
}

}  // namespace

ReshardMoves::ReshardMoves(const ReshardProblem& problem, int limit, Visitor visitor)
    : problem_(problem),
      visitor_(std::move(visitor)),
      earlier_twin_(earlier_twins(problem)),
      work_left_(limit) {}

void ReshardMoves::visit_from(const DistAttr& layout, ReshardCost ceiling) {
  before_ = &layout;
  at_ = layout;
  held_ = problem_.largest_shard(layout);
  ceiling_ = ceiling;
  slices();
  const MeshDimSet reducible = reducible_dims(at_.partial);
  reductions(reducible, {});
  for (int dim = 0; dim < problem_.rank(); ++dim) {
    if (is_worth_splitting(dim)) scatters(dim, reducible, {});
  }
  gathers();
  resections();
  choose_leavers(0, {});
  const MeshDimSet split = at_.split_dims();
  const Size shard = problem_.unpadded_bytes(StepKind::kCollectivePermute, split, held_);
  if (split.empty() || !is_cheaper(static_cast<ReshardCost>(shard), ceiling)) return;
  at_ = DistAttr(DimsMapping(problem_.rank()), layout.partial);
  permutations(0, problem_.usable() - at_.partial.dims());
}

bool ReshardMoves::may_afford(StepKind kind, MeshDimSet group) const {
  return is_cheaper(problem_.cost_of(group, problem_.unpadded_bytes(kind, group, held_)), ceiling_);
}

/// Of whole dims that serve alike, only the first is tried.
bool ReshardMoves::is_worth_splitting(int dim) const {
  if (!at_.dims_mapping[dim].empty() || !problem_.to.dims_mapping[dim].empty()) return true;
  for (int twin = earlier_twin_[dim]; twin != kNoTwin; twin = earlier_twin_[twin]) {
    if (at_.dims_mapping[twin].empty() && before_->dims_mapping[twin].empty()) return false;
  }
  return problem_.shape[dim] > 1;
}

void ReshardMoves::visit(StepKind kind, MeshDimSet group) {
  spend(1);
  if (group.empty()) return;
  const Size bytes = problem_.bytes_of(kind, group, held_, problem_.largest_shard(at_));
  if (is_cheaper(problem_.cost_of(group, bytes), ceiling_)) visitor_(kind, group, bytes, at_);
}

/// Plainly, and in the sections that the goal has there.
template <typename Then>
void ReshardMoves::split_by(int dim, MeshDim mesh_dim, const Then& then) {
  push_split(at_, dim, mesh_dim);
  then();
  const DistAttr& to = problem_.to;
  if (!to.sections[mesh_dim].plain() && to.dims_mapping[dim].contains(mesh_dim)) {
    at_.sections.set(mesh_dim, to.sections[mesh_dim]);
    then();
  }
  pop_split(at_, dim);
}

void ReshardMoves::slices() {
  for (const MeshDim idle : problem_.idle(at_)) {
    for (int dim = 0; dim < problem_.rank(); ++dim) {
      if (is_worth_splitting(dim))
        split_by(dim, idle, [&] { visit(StepKind::kSlice, only(idle)); });
    }
    if (!problem_.to.partial.contains(idle)) continue;
    at_.partial.set(idle, problem_.to.partial[idle]);
    visit(StepKind::kSlice, only(idle));
    at_.partial.erase(idle);
  }
}

void ReshardMoves::gathers() {
  for (int dim = 0; dim < problem_.rank(); ++dim) {
    if (at_.dims_mapping[dim].empty()) continue;
    const MeshDim minor = pop_split(at_, dim);
    visit(StepKind::kAllGather, only(minor));
    pads(minor);
    push_split(at_, dim, minor, before_->sections[minor]);
  }
}

/// A shard becomes a term of what the goal owes there, or of a reduction that is on the way: one
/// that is owed already, so that it waits for no other, or else a sum.
void ReshardMoves::pads(MeshDim dim) {
  SmallVector<Reduction, 4> reductions;
  const auto offer = [&](Reduction reduction) {
    if (!reductions.contains(reduction)) reductions.push_back(reduction);
  };
  if (problem_.to.partial.contains(dim)) offer(problem_.to.partial[dim]);
  for (const MeshDim owed : at_.partial.dims()) {
    offer(at_.partial[owed] == Reduction::kAvg ? Reduction::kSum : at_.partial[owed]);
  }
  if (at_.partial.empty()) offer(Reduction::kSum);
  for (const Reduction reduction : reductions) {
    if (!can_pad(at_.partial, dim, reduction)) continue;
    at_.partial.set(dim, reduction);
    visit(StepKind::kSlice, only(dim));
    at_.partial.erase(dim);
  }
}

void ReshardMoves::resections() {
  const DistAttr& to = problem_.to;
  for (int dim = 0; dim < problem_.rank() && at_.sections != to.sections; ++dim) {
    if (at_.dims_mapping[dim].empty()) continue;
    const MeshDim minor = at_.dims_mapping[dim].back();
    const Sections wanted = to.dims_mapping[dim].contains(minor) ? to.sections[minor] : Sections();
    if (!problem_.can_resection(at_, dim, wanted) ||
        !may_afford(StepKind::kAllToAll, only(minor))) {
      continue;
    }
    at_.sections.set(minor, wanted);
    visitor_(StepKind::kAllToAll, only(minor),
             problem_.unpadded_bytes(StepKind::kAllToAll, only(minor), held_), at_);
    at_.sections.set(minor, before_->sections[minor]);
  }
}

void ReshardMoves::reductions(MeshDimSet candidates, MeshDimSet group) {
  for (const MeshDim dim : candidates) {
    if (exhausted()) return;
    candidates.erase(dim);
    at_.partial.erase(dim);
    visit(StepKind::kAllReduce, group | only(dim));
    reductions(candidates, group | only(dim));
    at_.partial.set(dim, before_->partial[dim]);
  }
}

void ReshardMoves::scatters(int dim, MeshDimSet candidates, MeshDimSet group) {
  for (const MeshDim next : candidates) {
    const MeshDimSet wider = group | only(next);
    if (exhausted() || !may_afford(StepKind::kReduceScatter, wider)) continue;
    at_.partial.erase(next);
    split_by(dim, next, [&] {
      visit(StepKind::kReduceScatter, wider);
      scatters(dim, candidates - wider, wider);
    });
    at_.partial.set(next, before_->partial[next]);
  }
}

// In an all_to_all, some tensor dims give up their last mesh dims and others take them.
void ReshardMoves::choose_leavers(int first_dim, MeshDimSet group) {
  for (int dim = first_dim; dim < problem_.rank() && !exhausted(); ++dim) {
    if (at_.dims_mapping[dim].empty()) continue;
    const MeshDimSet leavers = group | only(at_.dims_mapping[dim].back());
    spend(1);
    if (!may_afford(StepKind::kAllToAll, leavers)) continue;
    const MeshDim minor = pop_split(at_, dim);
    place_leavers(0, leavers, leavers);
    choose_leavers(dim, leavers);
    push_split(at_, dim, minor, before_->sections[minor]);
  }
}

void ReshardMoves::place_leavers(int first_dim, MeshDimSet rest, MeshDimSet group) {
  if (rest.empty()) {
    visit(StepKind::kAllToAll, group);
    return;
  }
  for (int dim = first_dim; dim < problem_.rank() && !exhausted(); ++dim) {
    if (at_.dims_mapping[dim].size() < before_->dims_mapping[dim].size()) continue;
    if (!is_worth_splitting(dim)) continue;
    for (const MeshDim next : rest) {
      split_by(dim, next, [&] { place_leavers(dim, rest - only(next), group); });
    }
  }
}

// Each tensor dim in turn, from none split, is given any list of mesh dims that cuts it as it is
// cut now.
void ReshardMoves::permutations(int dim, MeshDimSet available) {
  while (dim < problem_.rank() && before_->dims_mapping[dim].empty()) ++dim;
  if (dim == problem_.rank()) {
    visit(StepKind::kCollectivePermute, problem_.permuted_dims(*before_, at_));
    return;
  }
  const MeshDims& held = before_->dims_mapping[dim];
  const auto extend = [&](const auto& self, Size shards, MeshDimSet rest) -> void {
    spend(1);
    if (shards == 1 && problem_.cut_alike(dim, *before_, at_)) permutations(dim + 1, rest);
    const MeshDim replaced = held[std::min(at_.dims_mapping[dim].size(), held.size() - 1)];
    for (const MeshDim next : rest) {
      if (exhausted() || shards % problem_.mesh.size(next) != 0) continue;
      push_split(at_, dim, next, before_->sections[replaced]);
      self(self, shards / problem_.mesh.size(next), rest - only(next));
      pop_split(at_, dim);
    }
  };
  extend(extend, problem_.mesh.shard_count(held), available);
}

}  // namespace shardlens
