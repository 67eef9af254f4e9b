#include "shardlens/verify/array.hpp"

#include "shardlens/core/error.hpp"

namespace shardlens {

void Indices::advance() {
  for (int dim = shape_.size() - 1; dim >= 0; --dim) {
    if (++at_[dim] < shape_[dim]) return;
    at_[dim] = 0;
  }
}

Size offset_of(const Index& index, const Shape& shape) {
  bool inside = index.size() == shape.size();
  Size offset = 0;
  const Size* size = shape.begin();
  for (const Size coordinate : index) {
    inside = inside && coordinate >= 0 && coordinate < *size;
    if (!inside) break;
    offset = offset * *size++ + coordinate;
  }
  if (!inside) {
    refuse(ErrorCode::kInvalidShape, {}, "it needs element ", index, " of an array of shape ",
           shape);
  }
  return offset;
}

Shape shape_of(const Region& region) {
  Shape shape;
  for (const Range& range : region) shape.push_back(range.size());
  return shape;
}

Index within(const Region& region, Index index) {
  for (int dim = 0; dim < index.size(); ++dim) index[dim] += region[dim].begin;
  return index;
}

}  // namespace shardlens
