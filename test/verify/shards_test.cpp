#include "shardlens/verify/shards.hpp"

#include "support/catch.hpp"
#include "verify/calls.hpp"

namespace shardlens::testing {

TEST_CASE("cutting gives each device its box, short or empty at the end", "[verify]") {
  Random random(0);
  const Shards shards =
      cut(array_of({5}, {1, 2, 3, 4, 5}), terse_layout("0"), Mesh(Shape{4}), random);
  CHECK(shards[1].values == std::vector<double>{3, 4});
  CHECK(shards[2].values == std::vector<double>{5});
  CHECK(shards[3].shape == Shape{0});
}

TEST_CASE("the terms of a partial reduce to its value, and only by its reduction", "[verify]") {
  const Mesh mesh(Shape{2, 3});
  const Array whole = array_of({4}, {0.5, -1.25, 3.5, 0.75});
  const std::vector<std::string> owed{"sum0 sum1", "avg0 sum1",   "max0 max1",
                                      "min0 min1", "prod0 prod1", "sum0 max1",
                                      "max0 sum1", "avg0 prod1",  "min0 max1"};
  for (const std::string& made : owed) {
    Random random(1);
    const Shards shards = cut(whole, terse_layout("- " + made), mesh, random);
    for (const std::string& read : owed) {
      INFO(made << " read as " << read);
      const auto example = compare_shards("x", whole, shards, terse_layout("- " + read), mesh);
      CHECK(example.has_value() == (made != read));
    }
  }
}

TEST_CASE("mixed reductions are done lowest mesh dim first", "[verify]") {
  const Shards terms{array_of({}, {1}), array_of({}, {5}), array_of({}, {4}), array_of({}, {2})};
  const auto joined = join_shards("x", {}, terms, terse_layout("max0 sum1"), Mesh(Shape{2, 2}));
  CHECK(std::get<Array>(joined).values[0] == 4 + 5);
}

TEST_CASE("a counterexample names the element and the device that holds it", "[verify]") {
  const Mesh mesh(Shape{2, 2}, {"dp", "mp"}, {10, 11, 12, 13});
  const Array whole = array_of({4}, {1, 2, 3, 4});
  const DistAttr dist = terse_layout("1");
  Random random(0);
  Shards shards = cut(whole, dist, mesh, random);
  const auto words = [&] {
    return describe_counterexample(compare_shards("out", whole, shards, dist, mesh).value(), mesh);
  };
  shards[3].values[0] = 3.00001;
  CHECK(words() ==
        "out[2] should be the same on its replicas, but is 3 on device 11 (dp=0, mp=1) and "
        "3.00001 on device 13 (dp=1, mp=1).");
  shards[1].values[0] = 3.00001;
  CHECK(words() == "out[2] should be 3, but device 11 (dp=0, mp=1) has 3.00001.");
  shards[2] = whole;
  CHECK(words() == "out should have shape [2] on device 12 (dp=1, mp=0), but comes out as [4].");
}

TEST_CASE("work past the limit is refused before it is done", "[verify]") {
  const WorkLimit limit(100);
  CHECK(Array(Shape{60}).count() == 60);
  CHECK_THROWS_WITH(Array(Shape{60}), has_text("more than 100 steps"));
}

}  // namespace shardlens::testing
