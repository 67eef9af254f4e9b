#include "shardlens/core/holding.hpp"

#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("piece sizes and the last filled piece agree with cutting every shard", "[show]") {
  const Mesh mesh(Shape{3, 4, 2});
  const MeshDims dims = GENERATE(MeshDims{}, MeshDims{MeshDim(1)}, MeshDims{MeshDim(1), MeshDim(0)},
                                 MeshDims{MeshDim(2), MeshDim(0), MeshDim(1)});
  for (Size size = 0; size <= 50; ++size) {
    std::map<Size, Size, std::greater<>> counted_sizes;
    Size last_filled = 0;
    for (Size index = 0; index < mesh.shard_count(dims); ++index) {
      const Coordinates device = moved_along(dims, index, mesh, mesh.coordinates(0));
      REQUIRE(position_along(dims, mesh, device) == index);
      const Range range = shard_range(size, dims, mesh, device);
      ++counted_sizes[range.size()];
      if (range.size() > 0) last_filled = index;
    }
    CAPTURE(size);
    CHECK(piece_sizes(size, dims, mesh) == counted_sizes);
    if (size > 0) CHECK(last_filled_piece(size, dims, mesh) == last_filled);
  }
}

TEST_CASE("a device holds a piece of each dim and one term", "[show]") {
  const Mesh mesh(Shape{2, 4, 3, 5});
  Tensor tensor(Shape{kDynamic, 5, 7});
  tensor.dist.dims_mapping = {{MeshDim(0)}, {MeshDim(1)}, {}};
  tensor.dist.partial.set(MeshDim(2), Reduction::kSum);

  const Holding holding = holding_of(tensor, mesh, {1, 2, 1, 4});
  CHECK(holding.pieces[0].index == 1);
  CHECK_FALSE(holding.pieces[0].range);
  CHECK(holding.pieces[1].range == Range{4, 5});
  CHECK(holding.shape() == Shape{kDynamic, 1, 7});
  CHECK(holding.term == 1);
  CHECK_FALSE(holding.empty());
  CHECK(holding_of(tensor, mesh, {0, 3, 0, 0}).empty());
  CHECK(mesh_roles(tensor.dist, mesh).copies == MeshDims{MeshDim(3)});
}

TEST_CASE("a device is found by its process id", "[show]") {
  const Mesh renumbered(Shape{2, 2}, {}, {7, 5, 3, 1});
  CHECK(device_with_id(3, renumbered) == Coordinates{1, 0});
  CHECK_THROWS_WITH(device_with_id(0, renumbered), has_text("such as 7"));
  CHECK(device_with_id(3, Mesh(Shape{2, 2})) == Coordinates{1, 1});
  CHECK_THROWS_WITH(device_with_id(4, Mesh(Shape{2, 2})), has_text("from 0 to 3"));
  CHECK_THROWS_WITH(device_with_id(-1, Mesh(Shape{2, 2})), has_text("no device -1"));
}

}  // namespace shardlens
