#pragma once

#include <functional>

#include "shardlens/core/call.hpp"
#include "shardlens/reshard/problem.hpp"

namespace shardlens {

/// Lists the steps that can be taken from a layout.
class ReshardMoves {
 public:
  using Visitor =
      std::function<void(StepKind, MeshDimSet group, Size bytes, const DistAttr& after)>;

  /// Stops listing, for good, after `limit` units of work.
  ReshardMoves(const ReshardProblem& problem, int limit, Visitor visitor);

  /// Visits each step from `layout` that sends less than `ceiling`.
  void visit_from(const DistAttr& layout, Size ceiling);
  void spend(int work) { work_left_ -= work; }
  [[nodiscard]] int work_left() const { return work_left_; }
  [[nodiscard]] bool exhausted() const { return work_left_ <= 0; }

 private:
  [[nodiscard]] Size bytes_of(StepKind kind, MeshDimSet group) const;
  void visit(StepKind kind, MeshDimSet group);
  void slices();
  void gathers();
  void reductions(MeshDimSet candidates, MeshDimSet group);
  void scatters(int dim, MeshDimSet candidates, MeshDimSet group);
  void choose_leavers(int first_host, MeshDimSet group);
  void place_leavers(int first_host, MeshDimSet rest, MeshDimSet group);
  void permutations(int dim, MeshDimSet available);

  const ReshardProblem& problem_;
  Visitor visitor_;
  /// The tensor dims that are worth splitting on the way.
  Axes hosts_;
  int work_left_;
  const DistAttr* before_ = nullptr;
  /// Changed in place to each successor in turn, and back.
  DistAttr at_;
  Size local_bytes_ = 0;
  Size ceiling_ = 0;
};

}  // namespace shardlens
