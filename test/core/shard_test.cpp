#include "shardlens/core/shard.hpp"

#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("shards take the rounded-up share until the elements run out", "[core]") {
  const Mesh mesh(Shape{4});
  const MeshDims dims{MeshDim(0)};
  CHECK(shard_range(5, dims, mesh, {0}) == Range{0, 2});
  CHECK(shard_range(5, dims, mesh, {2}) == Range{4, 5});
  CHECK(shard_range(5, dims, mesh, {3}) == Range{5, 5});
}

TEST_CASE("several mesh dims cut a dim in turn, major first", "[core]") {
  const Mesh mesh(Shape{2, 2});
  CHECK(shard_range(6, {MeshDim(0), MeshDim(1)}, mesh, {0, 1}) == Range{2, 3});
  CHECK(shard_range(6, {MeshDim(1), MeshDim(0)}, mesh, {0, 1}) == Range{3, 5});
}

TEST_CASE("the local shape is the largest shard, and keeps run-time sizes", "[core]") {
  const Mesh mesh(Shape{2, 3});
  const DimsMapping mapping{{MeshDim(0)}, {MeshDim(1)}, {}};
  CHECK(local_shape({kDynamic, 7, 0}, mapping, mesh) == Shape{kDynamic, 3, 0});
  CHECK(local_bytes({4, 7, 2}, DType::kBfloat16, mapping, mesh) == 24);
  CHECK_THROWS_WITH(local_bytes({kDynamic, 7, 2}, DType::kBool, mapping, mesh),
                    has_text("run-time size"));
}

}  // namespace shardlens
