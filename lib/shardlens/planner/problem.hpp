#pragma once

#include "shardlens/planner/decisions.hpp"
#include "shardlens/planner/folding.hpp"

namespace shardlens {

/// One way to run a unit.
struct Choice {
  /// For each of its operators.
  SmallVector<Candidate*, 3> ways;
  /// The mesh dims along which its gradient lets a partial sum through.
  MeshDimSet passing;
};

struct Solution {
  /// By unit.
  std::vector<Choice> choices;
  /// By link. It says something only for a source that is not laid out like another tensor.
  std::vector<LayoutId> sources;
};

/// What the search minimises: the choices that there are, and what a whole solution costs.
class Problem {
 public:
  Problem(Workbench& workbench, const Intent& asked, const Promises& promises, Prices& priced);

  /// What propagation found.
  [[nodiscard]] Solution first_solution() const;
  /// The choices that differ from `choice` at most in what `mesh_dims` do, allowed or not.
  [[nodiscard]] std::vector<Choice> choices_near(int unit, const Choice& choice,
                                                 MeshDimSet mesh_dims) const;
  /// Adds those that run the leader this way, unless they are there.
  void add_choices(int unit, Candidate& leader, MeshDimSet passing, MeshDimSet mesh_dims,
                   std::vector<Choice>& choices) const;

  /// On how many mesh dims a choice does what the roles do not allow.
  [[nodiscard]] int faults(int unit, const Choice& choice) const;
  /// From now on, the operators that a `sequence` mesh dim leaves idle must share out their work.
  /// False if there are none.
  bool require_sequence_where_idle(const Solution& solution);

  /// Whether every operator does with `mesh_dim` what propagation found, every product is split
  /// over it, and nothing is sent along it.
  [[nodiscard]] bool splits_freely(const Solution& solution, MeshDim mesh_dim) const;

  [[nodiscard]] Cost unit_cost(int unit, const Choice& choice) const;
  [[nodiscard]] Cost link_cost(int link, const Solution& solution) const;
  [[nodiscard]] Cost total_cost(const Solution& solution) const;
  [[nodiscard]] int total_faults(const Solution& solution) const;

  [[nodiscard]] static LayoutId layout_at(const Choice& choice, const UnitPort& port) {
    return choice.ways[port.member]->layout(port.slot);
  }
  [[nodiscard]] LayoutId home_of(int link, const Solution& solution) const;
  [[nodiscard]] Decisions decisions(const Solution& solution) const;

  Workbench& bench;
  const Intent& intent;
  Prices& prices;
  const FoldedModel folded;
  /// The mesh dims of several devices that are in use.
  MeshDimSet searched_dims;

 private:
  /// A set of reductions, a bit for each.
  using Reductions = std::uint8_t;

  void find_possible_partials();
  [[nodiscard]] bool may_receive(OpId op, const Way& way) const;
  [[nodiscard]] Choice choice_of(int unit, Candidate& leader, MeshDimSet passing) const;
  [[nodiscard]] int departures(int unit, const Choice& choice, MeshDim mesh_dim) const;

  const Dataflow& flow_;
  const Promises& promises_;
  /// By tensor: what it could ever owe. A way that passes anything else is not worth trying.
  std::vector<Reductions> may_owe_;
  /// By unit.
  std::vector<MeshDimSet> must_split_;
};

}  // namespace shardlens
