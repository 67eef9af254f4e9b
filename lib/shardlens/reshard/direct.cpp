#include "shardlens/reshard/direct.hpp"

#include <tuple>

namespace shardlens {

static_assert(limits::kTensorRank <= std::numeric_limits<std::uint64_t>::digits);

ReshardRoute::ReshardRoute(const ReshardProblem& problem, DistAttr start)
    : at(std::move(start)), problem_(problem) {
  take_stock();
}

ReshardRoute::ReshardRoute(const ReshardRoute& other, CostOnly /*tag*/)
    : at(other.at),
      problem_(other.problem_),
      keeps_steps_(false),
      cost_(other.cost_),
      least_left_(other.least_left_),
      held_(other.held_),
      on_course_(other.on_course_),
      split_(other.split_),
      wanted_next_(other.wanted_next_) {}

bool ReshardRoute::record(StepKind kind, MeshDimSet group) {
  if (group.empty()) return false;
  const Shape before = held_;
  take_stock();
  add_step(kind, group, problem_.bytes_of(kind, group, before, held_));
  return true;
}

void ReshardRoute::add_step(StepKind kind, MeshDimSet group, Size bytes) {
  cost_ += problem_.cost_of(group, bytes);
  if (keeps_steps_) plan.add(kind, MeshDims(group), bytes, at);
}

void ReshardRoute::take_stock() {
  const DistAttr& to = problem_.to;
  const bool is_plain = at.sections.empty() && to.sections.empty();
  const auto has_same_sections = [&](MeshDim dim) { return at.sections[dim] == to.sections[dim]; };
  held_ = problem_.largest_shard(at);
  least_left_ = static_cast<ReshardCost>(problem_.growth_to_goal(held_));
  on_course_ = 0;
  split_ = wanted_next_ = {};
  for (int dim = 0; dim < problem_.rank(); ++dim) {
    const MeshDims& held = at.dims_mapping[dim];
    const MeshDims& goal = to.dims_mapping[dim];
    split_ = split_ | held.as_set();
    if (!goal.starts_with(held)) continue;
    if (!is_plain && !std::all_of(held.begin(), held.end(), has_same_sections)) continue;
    on_course_ |= std::uint64_t{1} << dim;
    if (held.size() < goal.size()) wanted_next_.insert(goal[held.size()]);
  }
}

void ReshardRoute::shrink() {
  while (slice() || scatter()) {
  }
}

// Steps that shrink the shards come first, and those that grow them last.
void ReshardRoute::take_next_step() {
  if (!(slice() || scatter() || exchange() || reduce() || resection() || permute(problem_.to) ||
        gather())) {
    make_terms();
  }
}

void ReshardRoute::finish() {
  while (at != problem_.to) take_next_step();
}

bool ReshardRoute::finishes_under(ReshardCost ceiling) const {
  if (!is_cheaper(least_cost(), ceiling)) return false;
  ReshardRoute trial(*this, CostOnly());
  while (trial.at != problem_.to) {
    trial.take_next_step();
    if (!is_cheaper(trial.least_cost(), ceiling)) return false;
  }
  return true;
}

/// The mesh dims that a tensor dim needs next, for as long as they are `available`.
MeshDims ReshardRoute::wanted(int dim, MeshDimSet available) const {
  MeshDims next;
  if (!on_course(dim)) return next;
  const MeshDims& goal = problem_.to.dims_mapping[dim];
  for (int i = at.dims_mapping[dim].size(); i < goal.size() && available.contains(goal[i]); ++i) {
    next.push_back(goal[i]);
  }
  return next;
}

MeshDimSet ReshardRoute::take_wanted(int dim, MeshDimSet available) {
  const MeshDims next = wanted(dim, available);
  for (const MeshDim mesh_dim : next) {
    push_split(at, dim, mesh_dim, problem_.to.sections[mesh_dim]);
    at.partial.erase(mesh_dim);
  }
  return next.as_set();
}

bool ReshardRoute::slice() {
  const MeshDimSet idle = problem_.usable() - split_ - at.partial.dims();
  if ((idle & wanted_next_).empty()) return false;
  MeshDimSet group;
  for (int dim = 0; dim < problem_.rank(); ++dim) {
    group = group | take_wanted(dim, idle);
  }
  return record(StepKind::kSlice, group);
}

// A step goes at the pace of its slowest link, so links of different speeds get a step each.
bool ReshardRoute::scatter() {
  if ((at.partial.dims() & wanted_next_).empty()) return false;
  const MeshDimSet reducible = reducible_dims(at.partial);
  int chosen = -1;
  double pace = 0;
  for (int dim = 0; dim < problem_.rank() && !reducible.empty(); ++dim) {
    const MeshDims next = wanted(dim, reducible);
    if (next.empty() || (chosen >= 0 && problem_.slowness(only(next[0])) >= pace)) continue;
    chosen = dim;
    pace = problem_.slowness(only(next[0]));
  }
  if (chosen < 0) return false;
  MeshDimSet alike;
  for (const MeshDim dim : reducible) {
    if (problem_.slowness(only(dim)) == pace) alike.insert(dim);
  }
  return record(StepKind::kReduceScatter, take_wanted(chosen, alike));
}

/// Of `movers`, those that both can leave their tensor dim and are needed next on another.
MeshDimSet ReshardRoute::able_to_move(MeshDimSet movers) const {
  MeshDimSet needed;
  for (int dim = 0; dim < problem_.rank(); ++dim) needed = needed | wanted(dim, movers).as_set();
  MeshDimSet able;
  for (const MeshDims& dims : at.dims_mapping) {
    for (int i = dims.size() - 1; i >= 0 && needed.contains(dims[i]); --i) able.insert(dims[i]);
  }
  return able;
}

bool ReshardRoute::exchange() {
  if ((split_ & wanted_next_).empty()) return false;
  MeshDimSet group = split_ & problem_.to.split_dims();
  for (MeshDimSet before; !group.empty() && before != group;) {
    before = std::exchange(group, able_to_move(group));
  }
  for (int dim = 0; dim < problem_.rank() && !group.empty(); ++dim) {
    if (!take_wanted(dim, group).empty()) continue;
    MeshDims& dims = at.dims_mapping[dim];
    while (!dims.empty() && group.contains(dims.back())) dims.pop_back();
  }
  for (const MeshDim dim : group) at.sections.set(dim, problem_.to.sections[dim]);
  return record(StepKind::kAllToAll, group);
}

bool ReshardRoute::resection() {
  const DistAttr& to = problem_.to;
  for (int dim = 0; dim < problem_.rank() && at.sections != to.sections; ++dim) {
    const MeshDims& held = at.dims_mapping[dim];
    if (held.empty() || !to.dims_mapping[dim].starts_with(held)) continue;
    const MeshDim minor = held.back();
    if (!problem_.can_resection(at, dim, to.sections[minor])) continue;
    at.sections.set(minor, to.sections[minor]);
    add_step(StepKind::kAllToAll, only(minor),
             problem_.unpadded_bytes(StepKind::kAllToAll, only(minor), held_));
    take_stock();
    return true;
  }
  return false;
}

bool ReshardRoute::reduce() {
  if (at.partial.empty()) return false;
  const PartialStatus& kept = problem_.to.partial;
  MeshDimSet unwanted;
  for (const MeshDim dim : at.partial.dims()) {
    if (!kept.contains(dim) || kept[dim] != at.partial[dim]) unwanted.insert(dim);
  }
  const MeshDimSet reducible = reducible_dims(at.partial);
  // A partial that could have stayed must go too if an unwanted one waits behind it.
  const MeshDimSet group = (unwanted - reducible).empty() ? unwanted : reducible;
  for (const MeshDim dim : group) at.partial.erase(dim);
  return record(StepKind::kAllReduce, group);
}

bool ReshardRoute::can_permute(const DistAttr& target) const {
  for (int dim = 0; dim < problem_.rank(); ++dim) {
    if (!problem_.cut_alike(dim, at, target)) return false;
  }
  return (target.split_dims() & at.partial.dims()).empty();
}

bool ReshardRoute::permute(const DistAttr& target) {
  if (!can_permute(target)) return false;
  const MeshDimSet group = problem_.permuted_dims(at, target);
  at.dims_mapping = target.dims_mapping;
  at.sections = target.sections;
  if (group.empty()) take_stock();
  return record(StepKind::kCollectivePermute, group);
}

bool ReshardRoute::pads_to_goal(MeshDim dim) const {
  const PartialStatus& owed = problem_.to.partial;
  return owed.contains(dim) && can_pad(at.partial, dim, owed[dim]);
}

// Padding grows a shard for nothing, so it waits. Slow links go first, while the shards are small,
// and so does a dim that the goal splits further.
bool ReshardRoute::gather() {
  int chosen = -1;
  std::tuple<bool, bool, double> best;
  for (int dim = 0; dim < problem_.rank(); ++dim) {
    if (on_course(dim)) continue;
    const MeshDim minor = at.dims_mapping[dim].back();
    const std::tuple urgency(!pads_to_goal(minor), !problem_.to.dims_mapping[dim].empty(),
                             problem_.slowness(only(minor)));
    if (chosen >= 0 && urgency < best) continue;
    chosen = dim;
    best = urgency;
  }
  if (chosen < 0) return false;
  const bool pads = !std::get<0>(best);
  const MeshDim minor = pop_split(at, chosen);
  if (pads) at.partial.set(minor, problem_.to.partial[minor]);
  return record(pads ? StepKind::kSlice : StepKind::kAllGather, only(minor));
}

void ReshardRoute::make_terms() {
  const MeshDimSet group = problem_.to.partial.dims() - at.partial.dims();
  at.partial = problem_.to.partial;
  record(StepKind::kSlice, group);
}

}  // namespace shardlens
