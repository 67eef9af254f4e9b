#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "shardlens/core/small_vector.hpp"
#include "shardlens/cost/cost.hpp"

namespace shardlens {

/// Chooses a value for each of many variables so that a sum of costs, each on one or two of them,
/// is least. Variables are eliminated one by one, which is exact and takes linear time where the
/// graph of costs is thin, as a model's is. Where it is too dense, a few variables keep the value
/// that they have, so the result is never worse than that.
class MinSum {
 public:
  using Variable = int;
  using Costs = std::vector<Cost>;

  /// A variable with one cost for each of its values. It now has value 0, which also wins ties.
  Variable add_variable(Costs costs);
  void add_costs(Variable variable, std::span<const Cost> costs);
  /// `costs` has a row for each value of `row`. The two variables differ.
  void add_costs(Variable row, Variable column, Costs costs);

  /// The value of each variable. `held` has the variables that earlier solutions of a problem like
  /// this one had to hold. Others are held in their place where possible, and added to it.
  std::vector<int> solve(std::set<Variable>& held) &&;

 private:
  using Scope = SmallVector<Variable, 6>;

  struct Axis {
    Variable variable = 0;
    int stride = 0;
  };
  struct Table {
    SmallVector<Axis, 3> axes;
    /// Empty once it has been merged into another.
    Costs costs;

    /// 0 for a variable that it does not depend on.
    [[nodiscard]] int stride_of(Variable variable) const;
  };
  struct Node {
    Costs costs;
    SmallVector<int, 6> tables;
    bool decided = false;
  };
  /// The best value of an eliminated variable, for each combination of its neighbours' values.
  struct Decision {
    Variable variable = 0;
    Scope scope;
    std::size_t first_choice = 0;
  };

  [[nodiscard]] int size_of(Variable variable) const { return length(nodes_[variable].costs); }
  void add_table(const Scope& scope, Costs costs);
  bool find_neighbours(Variable variable, int most, Scope& scope);
  void find_offsets(const Table& table, const Scope& scope, std::span<int> offsets) const;
  void eliminate(Variable variable, const Scope& scope);
  void eliminate_thin(int most_neighbours, std::vector<Variable> queue);
  void hold(Variable variable, const std::set<Variable>& spared, std::set<Variable>& held);

  std::vector<Node> nodes_;
  std::vector<Table> tables_;
  std::vector<Decision> decisions_;
  std::vector<int> choices_;
  std::vector<bool> queued_;
  /// Scratch space of `eliminate`.
  std::vector<int> offsets_;
};

}  // namespace shardlens
