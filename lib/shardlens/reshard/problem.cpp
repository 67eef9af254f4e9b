#include "shardlens/reshard/problem.hpp"

#include "shardlens/core/shard.hpp"

namespace shardlens {
namespace {

bool reductions_commute(Reduction a, Reduction b) {
  const auto is_linear = [](Reduction r) { return r == Reduction::kSum || r == Reduction::kAvg; };
  return a == b || (is_linear(a) && is_linear(b));
}

/// Whether nested cuts, from `dims[level]` on, fill each shard with `chunk` until `size` runs out.
bool cuts_like_one_split(const Mesh& mesh, const MeshDims& dims, int level, Size size, Size chunk,
                         Size shards) {
  if (size <= 1 || level == dims.size()) return true;
  const Size below = shards / mesh.size(dims[level]);
  if (below == shards) return cuts_like_one_split(mesh, dims, level + 1, size, chunk, shards);
  const Size piece = ceil_div(size, mesh.size(dims[level]));
  return piece == chunk * below &&
         cuts_like_one_split(mesh, dims, level + 1, size % piece, chunk, below);
}

/// How many shards one step along `dim` moves by, or 0 if it is not among `dims`.
Size shard_stride(const Mesh& mesh, const MeshDims& dims, MeshDim dim) {
  Size stride = 0;
  for (const MeshDim held : dims) stride = held == dim ? 1 : stride * mesh.size(held);
  return stride;
}

}  // namespace

bool cuts_as_one(const Mesh& mesh, Size size, const MeshDims& dims) {
  const Size shards = mesh.shard_count(dims);
  const Size chunk = ceil_div(size, shards);
  return chunk <= kTooManyBytes / shards && cuts_like_one_split(mesh, dims, 0, size, chunk, shards);
}

MeshDimSet reducible_dims(const PartialStatus& partial) {
  MeshDimSet reducible;
  for (const MeshDim dim : partial.dims()) {
    if (!reductions_commute(partial[*partial.dims().begin()], partial[dim])) break;
    reducible.insert(dim);
  }
  return reducible;
}

ReshardProblem::ReshardProblem(const Mesh& on_mesh, const Shape& sizes, DType dtype,
                               const DistAttr& start, const DistAttr& goal, bool borrow_idle_dims)
    : mesh(on_mesh),
      shape(sizes),
      from(start),
      to(goal),
      element_bytes_(element_bytes(dtype)),
      whole_bytes_(local_bytes(sizes, dtype, DimsMapping(sizes.size()), on_mesh)),
      usable_(start.split_dims() | start.partial.dims() | goal.split_dims() | goal.partial.dims()),
      goal_shards_(on_mesh.shard_count(goal.split_dims())),
      goal_terms_(on_mesh.shard_count(goal.partial.dims())) {
  for (const MeshDim dim : mesh.dims()) {
    if (borrow_idle_dims && mesh.size(dim) > 1) usable_.insert(dim);
  }
  devices_ = mesh.shard_count(usable_);
}

Size ReshardProblem::largest_shard_bytes(const DistAttr& at) const {
  if (whole_bytes_ == 0) return 0;
  Size bytes = element_bytes_;
  for (int dim = 0; dim < rank(); ++dim) {
    const MeshDims& dims = at.dims_mapping[dim];
    bytes *= dims.empty() ? shape[dim] : ceil_div(shape[dim], mesh.shard_count(dims));
  }
  return bytes;
}

/// How much of its final shard the worst-placed device has already.
Size ReshardProblem::bytes_held_of_goal(const DistAttr& at) const {
  Size pieces = 1;
  for (int dim = 0; dim < rank(); ++dim) {
    const MeshDims& have = at.dims_mapping[dim];
    const MeshDims& want = to.dims_mapping[dim];
    const bool finer = have.size() > want.size();
    if (!(finer ? have.starts_with(want) : want.starts_with(have))) return 0;
    pieces *= mesh.shard_count(finer ? have : want);
  }
  return ceil_div(whole_bytes_, pieces);
}

// Reckoned as if every split were even, which padding can only make dearer.
Size ReshardProblem::least_bytes(const DistAttr& at) const {
  const Size goal_bytes = whole_bytes_ / goal_shards_;
  const Size terms = mesh.shard_count(at.partial.dims() - to.partial.dims());
  if (terms > 1) {
    // Each element travels once per term to be added, then once per further replica.
    const Size trips = terms - 1 + devices_ / (goal_shards_ * goal_terms_) - 1;
    Size shared = 0;
    if (__builtin_mul_overflow(whole_bytes_ / devices_, trips, &shared)) return kTooManyBytes;
    return std::max(shared, goal_bytes / goal_terms_);
  }
  if (goal_terms_ > 1 && !(at.split_dims() & to.partial.dims()).empty()) {
    // The devices that will hold one shard's terms cannot have more of it than they hold in all.
    const Size others = mesh.shard_count(at.split_dims() - to.partial.dims());
    return std::max<Size>(0, goal_bytes - ceil_div(whole_bytes_, others)) / goal_terms_;
  }
  return std::max<Size>(0, goal_bytes - bytes_held_of_goal(at)) / goal_terms_;
}

bool ReshardProblem::cut_alike(int dim, const MeshDims& a, const MeshDims& b) const {
  if (mesh.shard_count(a) != mesh.shard_count(b)) return false;
  const auto same_size = [&](MeshDim x, MeshDim y) { return mesh.size(x) == mesh.size(y); };
  if (std::equal(a.begin(), a.end(), b.begin(), b.end(), same_size)) return true;
  return cuts_as_one(mesh, shape[dim], a) && cuts_as_one(mesh, shape[dim], b);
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

bool ReshardProblem::can_pad(const DistAttr& at, MeshDim dim) const {
  if (!to.partial.contains(dim)) return false;
  if (to.partial[dim] != Reduction::kAvg) return true;
  // The shard is scaled up for an average, and the reductions done before must keep that scale.
  PartialStatus padded = at.partial;
  padded.set(dim, Reduction::kAvg);
  return reducible_dims(padded).contains(dim);
}

}  // namespace shardlens
