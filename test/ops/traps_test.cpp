#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a partial is finished before anything that is not linear", "[ops]") {
  CHECK(layouts_for("scale 2 4::0 bias=3") == "[-1] -> [-1]");
  CHECK(layouts_for("cast 2 4::0 dtype=int32") == "[-1] -> [-1]");
  CHECK(layouts_for("cast 2 4::0 dtype=bfloat16") == "[-1] sum(0) -> [-1] sum(0)");
  CHECK(layouts_for("max 2 3,4::0 axis=1") == "[-1, -1] -> [-1]");
  CHECK(layouts_for("full_like 2 4::0") == "[-1] sum(0) -> [-1]");
}

TEST_CASE("each reduction owes its own kind, or cannot be split", "[ops]") {
  CHECK(layouts_for("min 2 4:0") == "[0] -> [] min(0)");
  CHECK(layouts_for("prod 2 4:0") == "[0] -> [] prod(0)");
  CHECK(layouts_for("all 2 bool[4]:0") == "[0] -> [] all(0)");
  CHECK(layouts_for("mean 2 4:0") == "[0] -> [] avg(0)");
  CHECK(layouts_for("mean 2 5:0") == "[-1] -> []");
  CHECK(layouts_for("logsumexp 2 4:0") == "[-1] -> []");
  CHECK(layouts_for("p_norm 2 4:0") == "[-1] -> []");
  CHECK(layouts_for("p_norm 2 4:0 porder=1") == "[0] -> [] sum(0)");
  CHECK(layouts_for("argmax 2 4:0 axis=0") == "[-1] -> []");
  CHECK(layouts_for("mean_grad 2 4 [] <- :0") == "[-1] [] -> [-1]");
}

TEST_CASE("a broadcast dim is never split, and its gradient is partial", "[ops]") {
  CHECK(layouts_for("add 2 1,4:0,-1 6,4") == "[-1, -1] [-1, -1] -> [-1, -1]");
  CHECK(layouts_for("multiply_grad 2 1,4 6,4 6,4:0,-1") ==
        "[-1, -1] [0, -1] [0, -1] -> [-1, -1] sum(0) [0, -1]");
  CHECK_THAT(refusal_for("add 2 3,4 5,4"), has_text("its dim 0 must be 3 or 1"));
}

TEST_CASE("scatter applies every update on every device, and swiglu keeps its halves together",
          "[ops]") {
  CHECK(layouts_for("scatter 2 6,4 int64[2]:0 2,4:0,-1 overwrite=false") ==
        "[-1, -1] [-1] [-1, -1] -> [-1, -1]");
  CHECK(layouts_for("swiglu 2,2 4,8:0,1") == "[0, -1] none -> [0, -1]");
  CHECK(shapes_for("swiglu 2 4,8") == "[4, 4]");
}

TEST_CASE("products take vectors, and a bias counts once", "[ops]") {
  CHECK(layouts_for("matmul 2 4:0 3,4,5") == "[0] [-1, 0, -1] -> [-1, -1] sum(0)");
  CHECK(layouts_for("linear_v2 2 3,4:-1,0 4,5 5") ==
        "[-1, 0] [0, -1] [-1] sum(0) -> [-1, -1] sum(0)");
  CHECK(layouts_for("linear_v2_grad 2 3,4:-1,0 4,5 5 3,5") ==
        "[-1, 0] [0, -1] [-1] sum(0) [-1, -1] -> [-1, 0] [0, -1] [-1]");
  CHECK_THAT(refusal_for("matmul 2 3,4 5,6"),
             has_text("its contracted size, 5, must equal that of x [3, 4], 4"));
}

TEST_CASE("a saved output stays as partial as the forward operator made it", "[ops]") {
  CHECK(layouts_for("nll_loss_grad 2 4,3:0,-1 int64[4] none [] [] reduction=sum") ==
        "[0, -1] [0] none [] sum(0) [] -> [0, -1]");
}

TEST_CASE("key/value heads stay with their query heads", "[ops]") {
  CHECK_THAT(explanation_for("flash_attn 2 1,4,8,2:-1,-1,0,-1 1,4,2,2 1,4,2,2"),
             has_text("k dim 2 takes mesh dim 0"));
  CHECK_THAT(explanation_for("flash_attn 4 1,4,8,2:-1,-1,0,-1 1,4,2,2 1,4,2,2"),
             has_text("and 4 does not divide 2"));
  CHECK_THAT(refusal_for("flash_attn 2 1,4,8,2 1,4,3,2 1,4,3,2"),
             has_text("its 3 heads must divide the 8 of q"));
}

TEST_CASE("split classes show how each rank rewrites its indices", "[ops]") {
  CHECK(layouts_for("one_hot 2 int64[4] depth=10 <- :-1,0") == "[-1] -> [-1, 0]");
  CHECK_THAT(explanation_for("one_hot 2 int64[4] depth=10 <- :-1,0"),
             has_text("index i becomes i - 5 if 5 <= i < 10, else -1"));
  CHECK(shapes_for("one_hot 2 int64[4] num_classes=10 axis=0") == "[10, 4]");
  CHECK(layouts_for("embedding 2 int64[4] 10,3:0,-1") == "[-1] [0, -1] -> [-1, -1] sum(0)");
}

TEST_CASE("tensors that are checked one by one may share a mesh dim", "[ops]") {
  CHECK(layouts_for("check_finite_and_unscale_ 2 4:0 6,2:-1,0 1") ==
        "[0] [-1, 0] [-1] -> [0] [-1, 0] [-1] any(0)");
}

TEST_CASE("slices count as Python does", "[ops]") {
  CHECK(shapes_for("slice 2 10,4 axes=0 starts=-3 ends=1000") == "[3, 4]");
  CHECK(shapes_for("strided_slice 2 10 axes=0 starts=-1 ends=-100 strides=-3") == "[4]");
  CHECK(shapes_for("slice 2 10,4 axes=0 starts=2 ends=3 decrease_axis=0") == "[4]");
  CHECK(shapes_for("split 2 10 sections=3,-1") == "[3] [7]");
  CHECK_THAT(refusal_for("split_with_num 2 10 num=3"),
             has_text("it must divide the size of the axis, 10"));
  CHECK_THAT(refusal_for("unbind 2 100000,2"), has_text("limit_exceeded"));
}

}  // namespace shardlens
