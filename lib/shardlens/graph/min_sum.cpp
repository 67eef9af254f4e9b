#include "shardlens/graph/min_sum.hpp"

#include <numeric>

namespace shardlens {
namespace {

/// What one elimination may cost.
constexpr int kMostNeighbours = 5;
constexpr std::int64_t kMostCombinations = 4096;

}  // namespace

MinSum::Variable MinSum::add_variable(Costs costs) {
  nodes_.emplace_back().costs = std::move(costs);
  return length(nodes_) - 1;
}

void MinSum::add_costs(Variable variable, std::span<const double> costs) {
  Costs& own = nodes_[variable].costs;
  for (std::size_t value = 0; value < own.size(); ++value) own[value] += costs[value];
}

void MinSum::add_costs(Variable row, Variable column, Costs costs) {
  Scope scope;
  for (const Variable variable : {row, column}) {
    if (size_of(variable) > 1) scope.push_back(variable);
  }
  add_table(scope, std::move(costs));
}

void MinSum::add_table(const Scope& scope, Costs costs) {
  if (scope.empty()) return;
  if (scope.size() == 1) {
    add_costs(scope[0], costs);
    return;
  }
  Table& table = tables_.emplace_back();
  int stride = length(costs);
  for (const Variable variable : scope) {
    stride /= size_of(variable);
    table.axes.push_back({variable, stride});
    nodes_[variable].tables.push_back(length(tables_) - 1);
  }
  table.costs = std::move(costs);
}

/// False if there are more than `most`, or they have too many combinations of values.
bool MinSum::find_neighbours(Variable variable, int most, Scope& scope) {
  auto& tables = nodes_[variable].tables;
  std::int64_t combinations = size_of(variable);
  scope.clear();
  for (int i = tables.size() - 1; i >= 0; --i) {
    const Table& table = tables_[tables[i]];
    if (table.costs.empty()) {
      tables[i] = tables.back();
      tables.pop_back();
      continue;
    }
    for (const Axis& axis : table.axes) {
      const Variable other = axis.variable;
      if (other == variable || nodes_[other].decided || scope.contains(other)) continue;
      scope.push_back(other);
      combinations *= size_of(other);
      if (scope.size() > most || combinations > kMostCombinations) return false;
    }
  }
  return true;
}

void MinSum::eliminate(Variable variable, const Scope& scope) {
  Node& node = nodes_[variable];
  const int values = size_of(variable);
  int combinations = 1;
  for (const Variable other : scope) combinations *= size_of(other);

  // One row for each combination of the neighbours, with a column for each value.
  Costs sums;
  sums.reserve(static_cast<std::size_t>(combinations) * node.costs.size());
  for (int row = 0; row < combinations; ++row) {
    sums.insert(sums.end(), node.costs.begin(), node.costs.end());
  }
  for (const int id : node.tables) {
    const Table& table = tables_[id];
    const auto stride_of = [&](Variable wanted) {
      for (const Axis& axis : table.axes) {
        if (axis.variable == wanted) return axis.stride;
      }
      return 0;
    };
    SmallVector<int, 6> strides;
    for (const Variable other : scope) strides.push_back(stride_of(other));
    SmallVector<int, 6> digits(scope.size());
    const int own_stride = stride_of(variable);
    const double* from = table.costs.data();
    double* to = sums.data();
    for (int row = 0; row < combinations; ++row) {
      for (int value = 0, at = 0; value < values; ++value, at += own_stride) *to++ += from[at];
      for (int i = scope.size() - 1; i >= 0; --i) {
        if (++digits[i] < size_of(scope[i])) {
          from += strides[i];
          break;
        }
        from -= static_cast<std::ptrdiff_t>(strides[i]) * (digits[i] - 1);
        digits[i] = 0;
      }
    }
    tables_[id].costs = Costs();
  }

  decisions_.push_back({variable, scope, choices_.size()});
  Costs least(static_cast<std::size_t>(combinations));
  auto row = sums.begin();
  for (double& cost : least) {
    const auto best = std::min_element(row, row + values);
    cost = *best;
    choices_.push_back(static_cast<int>(best - row));
    row += values;
  }
  // Only differences matter, and small numbers keep the smallest of them exact.
  const double floor = *std::min_element(least.begin(), least.end());
  for (double& cost : least) cost -= floor;
  node.decided = true;
  add_table(scope, std::move(least));
}

void MinSum::eliminate_thin(int most_neighbours, std::vector<Variable> queue) {
  for (const Variable variable : queue) queued_[variable] = true;
  Scope scope;
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Variable variable = queue[next];
    queued_[variable] = false;
    if (nodes_[variable].decided || !find_neighbours(variable, most_neighbours, scope)) continue;
    eliminate(variable, scope);
    for (const Variable other : scope) {
      if (!queued_[other]) queue.push_back(other);
      queued_[other] = true;
    }
  }
}

/// Eliminates a variable whatever it takes: its busiest neighbours keep value 0, which is where
/// their tables begin, so the tables need no change.
void MinSum::hold(Variable variable) {
  Scope scope;
  while (!find_neighbours(variable, kMostNeighbours, scope)) {
    scope.push_back(variable);
    const Variable busiest = *std::max_element(scope.begin(), scope.end(), [&](int a, int b) {
      return nodes_[a].tables.size() < nodes_[b].tables.size();
    });
    nodes_[busiest].decided = true;
    if (busiest == variable) return;
  }
  eliminate(variable, scope);
}

std::vector<int> MinSum::solve() && {
  std::vector<Variable> all(nodes_.size());
  std::iota(all.begin(), all.end(), 0);
  queued_.assign(nodes_.size(), false);
  decisions_.reserve(nodes_.size());
  for (int most = 1; most <= kMostNeighbours; ++most) eliminate_thin(most, all);
  for (const Variable variable : all) {
    if (!nodes_[variable].decided) hold(variable);
  }

  std::vector<int> values(nodes_.size());
  for (auto decision = decisions_.rbegin(); decision != decisions_.rend(); ++decision) {
    int row = 0;
    for (const Variable other : decision->scope) row = row * size_of(other) + values[other];
    values[decision->variable] = choices_[decision->first_choice + static_cast<std::size_t>(row)];
  }
  return values;
}

}  // namespace shardlens
