#include "shardlens/render/holders.hpp"

#include "support/catch.hpp"
#include "support/scenes.hpp"

namespace shardlens {

TEST_CASE("copies are joined by commas, and terms by their reduction", "[show]") {
  const Mesh mesh(Shape{2, 3});
  const Coordinates device{1, 1};
  CHECK(describe_holders(laid_out({4}, {{1}}).dist, mesh, device) == "1,4");
  CHECK(describe_holders(laid_out({4}, {{1}}, {0}).dist, mesh, device) == "1 + 4");
  DistAttr owing = laid_out({4}, {}, {1}).dist;
  CHECK(describe_holders(owing, mesh, device) == "0,3 + 1,4 + 2,5");
  owing.partial.set(MeshDim(1), Reduction::kMax);
  CHECK(describe_holders(owing, mesh, device) == "max(0,3 | 1,4 | 2,5)");
  owing.partial.set(MeshDim(0), Reduction::kSum);
  CHECK(describe_holders(owing, mesh, device) == "reduce(0 | 1 | … | 5)");
}

TEST_CASE("devices are written as a range only if none between is skipped", "[show]") {
  const MeshDims first{MeshDim(0)};
  CHECK(describe_copies(first, Mesh(Shape{8}), {3}) == "0-7");
  CHECK(describe_copies(first, Mesh(Shape{8, 2}), {3, 1}) == "1,3,…,15");
  CHECK(describe_copies(first, Mesh(Shape{4}, {}, {4, 5, 6, 7}), {0}) == "4-7");
  CHECK(describe_copies(first, Mesh(Shape{4}, {}, {4, 9, 1, 7}), {0}) == "4,9,1,7");
}

TEST_CASE("a device's share says whether it is a copy, a term or nothing", "[show]") {
  const Mesh mesh(Shape{4, 2});
  CHECK(describe_share(laid_out({8}, {{0, 1}}), mesh, {1, 0}) == "the only copy");
  CHECK(describe_share(laid_out({8}, {{0}}), mesh, {1, 0}) == "one of 2 copies, on 2,3");
  CHECK(describe_share(laid_out({8}, {{0}}, {1}), mesh, {1, 1}) == "term 2 of 2 in 2 + 3");
  CHECK(describe_share(laid_out({5}, {{0}}), mesh, {3, 0}) == "nothing: the shard is empty");
  const Tensor open = laid_out({kDynamic, 6, 3}, {{0}, {1}});
  CHECK(describe_slice(open, holding_of(open, mesh, {2, 1})) == "x[part 3 of 4, 3:6, :]");
}

}  // namespace shardlens
