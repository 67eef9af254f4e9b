#pragma once

#include <optional>
#include <vector>

#include "shardlens/model/model.hpp"

namespace shardlens {

namespace limits {
/// The largest integer tensor, and the largest floating one, whose elements an importer follows.
inline constexpr Size kFoldedIntegers = 4096;
inline constexpr Size kFoldedFloats = 64;
}  // namespace limits

/// A small tensor's elements, row-major. NaN stands for one that is not known.
using Elements = std::vector<double>;

/// A tensor of a model that is being imported, or a list of them.
struct ImportedValue : ModelTensor {
  std::optional<Elements> elements;
  /// It follows from a size that depends on values, and that was counted at its largest.
  bool estimated = false;
  /// A constant only at first, as a loop's value is: operators that read it are kept.
  bool varies = false;
  /// Becomes `laid_out_like`.
  ImportedValue* like = nullptr;
  /// The source line that made it, in text that the importer keeps.
  std::string_view source;
  /// What it is a plain slice of.
  struct Cut {
    ImportedValue* whole = nullptr;
    int dim = 0;
    Size start = 0;
  };
  std::optional<Cut> cut_from;
  /// The builder's own: whether the finished model needs it, and under which id.
  bool is_needed = false;
  TensorId id = kNoTensor;
  /// Set for a list, whose other fields mean nothing.
  std::optional<std::vector<ImportedValue*>> items;

  [[nodiscard]] int rank() const { return shape.size(); }
  /// Counts a negative `axis` from the end, and refuses one that is out of range.
  [[nodiscard]] int dim(Size axis) const;
  [[nodiscard]] Size size(Size axis) const { return shape[dim(axis)]; }
  /// Its elements, or those of its items. Throws kUnsupported unless all are known.
  [[nodiscard]] Numbers numbers() const;
  [[nodiscard]] Integers integers() const;
  /// Likewise, for a value that must hold exactly one.
  [[nodiscard]] double number() const;
  [[nodiscard]] Size integer() const;
  [[nodiscard]] bool is_known() const;
};

/// Owned by a ModelBuilder. Null is an optional tensor that is absent.
using Value = ImportedValue*;
using Values = std::vector<Value>;

bool any_estimated(const Values& values);
bool is_small_enough_to_fold(const Shape& shape, DType dtype);

/// Exporters write "to the end" as the largest integer, which a double rounds up past it.
Size saturated_integer(double number);

/// The file breaks its own format's rules.
template <typename... Parts>
[[noreturn]] void refuse_model(const Parts&... parts) {
  refuse(ErrorCode::kInvalidModel, {}, parts...);
}

/// The file may be right, but this use of an operator has no rule: it is to run replicated.
template <typename... Parts>
[[noreturn]] void lack_rule(const Parts&... parts) {
  refuse(ErrorCode::kUnsupported, {}, parts...);
}

}  // namespace shardlens
