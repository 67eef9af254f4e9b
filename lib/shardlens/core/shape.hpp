#pragma once

#include <cstdint>
#include <string_view>

#include "shardlens/core/small_vector.hpp"

namespace shardlens {

/// A count of elements, devices or bytes.
using Size = std::int64_t;

/// A size that is known only at run time.
inline constexpr Size kDynamic = -1;

using Shape = SmallVector<Size, 6>;

[[noreturn]] void refuse_overflow(Size a, char operation, Size b);

inline Size checked_add(Size a, Size b) {
  Size sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) refuse_overflow(a, '+', b);
  return sum;
}

inline Size checked_mul(Size a, Size b) {
  Size product = 0;
  if (__builtin_mul_overflow(a, b, &product)) refuse_overflow(a, '*', b);
  return product;
}

/// For `a >= 0` and `b > 0`.
inline Size ceil_div(Size a, Size b) { return a / b + (a % b == 0 ? 0 : 1); }

/// A sum of sizes, which is a run-time size if either is.
inline Size add_sizes(Size a, Size b) {
  return a == kDynamic || b == kDynamic ? kDynamic : checked_add(a, b);
}

/// A product of sizes, which is a run-time size if one is and the other is not 0.
inline Size multiply_sizes(Size a, Size b) {
  if (a == 0 || b == 0) return 0;
  return a == kDynamic || b == kDynamic ? kDynamic : checked_mul(a, b);
}

/// Whether two sizes can be the same at run time.
inline bool sizes_agree(Size a, Size b) { return a == b || a == kDynamic || b == kDynamic; }
bool shapes_agree(const Shape& a, const Shape& b);

bool is_static(const Shape& shape);

/// The number of elements, or kDynamic.
Size element_count(const Shape& shape);

/// False for a rank past the limit, a size below -1, and more elements than 64 bits can count.
bool is_legal(const Shape& shape);

/// Refuses what is not legal, and says why. The error's path is relative to the shape.
void validate_shape(const Shape& shape, std::string_view tensor_name);

}  // namespace shardlens
