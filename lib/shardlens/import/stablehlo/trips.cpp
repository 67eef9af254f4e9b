#include "shardlens/import/stablehlo/trips.hpp"

#include <cmath>

#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {
namespace {

std::optional<int> hlo_argument_index(const HloRegion& region, HloUse value) {
  value = region.unconstrained(value);
  for (int i = 0; i < length(region.arguments); ++i) {
    if (region.arguments[i].name == value.name) return i;
  }
  return std::nullopt;
}

}  // namespace

bool is_loop_invariant(const HloOp& loop, int index) {
  const HloRegion& body = loop.regions[1];
  return body.ops.back().operands[index].name == body.arguments[index].name;
}

std::optional<HloCounter> counter_of_loop(
    const HloOp& loop, const std::function<std::optional<double>(HloUse)>& known) {
  const auto number_in = [&](const HloRegion& region, HloUse value) -> std::optional<double> {
    if (const auto index = hlo_argument_index(region, value)) {
      return is_loop_invariant(loop, *index) ? known(loop.operands[*index]) : std::nullopt;
    }
    const HloOp* op = region.definition_of(value);
    if (op == nullptr) return known(region.unconstrained(value));
    const std::optional<Lexer> text = op->attributes.find("value");
    return text ? read_hlo_splat(*text, op->types[0].dtype) : std::nullopt;
  };
  const HloRegion& condition = loop.regions[0];
  const HloRegion& body = loop.regions[1];
  const HloOp* test = condition.definition_of(condition.ops.back().operands[0]);
  if (test == nullptr || test->kind() != "compare" || test->operands.size() != 2)
    return std::nullopt;
  const std::optional<int> index = hlo_argument_index(condition, test->operands[0]);
  const HloOp* next = index ? body.definition_of(body.ops.back().operands[*index]) : nullptr;
  if (next == nullptr || (next->kind() != "add" && next->kind() != "subtract") ||
      next->operands.size() != 2 || hlo_argument_index(body, next->operands[0]) != index) {
    return std::nullopt;
  }
  const std::optional<double> amount = number_in(body, next->operands[1]);
  if (!amount) return std::nullopt;
  const double step = next->kind() == "add" ? *amount : -*amount;
  const std::optional<double> start = known(loop.operands[*index]);
  const std::optional<double> end = number_in(condition, test->operands[1]);
  const std::string direction = hlo_direction_of(*test);
  const bool approaches =
      step > 0 ? direction.starts_with('L') : step < 0 && direction.starts_with('G');
  if (!start || !end || !approaches) return HloCounter{*index};
  const double steps = (*end - *start) / step;
  const double trips = direction.ends_with('E') ? std::floor(steps) + 1 : std::ceil(steps);
  return HloCounter{*index, std::max<Size>(saturated_integer(trips), 0)};
}

}  // namespace shardlens
