#include "shardlens/planner/min_sum.hpp"

#include <limits>
#include <numeric>

namespace shardlens {
namespace {

/// What one elimination may cost.
constexpr int kMostNeighbours = 5;
constexpr std::int64_t kMostCombinations = 32768;

}  // namespace

MinSum::Variable MinSum::add_variable(Costs costs) {
  nodes_.emplace_back().costs = std::move(costs);
  return length(nodes_) - 1;
}

void MinSum::add_costs(Variable variable, std::span<const Cost> costs) {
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

int MinSum::Table::stride_of(Variable variable) const {
  for (const Axis& axis : axes) {
    if (axis.variable == variable) return axis.stride;
  }
  return 0;
}

/// Where a table keeps each combination of the values of `scope`, the last varying fastest.
void MinSum::find_offsets(const Table& table, const Scope& scope, std::span<int> offsets) const {
  offsets[0] = 0;
  int done = 1;
  for (int i = scope.size() - 1; i >= 0; --i) {
    const int stride = table.stride_of(scope[i]);
    const int values = size_of(scope[i]);
    for (int value = 1; value < values; ++value) {
      for (int at = 0; at < done; ++at) offsets[value * done + at] = offsets[at] + value * stride;
    }
    done *= values;
  }
}

void MinSum::eliminate(Variable variable, const Scope& scope) {
  Node& node = nodes_[variable];
  std::size_t combinations = 1;
  for (const Variable other : scope) combinations *= nodes_[other].costs.size();

  // Where each table keeps each combination of the neighbours' values, for this variable's first.
  const auto count = static_cast<std::size_t>(node.tables.size());
  offsets_.resize(count * combinations);
  for (std::size_t i = 0; i < count; ++i) {
    find_offsets(tables_[node.tables[static_cast<int>(i)]], scope,
                 std::span(offsets_).subspan(i * combinations, combinations));
  }

  decisions_.push_back({variable, scope, choices_.size()});
  choices_.resize(choices_.size() + combinations);
  int* const choices = choices_.data() + decisions_.back().first_choice;
  Costs least(combinations, Cost{.broken = std::numeric_limits<double>::infinity()});
  SmallVector<const Cost*, 6> rows(node.tables.size());
  for (int value = 0; value < size_of(variable); ++value) {
    for (int i = 0; i < rows.size(); ++i) {
      const Table& table = tables_[node.tables[i]];
      rows[i] = table.costs.data() + std::ptrdiff_t{value} * table.stride_of(variable);
    }
    const auto try_value = [&](auto row_count) {
      const Cost own = node.costs[value];
      const int* offsets = offsets_.data();
      for (std::size_t column = 0; column < combinations; ++column) {
        Cost sum = own;
        for (std::size_t i = 0; i < row_count; ++i) {
          sum += rows.data()[i][offsets[i * combinations + column]];
        }
        if (!(sum < least[column])) continue;
        least[column] = sum;
        choices[column] = value;
      }
    };
    // The usual counts get a loop of their own, which the compiler unrolls.
    switch (count) {
      case 2: try_value(std::integral_constant<std::size_t, 2>()); break;
      case 3: try_value(std::integral_constant<std::size_t, 3>()); break;
      default: try_value(count);
    }
  }
  for (const int id : node.tables) tables_[id].costs = Costs();
  // Only differences matter, and small numbers keep the smallest of them exact.
  const Cost floor = *std::min_element(least.begin(), least.end());
  for (Cost& cost : least) cost = cost - floor;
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
void MinSum::hold(Variable variable, const std::set<Variable>& spared, std::set<Variable>& held) {
  Scope scope;
  while (!find_neighbours(variable, kMostNeighbours, scope)) {
    scope.push_back(variable);
    const Variable busiest = *std::max_element(scope.begin(), scope.end(), [&](int a, int b) {
      return std::pair(!spared.contains(a), nodes_[a].tables.size()) <
             std::pair(!spared.contains(b), nodes_[b].tables.size());
    });
    nodes_[busiest].decided = true;
    held.insert(busiest);
    if (busiest == variable) return;
  }
  eliminate(variable, scope);
}

std::vector<int> MinSum::solve(std::set<Variable>& held) && {
  std::vector<Variable> all(nodes_.size());
  std::iota(all.begin(), all.end(), 0);
  queued_.assign(nodes_.size(), false);
  decisions_.reserve(nodes_.size());
  for (int most = 1; most <= kMostNeighbours; ++most) eliminate_thin(most, all);
  const std::set<Variable> spared = held;
  for (const Variable variable : all) {
    if (!nodes_[variable].decided) hold(variable, spared, held);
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
