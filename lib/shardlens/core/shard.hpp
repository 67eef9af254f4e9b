#pragma once

#include "shardlens/core/dist_attr.hpp"
#include "shardlens/core/dtype.hpp"

namespace shardlens {

/// The indices from `begin` up to, but not including, `end`.
struct Range {
  Size begin = 0;
  Size end = 0;

  [[nodiscard]] Size size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// A box within a tensor: one range per dim.
using Region = SmallVector<Range, 6>;

/// The part of a dim that one device holds. Shards take `ceil(size / n)` elements until they run
/// out, so 5 over 4 devices is 2, 2, 1, 0; several mesh dims cut in turn, major first.
Range shard_range(Size size, const MeshDims& dims, const Mesh& mesh, const Coordinates& device);
Region shard_region(const Shape& shape, const DimsMapping& mapping, const Mesh& mesh,
                    const Coordinates& device);

/// The largest shard. A run-time size stays one.
Shape local_shape(const Shape& shape, const DimsMapping& mapping, const Mesh& mesh);

/// The bytes of the largest shard of a tensor whose sizes are all known.
Size local_bytes(const Shape& shape, DType dtype, const DimsMapping& mapping, const Mesh& mesh);

}  // namespace shardlens
