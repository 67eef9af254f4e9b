#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "shardlens/import/value.hpp"
#include "shardlens/notation/lexer.hpp"

// A StableHLO program as it is written. Names are views of the text, and an attribute is the place
// of its value, which is read only if somebody asks for it.

namespace shardlens {

namespace limits {
inline constexpr int kHloOperators = 1 << 20;
}  // namespace limits

/// A tensor's type. A token stands as a scalar, and a tuple has `items`.
struct HloType {
  Shape shape;
  DType dtype = DType::kBool;
  int packed = 1;
  std::optional<std::vector<HloType>> items;
};

/// Those of an operator, with the fields of nested ones such as `dimension_numbers` among them.
struct HloAttributes : std::vector<std::pair<std::string_view, Lexer>> {
  /// `names` are separated by spaces, as the short and the generic form often differ.
  [[nodiscard]] std::optional<Lexer> find(std::string_view names) const;
  /// Every number of a list, an array or a dense tensor, flattened. Empty if it is absent.
  [[nodiscard]] Integers integers(std::string_view names) const;
  [[nodiscard]] Size integer(std::string_view names, Size otherwise) const;
  [[nodiscard]] std::string text(std::string_view names) const;
};

/// An argument of a region, or a function's result.
struct HloArgument {
  std::string_view name;
  HloType type;
  HloAttributes attributes;
  std::optional<Lexer> location;
};

/// `%3#1`
struct HloUse {
  std::string_view name;
  int index = 0;

  bool operator==(const HloUse&) const = default;
};

struct HloUseHash {
  std::size_t operator()(const HloUse& use) const {
    return std::hash<std::string_view>()(use.name) + static_cast<std::size_t>(use.index);
  }
};

using HloUses = SmallVector<HloUse, 2>;

struct HloOp;

struct HloRegion {
  std::vector<HloArgument> arguments;
  /// The last is its `return`.
  std::vector<HloOp> ops;

  // These look through constraints, which JAX puts on every value of a partly manual `shard_map`.
  [[nodiscard]] HloUse unconstrained(HloUse value) const;
  [[nodiscard]] const HloOp& first_operator() const;
  [[nodiscard]] const HloOp* definition_of(HloUse value) const;
};

struct HloOp {
  Lexer place;
  /// `stablehlo.add`
  std::string_view name;
  HloUses results;
  std::vector<HloType> types;
  HloUses operands;
  /// The short form's unnamed parts are `symbol`, `value`, `sharding` and `ranges`.
  HloAttributes attributes;
  /// Bare words, such as a comparison's `LT`, or the operator that a reduction `applies`.
  std::vector<std::string_view> words;
  std::vector<HloRegion> regions;
  /// The brackets after its `loc`, or nothing.
  std::string_view location;

  /// `add`. MHLO and CHLO spell most of their operators as StableHLO does.
  [[nodiscard]] std::string_view kind() const;
};

struct HloFunction {
  HloRegion body;
  std::vector<HloArgument> results;
};

struct HloModule {
  HloAttributes attributes;
  std::map<std::string, HloFunction, std::less<>> functions;
  /// In the order of the text.
  std::vector<std::pair<std::string, Lexer>> meshes;
  /// What follows each `#name =`.
  std::unordered_map<std::string_view, Lexer> aliases;
};

/// Reads both the short and the generic form. Throws a LocatedError.
HloModule parse_hlo_module(const SourceText& source);

HloType read_hlo_type(Lexer& text, int depth = 0);

/// The entries of `{a = 1, b}` or `<a = 1>`, from after the opening bracket.
void read_hlo_attributes(Lexer& text, char close, HloAttributes& attributes, int depth = 0);

/// The number in `dense<2.5>`. Nothing for a list, or for a float that is given by its bits.
std::optional<double> read_hlo_splat(Lexer text, DType dtype);

/// Refuses a `depth` past the limit on nesting.
void check_hlo_depth(const Lexer& text, int depth);

}  // namespace shardlens
