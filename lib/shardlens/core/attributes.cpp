#include "shardlens/core/attributes.hpp"

#include <charconv>
#include <cmath>

#include "shardlens/core/text.hpp"

namespace shardlens {
namespace {

std::optional<std::int64_t> whole_number(double value) {
  // Past 2^53 a double no longer says which integer was meant.
  if (std::trunc(value) != value || std::abs(value) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

std::optional<Integers> as_integer_list(const AttributeValue& value) {
  if (const auto* integers = std::get_if<Integers>(&value)) return *integers;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return Integers{*integer};
  Numbers numbers;
  if (const auto* list = std::get_if<Numbers>(&value)) {
    numbers = *list;
  } else if (const auto* number = std::get_if<double>(&value)) {
    numbers = {*number};
  } else {
    return std::nullopt;
  }
  Integers integers;
  for (const double number : numbers) {
    const auto integer = whole_number(number);
    if (!integer) return std::nullopt;
    integers.push_back(*integer);
  }
  return integers;
}

template <typename Number>
std::optional<Number> read_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<Numbers> as_number_list(const AttributeValue& value) {
  if (const auto* numbers = std::get_if<Numbers>(&value)) return *numbers;
  if (const auto* number = std::get_if<double>(&value)) return Numbers{*number};
  if (const auto* text = std::get_if<std::string>(&value)) {
    // JSON has no other way to write the infinity norm.
    const auto number = read_number<double>(*text);
    return number && std::isinf(*number) ? std::optional(Numbers{*number}) : std::nullopt;
  }
  const auto integers = as_integer_list(value);
  if (!integers) return std::nullopt;
  Numbers numbers;
  for (const std::int64_t integer : *integers) numbers.push_back(static_cast<double>(integer));
  return numbers;
}

template <typename List>
bool store(AttributeValue& value, const std::optional<List>& list, bool as_scalar) {
  if (!list || (as_scalar && list->size() != 1)) return false;
  value = as_scalar ? AttributeValue(list->front()) : AttributeValue(*list);
  return true;
}

template <typename List>
std::optional<List> read_list(const std::vector<std::string_view>& items) {
  List list;
  for (const std::string_view item : items) {
    const auto number = read_number<typename List::value_type>(item);
    if (!number) return std::nullopt;
    list.push_back(*number);
  }
  return list;
}

}  // namespace

std::string_view describe_type(AttributeType type) {
  switch (type) {
    case AttributeType::kBool: return "true or false";
    case AttributeType::kInteger: return "an integer";
    case AttributeType::kNumber: return "a number";
    case AttributeType::kText: return "text";
    case AttributeType::kIntegers: return "a list of integers";
    case AttributeType::kNumbers: return "a list of numbers";
    case AttributeType::kAny: return "any value";
  }
  return {};
}

bool convert_attribute(AttributeValue& value, AttributeType type) {
  // The enum lists the types in the variant's order.
  if (type == AttributeType::kAny || value.index() == static_cast<std::size_t>(type)) return true;
  switch (type) {
    case AttributeType::kBool: {
      const auto* integer = std::get_if<std::int64_t>(&value);
      if (integer == nullptr || (*integer != 0 && *integer != 1)) return false;
      value = *integer == 1;
      return true;
    }
    case AttributeType::kInteger: return store(value, as_integer_list(value), true);
    case AttributeType::kIntegers: return store(value, as_integer_list(value), false);
    case AttributeType::kNumber: return store(value, as_number_list(value), true);
    case AttributeType::kNumbers: return store(value, as_number_list(value), false);
    default: return false;
  }
}

AttributeValue parse_attribute_value(std::string_view text) {
  text = trim(text);
  if (equal_ignoring_case(text, "true")) return true;
  if (equal_ignoring_case(text, "false")) return false;
  if (const auto integer = read_number<std::int64_t>(text)) return *integer;
  if (const auto number = read_number<double>(text)) return *number;
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  if (bracketed || text.find(',') != std::string_view::npos) {
    const auto items =
        split_outside_brackets(bracketed ? text.substr(1, text.size() - 2) : text, ',');
    if (const auto integers = read_list<Integers>(items)) return *integers;
    if (const auto numbers = read_list<Numbers>(items)) return *numbers;
  }
  return std::string(text);
}

std::string describe_value(const AttributeValue& value) {
  return std::visit(
      []<typename T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, bool>) {
          return held ? "true" : "false";
        } else if constexpr (std::is_same_v<T, std::string>) {
          return in_quotes(held);
        } else {
          return cat(held);
        }
      },
      value);
}

}  // namespace shardlens
