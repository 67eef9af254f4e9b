#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shardlens/core/small_vector.hpp"

namespace shardlens {

using Integers = SmallVector<std::int64_t, 6>;
using Numbers = SmallVector<double, 6>;

using AttributeValue = std::variant<bool, std::int64_t, double, std::string, Integers, Numbers>;

struct Attribute {
  std::string name;
  AttributeValue value;
};

using Attributes = std::vector<Attribute>;

enum class AttributeType : std::uint8_t {
  kBool,
  kInteger,
  kNumber,
  kText,
  kIntegers,
  kNumbers,
  kAny,
};

/// For sentences: `a list of integers`.
std::string_view describe_type(AttributeType type);

/// Makes `value` a `type` where no meaning is lost: 4.0 is 4, 2 is [2], [2] is 2, 1 is true.
/// Returns false, and leaves it alone, otherwise.
bool convert_attribute(AttributeValue& value, AttributeType type);

/// Reads a value as people type it: `true`, `-1`, `1e-5`, `1,72,48`, `[]`. The rest is text.
AttributeValue parse_attribute_value(std::string_view text);

/// As in JSON: `true`, `[1, 2]`, `"NCHW"`.
std::string describe_value(const AttributeValue& value);

}  // namespace shardlens
