#include "shardlens/core/dtype.hpp"

#include <array>

#include "shardlens/core/error.hpp"

namespace shardlens {
namespace {

struct DTypeFacts {
  std::string_view name;
  Size bytes;
  std::array<std::string_view, 3> aliases;
};

// In the order of the enum.
constexpr std::array<DTypeFacts, 17> kDTypes{{
    {"bool", 1, {}},
    {"int8", 1, {"i8"}},
    {"uint8", 1, {"u8"}},
    {"int16", 2, {"i16"}},
    {"uint16", 2, {"u16"}},
    {"int32", 4, {"i32"}},
    {"uint32", 4, {"u32"}},
    {"int64", 8, {"i64", "long"}},
    {"uint64", 8, {"u64"}},
    {"float8_e4m3fn", 1, {"float8_e4m3"}},
    {"float8_e5m2", 1, {}},
    {"float16", 2, {"fp16", "f16", "half"}},
    {"bfloat16", 2, {"bf16"}},
    {"float32", 4, {"fp32", "f32", "float"}},
    {"float64", 8, {"fp64", "f64", "double"}},
    {"complex64", 8, {}},
    {"complex128", 16, {}},
}};

}  // namespace

std::string_view name_of(DType dtype) { return kDTypes[static_cast<std::size_t>(dtype)].name; }

Size element_bytes(DType dtype) { return kDTypes[static_cast<std::size_t>(dtype)].bytes; }

DType parse_dtype(std::string_view name) {
  const std::string_view bare = name.substr(name.rfind('.') + 1);
  const auto matches = [&](std::string_view known) {
    return !known.empty() && equal_ignoring_case(bare, known);
  };
  for (std::size_t i = 0; i < kDTypes.size(); ++i) {
    const DTypeFacts& facts = kDTypes[i];
    if (matches(facts.name) || std::any_of(facts.aliases.begin(), facts.aliases.end(), matches)) {
      return static_cast<DType>(i);
    }
  }
  std::vector<std::string_view> names;
  names.reserve(kDTypes.size());
  for (const DTypeFacts& facts : kDTypes) names.push_back(facts.name);
  refuse(ErrorCode::kInvalidRequest, {}, in_quotes(name), " is not a dtype.",
         did_you_mean(bare, names), " The dtypes are ", join(names), '.');
}

}  // namespace shardlens
