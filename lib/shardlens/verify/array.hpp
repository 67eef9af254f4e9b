#pragma once

#include <optional>
#include <vector>

#include "shardlens/core/shard.hpp"
#include "shardlens/verify/work.hpp"

namespace shardlens {

/// The position of one element: a coordinate per dim.
using Index = Shape;

/// Every index of a shape in row-major order: `for (const Index& at : Indices(shape))`.
class Indices {
 public:
  struct Iterator {
    Indices* indices;
    Size left;
    const Index& operator*() const { return indices->at_; }
    void operator++() {
      --left;
      indices->advance();
    }
    bool operator==(const Iterator& other) const { return left == other.left; }
  };

  explicit Indices(Shape shape)
      : shape_(std::move(shape)), at_(shape_.size(), 0), count_(WorkLimit::charge(shape_)) {}
  Iterator begin() { return {this, count_}; }
  Iterator end() { return {this, 0}; }

 private:
  void advance();

  Shape shape_;
  Index at_;
  Size count_;
};

/// The row-major position of an index. Throws an Error if it lies outside the shape.
Size offset_of(const Index& index, const Shape& shape);

Shape shape_of(const Region& region);
/// An index within `region` as an index of the tensor that holds the region.
Index within(const Region& region, Index index);

/// A dense row-major array.
template <typename T>
struct Dense {
  Shape shape;
  std::vector<T> values;

  /// A scalar zero.
  Dense() : values(1) {}
  explicit Dense(Shape sizes, const T& fill = T())
      : shape(std::move(sizes)), values(static_cast<std::size_t>(WorkLimit::charge(shape)), fill) {}

  [[nodiscard]] int rank() const { return shape.size(); }
  [[nodiscard]] Size count() const { return static_cast<Size>(values.size()); }
  T& operator[](const Index& index) { return values[offset_of(index, shape)]; }
  const T& operator[](const Index& index) const { return values[offset_of(index, shape)]; }

  /// A copy of one box.
  [[nodiscard]] Dense part(const Region& region) const {
    Dense result(shape_of(region));
    auto next = result.values.begin();
    for (const Index& at : Indices(result.shape)) *next++ = (*this)[within(region, at)];
    return result;
  }
  /// Overwrites one box with `source`, which has the box's shape.
  void set_part(const Region& region, const Dense& source) {
    for (const Index& at : Indices(shape_of(region))) (*this)[within(region, at)] = source[at];
  }
};

/// Values of every dtype are doubles here: integers are whole, and booleans are 0 or 1.
using Array = Dense<double>;

/// An operator's inputs or outputs in order, with nothing where one is absent.
using Arrays = std::vector<std::optional<Array>>;

}  // namespace shardlens
