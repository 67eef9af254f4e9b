#include "shardlens/core/shape.hpp"

#include "shardlens/core/error.hpp"
#include "shardlens/core/limits.hpp"

namespace shardlens {

[[gnu::cold, gnu::noinline]] void refuse_overflow(Size a, char operation, Size b) {
  refuse(ErrorCode::kLimitExceeded, {}, a, ' ', operation, ' ', b,
         " does not fit in 64 bits. Use smaller sizes.");
}

bool shapes_agree(const Shape& a, const Shape& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), sizes_agree);
}

bool is_static(const Shape& shape) { return !shape.contains(kDynamic); }

Size element_count(const Shape& shape) {
  Size count = 1;
  for (const Size size : shape) count = multiply_sizes(count, size);
  return count;
}

bool is_legal(const Shape& shape) {
  Size product = 1;
  for (const Size size : shape) {
    if (size < kDynamic || (size > 1 && __builtin_mul_overflow(product, size, &product)))
      return false;
  }
  return shape.size() <= limits::kTensorRank;
}

[[gnu::noinline]] void validate_shape(const Shape& shape, std::string_view tensor_name) {
  if (shape.size() > limits::kTensorRank) {
    refuse(ErrorCode::kLimitExceeded, {}, tensor_name, " has rank ", shape.size(),
           "; the limit is ", limits::kTensorRank, '.');
  }
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] >= kDynamic) continue;
    refuse(ErrorCode::kInvalidShape, {dim}, tensor_name, " dim ", dim, " has size ", shape[dim],
           ". A size is 0 or more, or -1 if it is known only at run time.");
  }
  if (!is_legal(shape)) {
    refuse(ErrorCode::kLimitExceeded, {}, "The sizes of ", tensor_name, ", ", shape,
           ", multiply to more than 64 bits can hold. Use smaller sizes.");
  }
}

}  // namespace shardlens
