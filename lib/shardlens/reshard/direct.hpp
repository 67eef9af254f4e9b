#pragma once

#include "shardlens/reshard/problem.hpp"

namespace shardlens {

/// A plan in the making: the steps so far, and the layout that they lead to.
class ReshardRoute {
 public:
  ReshardRoute(const ReshardProblem& problem, DistAttr start);

  /// Change this, and then `record` the step that does so.
  DistAttr at;
  ReshardPlan plan;

  /// Returns false, and records nothing, for an empty group.
  bool record(StepKind kind, MeshDimSet group);

  /// No way on from here that never pads a shard brings the whole route to less.
  [[nodiscard]] ReshardCost least_cost() const { return cost_ + least_left_; }
  /// Whether the route would cost less than `ceiling` after `finish`. It is quicker than finishing.
  [[nodiscard]] bool finishes_under(ReshardCost ceiling) const;
  [[nodiscard]] bool can_permute(const DistAttr& target) const;

  /// Takes the steps that put mesh dims where the goal has them and shrink the shards.
  void shrink();
  /// Takes one all_to_all that puts mesh dims where the goal has them, if there is one.
  bool exchange();
  /// Takes one permute to the splits of `target`, if those cut alike and are not the present ones.
  bool permute(const DistAttr& target);
  /// Takes the steps to the goal that one would write by hand: each puts mesh dims where the goal
  /// has them, or gets them out of the way. It always arrives, without any search.
  void finish();

 private:
  struct CostOnly {};

  ReshardRoute(const ReshardRoute& other, CostOnly);
  void add_step(StepKind kind, MeshDimSet group, Size bytes);
  void take_stock();
  void take_next_step();
  [[nodiscard]] bool on_course(int dim) const { return (on_course_ >> dim & 1U) != 0; }
  [[nodiscard]] MeshDims wanted(int dim, MeshDimSet available) const;
  [[nodiscard]] MeshDimSet able_to_move(MeshDimSet movers) const;
  [[nodiscard]] bool pads_to_goal(MeshDim dim) const;
  MeshDimSet take_wanted(int dim, MeshDimSet available);
  bool slice();
  bool scatter();
  bool resection();
  bool reduce();
  bool gather();
  void make_terms();

  const ReshardProblem& problem_;
  bool keeps_steps_ = true;
  ReshardCost cost_ = 0;
  // The rest is as it stood after the last step.
  ReshardCost least_left_ = 0;
  /// The largest shard.
  Shape held_;
  /// A bit for each tensor dim whose splits are the first of the goal's.
  std::uint64_t on_course_ = 0;
  MeshDimSet split_;
  /// The mesh dim that each such tensor dim needs next.
  MeshDimSet wanted_next_;
};

}  // namespace shardlens
