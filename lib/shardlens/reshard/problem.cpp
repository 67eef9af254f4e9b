#include "shardlens/reshard/problem.hpp"

namespace shardlens {
namespace {

bool reductions_commute(Reduction a, Reduction b) {
  const auto is_linear = [](Reduction r) { return r == Reduction::kSum || r == Reduction::kAvg; };
  return a == b || (is_linear(a) && is_linear(b));
}

/// How many shards one step along `dim` moves by, or 0 if it is not among `dims`.
Size shard_stride(const Mesh& mesh, const MeshDims& dims, MeshDim dim) {
  Size stride = 0;
  for (const MeshDim held : dims) stride = held == dim ? 1 : stride * mesh.size(held);
  return stride;
}

}  // namespace

MeshDimSet reducible_dims(const PartialStatus& partial) {
  MeshDimSet reducible;
  for (const MeshDim dim : partial.dims()) {
    if (!reductions_commute(partial[*partial.dims().begin()], partial[dim])) break;
    reducible.insert(dim);
  }
  return reducible;
}

bool can_pad(const PartialStatus& partial, MeshDim dim, Reduction reduction) {
  if (reduction != Reduction::kAvg) return true;
  // The shard is scaled up for an average, and the reductions done before must keep that scale.
  PartialStatus padded = partial;
  padded.set(dim, Reduction::kAvg);
  return reducible_dims(padded).contains(dim);
}

void push_split(DistAttr& dist, int dim, MeshDim mesh_dim, const Sections& sections) {
  dist.dims_mapping[dim].push_back(mesh_dim);
  if (!sections.plain()) dist.sections.set(mesh_dim, sections);
}

MeshDim pop_split(DistAttr& dist, int dim) {
  const MeshDim minor = dist.dims_mapping[dim].back();
  dist.dims_mapping[dim].pop_back();
  dist.sections.erase(minor);
  return minor;
}

ReshardProblem::ReshardProblem(const Mesh& on_mesh, const Shape& sizes, DType dtype,
                               const DistAttr& start, const DistAttr& goal,
                               const ReshardOptions& options)
    : mesh(on_mesh),
      shape(sizes),
      from(start),
      to(goal),
      element_bytes_(element_bytes(dtype)),
      whole_bytes_(local_bytes(sizes, dtype, DistAttr::replicated(sizes.size()), on_mesh)),
      usable_(start.split_dims() | start.partial.dims() | goal.split_dims() | goal.partial.dims()),
      goal_shards_(on_mesh.shard_count(goal.split_dims())),
      goal_terms_(on_mesh.shard_count(goal.partial.dims())),
      goal_bytes_(bytes_in(largest_shard(goal))) {
  for (const MeshDim dim : mesh.dims()) {
    if (options.borrow_idle_dims && mesh.size(dim) > 1) usable_.insert(dim);
  }
  devices_ = mesh.shard_count(usable_);
  if (options.bandwidth.empty()) return;
  double fastest = 0;
  for (const MeshDim dim : usable_) fastest = std::max(fastest, options.bandwidth[dim.index()]);
  for (const double rate : options.bandwidth) slowness_.push_back(fastest / rate);
}

Size ReshardProblem::bytes_in(const Shape& sizes) const {
  if (whole_bytes_ == 0) return 0;
  Size bytes = element_bytes_;
  for (const Size size : sizes) bytes *= size;
  return bytes;
}

Size ReshardProblem::unpadded_bytes(StepKind kind, MeshDimSet group, const Shape& held) const {
  return step_bytes(kind, bytes_in(held), mesh.shard_count(group));
}

Size ReshardProblem::bytes_of(StepKind kind, MeshDimSet group, const Shape& held,
                              const Shape& after) const {
  if (kind != StepKind::kReduceScatter && kind != StepKind::kAllToAll) {
    return unpadded_bytes(kind, group, held);
  }
  Shape piece = after;
  for (int dim = 0; dim < rank(); ++dim) piece[dim] = std::min(piece[dim], held[dim]);
  // Each other device gets a piece as large as the largest, which is what an all_gather sends.
  return step_bytes(StepKind::kAllGather, bytes_in(piece), mesh.shard_count(group));
}

double ReshardProblem::slowness(MeshDimSet group) const {
  double slowest = 1;
  if (slowness_.empty()) return slowest;
  for (const MeshDim dim : group) slowest = std::max(slowest, slowness_[dim.index()]);
  return slowest;
}

ReshardCost ReshardProblem::cost_of(const ReshardPlan& plan) const {
  ReshardCost total = 0;
  for (const ReshardStep& step : plan.steps) total += cost_of(step.mesh_dims.as_set(), step.bytes);
  return total;
}

/// What some device lacks of its final shard. Where splits are even, one of the devices next to the
/// first lacks as much as any.
Size ReshardProblem::most_bytes_missing(const DistAttr& at) const {
  Coordinates device(mesh.rank());
  const auto missing = [&] {
    Shape wanted;
    Shape held;
    for (int dim = 0; dim < rank(); ++dim) {
      if (at.sections.touches(at.dims_mapping[dim]) || to.sections.touches(to.dims_mapping[dim])) {
        wanted.push_back(shard_length(shape[dim], to, dim, mesh, device));
        held.push_back(std::min(wanted.back(), shard_length(shape[dim], at, dim, mesh, device)));
        continue;
      }
      const Range want = shard_range(shape[dim], to.dims_mapping[dim], mesh, device);
      const Range have = shard_range(shape[dim], at.dims_mapping[dim], mesh, device);
      wanted.push_back(want.size());
      held.push_back(
          std::max<Size>(0, std::min(want.end, have.end) - std::max(want.begin, have.begin)));
    }
    return bytes_in(wanted) - bytes_in(held);
  };
  Size most = missing();
  for (const MeshDim dim : at.split_dims()) {
    device[dim.index()] = mesh.size(dim) - 1;
    most = std::max(most, missing());
    device[dim.index()] = 0;
  }
  return most;
}

Size ReshardProblem::least_bytes(const DistAttr& at) const {
  const Size terms = mesh.shard_count(at.partial.dims() - to.partial.dims());
  if (terms > 1) {
    // Each element travels once per term to be added, then once per further replica.
    const Size trips = terms - 1 + devices_ / (goal_shards_ * goal_terms_) - 1;
    Size shared = 0;
    if (__builtin_mul_overflow(whole_bytes_ / devices_, trips, &shared)) return kTooManyBytes;
    return std::max(shared, goal_bytes_ / goal_terms_);
  }
  if (goal_terms_ == 1) return most_bytes_missing(at);
  // The devices that will hold one shard's terms cannot have more of it than they hold in all.
  const Size held = bytes_in(largest_shard(at));
  const Size holders = mesh.shard_count(at.split_dims() & to.partial.dims());
  if (holders == 1 && (to.partial.dims() - at.partial.dims()).empty()) {
    return most_bytes_missing(at) / goal_terms_;
  }
  return std::max<Size>(0, whole_bytes_ / goal_shards_ / holders - held) * holders / goal_terms_;
}

bool ReshardProblem::cut_alike(int dim, const DistAttr& a, const DistAttr& b) const {
  const MeshDims& first = a.dims_mapping[dim];
  const MeshDims& second = b.dims_mapping[dim];
  if (first == second && a.sections.empty() && b.sections.empty()) return true;
  if (mesh.shard_count(first) != mesh.shard_count(second)) return false;
  const auto cuts_the_same = [&](MeshDim x, MeshDim y) {
    return mesh.size(x) == mesh.size(y) && a.sections[x] == b.sections[y];
  };
  if (std::equal(first.begin(), first.end(), second.begin(), second.end(), cuts_the_same)) {
    return true;
  }
  if (!a.sections.touches(first) && !b.sections.touches(second)) {
    return cuts_as_one(mesh, shape[dim], first) && cuts_as_one(mesh, shape[dim], second);
  }
  return sectioned_cuts(a, dim).size() == 1 && sectioned_cuts(b, dim).size() == 1 &&
         a.sections[first[0]] == b.sections[second[0]] && splits_evenly(shape[dim], a, dim, mesh);
}

MeshDimSet ReshardProblem::permuted_dims(const DistAttr& a, const DistAttr& b) const {
  MeshDimSet moved;
  for (int dim = 0; dim < rank(); ++dim) {
    const MeshDims& first = a.dims_mapping[dim];
    const MeshDims& second = b.dims_mapping[dim];
    if (first == second) continue;
    for (const MeshDim held : first.as_set() | second.as_set()) {
      if (shard_stride(mesh, first, held) != shard_stride(mesh, second, held)) moved.insert(held);
    }
  }
  return moved;
}

bool ReshardProblem::can_resection(const DistAttr& at, int dim, const Sections& wanted) const {
  const MeshDim minor = at.dims_mapping[dim].back();
  const Sections& now = at.sections[minor];
  // Each piece of the coarser sections must be whole repeats of the finer ones.
  const auto lies_within = [&](const Sections& fine, const Sections& coarse) {
    return fine.repeats() % checked_mul(coarse.units(), mesh.size(minor)) == 0;
  };
  if (!lies_within(now, wanted) && !lies_within(wanted, now)) return false;
  DistAttr after = at;
  after.sections.set(minor, wanted);
  return splits_evenly(shape[dim], at, dim, mesh) && splits_evenly(shape[dim], after, dim, mesh);
}

}  // namespace shardlens
