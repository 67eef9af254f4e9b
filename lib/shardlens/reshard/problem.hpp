#pragma once

#include "shardlens/reshard/plan.hpp"

namespace shardlens {

/// What a plan minimises: its bytes, each weighted by how much slower its link is than the fastest.
using ReshardCost = double;

/// Whether `a` is less than `b` by more than rounding.
inline bool is_cheaper(ReshardCost a, ReshardCost b) {
  constexpr double kRounding = 1e-13;
  return a < b * (1 - kRounding);
}

/// A tensor on its way between two layouts: which steps are valid, and what they cost.
/// No layout here has a mesh dim of size 1.
class ReshardProblem {
 public:
  ReshardProblem(const Mesh& on_mesh, const Shape& sizes, DType dtype, const DistAttr& start,
                 const DistAttr& goal, const ReshardOptions& options);

  const Mesh& mesh;
  const Shape& shape;
  const DistAttr& from;
  const DistAttr& to;

  [[nodiscard]] int rank() const { return shape.size(); }
  /// The mesh dims that a plan may use.
  [[nodiscard]] MeshDimSet usable() const { return usable_; }
  /// Those of them along which a layout is replicated.
  [[nodiscard]] MeshDimSet idle(const DistAttr& at) const {
    return usable_ - at.split_dims() - at.partial.dims();
  }

  [[nodiscard]] Shape largest_shard(const DistAttr& at) const {
    return local_shape(shape, at, mesh);
  }
  /// What a step sends when the largest shard is `held` before it, and `after` after it.
  [[nodiscard]] Size bytes_of(StepKind kind, MeshDimSet group, const Shape& held,
                              const Shape& after) const;
  /// The same as if no piece were padded: no step of this kind over this group sends less.
  [[nodiscard]] Size unpadded_bytes(StepKind kind, MeshDimSet group, const Shape& held) const;
  /// 1 for the fastest mesh dim, and for all if no bandwidth is known.
  [[nodiscard]] double slowness(MeshDimSet group) const;
  [[nodiscard]] ReshardCost cost_of(MeshDimSet group, Size bytes) const {
    return static_cast<double>(bytes) * slowness(group);
  }
  [[nodiscard]] ReshardCost cost_of(const ReshardPlan& plan) const;
  /// No plan from `at` sends less, and so none costs less.
  [[nodiscard]] Size least_bytes(const DistAttr& at) const;
  /// A rougher and quicker bound, for steps that grow a shard only by what they receive.
  [[nodiscard]] Size growth_to_goal(const Shape& held) const {
    return goal_terms_ > 1 ? 0 : std::max<Size>(0, goal_bytes_ - bytes_in(held));
  }

  /// Whether two layouts cut a tensor dim at the same places.
  [[nodiscard]] bool cut_alike(int dim, const DistAttr& a, const DistAttr& b) const;
  /// The mesh dims along which shards travel between two layouts that cut alike.
  [[nodiscard]] MeshDimSet permuted_dims(const DistAttr& a, const DistAttr& b) const;
  /// Whether one all_to_all, of equal pieces, gives the last mesh dim of `dim` other sections.
  [[nodiscard]] bool can_resection(const DistAttr& at, int dim, const Sections& wanted) const;

 private:
  [[nodiscard]] Size bytes_in(const Shape& sizes) const;
  [[nodiscard]] Size most_bytes_missing(const DistAttr& at) const;

  Size element_bytes_;
  Size whole_bytes_;
  MeshDimSet usable_;
  /// By mesh dim; empty if no bandwidth is known.
  SmallVector<double, 6> slowness_;
  Size devices_ = 1;
  Size goal_shards_;
  Size goal_terms_;
  /// Of the goal's largest shard.
  Size goal_bytes_;
};

/// The partial mesh dims whose reduction may be done now: it commutes with all on lower dims.
MeshDimSet reducible_dims(const PartialStatus& partial);

/// Whether the shards along `dim` can be padded into terms of `reduction`.
bool can_pad(const PartialStatus& partial, MeshDim dim, Reduction reduction);

/// Makes `mesh_dim` the last to split `dim`, or takes the last one off and returns it.
void push_split(DistAttr& dist, int dim, MeshDim mesh_dim, const Sections& sections = {});
MeshDim pop_split(DistAttr& dist, int dim);

inline MeshDimSet only(MeshDim dim) { return MeshDims{dim}.as_set(); }

}  // namespace shardlens
