#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a factor takes the first mesh dim offered, and a mesh dim goes to the first factor",
          "[ops]") {
  CHECK(layouts_for("add 2,3 6:0 6:1") == "[0] [0] -> [0]");
  CHECK_THAT(explanation_for("add 2,3 6:0 6:1"),
             has_text("y dim 0 loses mesh dim 1: it must match x dim 0"));
  CHECK(layouts_for("matmul 2 4,6:0,-1 6,8:-1,0") == "[0, -1] [-1, -1] -> [0, -1]");
  CHECK_THAT(explanation_for("matmul 2 4,6:0,-1 6,8:-1,0"), has_text("x dim 0 asked for it first"));
}

TEST_CASE("lists of mesh dims extend each other, but keep their order", "[ops]") {
  CHECK(layouts_for("add 2,2 8:0 8:0+1") == "[[0, 1]] [[0, 1]] -> [[0, 1]]");
  CHECK_THAT(explanation_for("add 2,2 8:0+1 8:1+0"),
             has_text("y dim 0 changes its order to mesh dims 0 and 1"));
}

TEST_CASE("among equal inputs the majority decides", "[ops]") {
  CHECK(layouts_for("stack 2 4,4:0,-1 4,4:-1,0 4,4:-1,0") ==
        "[-1, 0] [-1, 0] [-1, 0] -> [-1, -1, 0]");
}

TEST_CASE("in reverse an output stays partial only where a split factor makes it so", "[ops]") {
  CHECK(layouts_for("matmul 2 4,6 6,8 <- ::0") == "[-1, -1] [-1, -1] -> [-1, -1]");
  CHECK(layouts_for("matmul 2 4,6:-1,0 6,8 <- ::0") == "[-1, 0] [0, -1] -> [-1, -1] sum(0)");
  CHECK(layouts_for("matmul 2 4,6:-1,0 6,8 <- ::0=max") == "[-1, -1] [-1, -1] -> [-1, -1]");
  CHECK_THAT(explanation_for("matmul 2 4,6 6,8 <- ::0"),
             has_text("no split of the inputs leaves that owing"));
}

TEST_CASE("illegal layouts and outputs are refused where they stand", "[ops]") {
  CHECK_THAT(refusal_for("relu 2 4,6:0,0"), has_text("invalid_layout at /inputs/0/dims_mapping/1"));
  CHECK_THAT(refusal_for("relu 2 4,6:0"),
             has_text("has rank 2, but its dims_mapping [0] has length 1"));
  CHECK_THAT(refusal_for("relu 2 4:0:0"), has_text("both split and partial"));
  CHECK_THAT(refusal_for("relu 2 4 <- 5:0"), has_text("invalid_shape at /outputs/0/shape"));
  CHECK_THAT(refusal_for("relu 2 4 <- :0 :0"), has_text("has no output 1"));
  CHECK_THAT(refusal_for("relu 2 4 <-"), has_text("none are given"));
}

}  // namespace shardlens
