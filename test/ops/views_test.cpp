#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("reshape passes a dim straight through, even unevenly split", "[ops]") {
  CHECK(layouts_for("reshape 2,3 5,4,6:0,-1,-1 shape=5,24") == "[0, -1, -1] -> [0, -1]");
  CHECK_THAT(explanation_for("reshape 2,3 5,4,6:0,-1,-1 shape=5,24"),
             has_text("out[0] = InputDim(0)"));
}

TEST_CASE("a merge stays split only on its first dim, and only evenly", "[ops]") {
  CHECK(layouts_for("reshape 2 4,6:0,-1 shape=24") == "[0, -1] -> [0]");
  CHECK(layouts_for("reshape 2 4,6:-1,0 shape=24") == "[-1, -1] -> [-1]");
  CHECK(layouts_for("reshape 2 3,6:0,-1 shape=18") == "[-1, -1] -> [-1]");
  CHECK_THAT(explanation_for("reshape 2 4,6:-1,0 shape=24"),
             has_text("only the first dim of a merge can stay split"));
}

TEST_CASE("a split stays on its first piece where the mesh dim divides that", "[ops]") {
  CHECK(layouts_for("reshape 2 24:0 shape=4,6") == "[0] -> [0, -1]");
  CHECK(layouts_for("reshape 3 24:0 shape=4,6") == "[-1] -> [-1, -1]");
  CHECK_THAT(explanation_for("reshape mp=3 24:mp shape=4,6"),
             has_text("x dim 0 loses mp: it becomes (4, 6), and 3 does not divide 4."));
}

TEST_CASE("many-to-many keeps a split of the first dim that divides both sides", "[ops]") {
  CHECK(layouts_for("reshape 2 6,4:0,-1 shape=4,6") == "[0, -1] -> [0, -1]");
  CHECK(layouts_for("reshape 2 6,4:-1,0 shape=4,6") == "[-1, -1] -> [-1, -1]");
  CHECK(layouts_for("reshape 3 6,4:0,-1 shape=4,6") == "[-1, -1] -> [-1, -1]");
  CHECK(layouts_for("reshape 4 6,4:0,-1 shape=4,6") == "[-1, -1] -> [-1, -1]");
  CHECK_THAT(explanation_for("reshape 2 6,4 shape=4,6"),
             has_text("out[1] = Split(Flatten(InputDim(0), InputDim(1)), (4, 6), 1)"));
  CHECK_THAT(explanation_for("reshape 3 6,4:0,-1 shape=4,6"),
             has_text("which becomes (4, 6), and 3 does not divide 4"));
  CHECK_THAT(explanation_for("reshape 4 6,4:0,-1 shape=4,6"),
             has_text("merged in (6, 4), and 4 does not divide 6"));
}

TEST_CASE("reshape keeps as many of several mesh dims as divide", "[ops]") {
  CHECK(layouts_for("reshape 2,2 192:0+1 shape=4,48") == "[[0, 1]] -> [[0, 1], -1]");
  CHECK(layouts_for("reshape 2,2 192:0+1 shape=6,32") == "[0] -> [0, -1]");
  CHECK_THAT(explanation_for("reshape 2,2 192:0+1 shape=6,32"), has_text("4 does not divide 6"));
}

TEST_CASE("reshape copies 0, infers -1 and counts in 64 bits", "[ops]") {
  CHECK(shapes_for("reshape 2 64,8192,4096 shape=0,0,-1,128") == "[64, 8192, 32, 128]");
  CHECK(shapes_for("reshape 2 64,8192,4096 shape=-1") == "[2147483648]");
  CHECK(shapes_for("reshape 2 [] shape=1,1") == "[1, 1]");
  CHECK(shapes_for("reshape 2 0,6 shape=3,0,2") == "[3, 0, 2]");
  CHECK_THAT(refusal_for("reshape 2 4,6 shape=5,-1"),
             has_text("24 elements do not fill a multiple of 5"));
  CHECK_THAT(refusal_for("reshape 2 4,6 shape=-1,-1"),
             has_text("invalid_attribute at /attrs/shape"));
  CHECK_THAT(refusal_for("reshape 2 4 shape=4294967296,4294967296"), has_text("limit_exceeded"));
}

TEST_CASE("the trace of an empty tensor accounts for every dim", "[ops]") {
  CHECK_THAT(explanation_for("reshape 2 4,0,6 shape=-1,6"),
             has_text("out[0] = Flatten(InputDim(0), InputDim(1))"));
  CHECK_THAT(explanation_for("reshape 2 [0] shape=0,5"),
             has_text("out[1] = Split(InputDim(0), (0, 5), 1)"));
  CHECK(layouts_for("reshape 2,2 0,6:0,1 shape=0,2,3") == "[0, 1] -> [0, 1, -1]");
}

TEST_CASE("a run-time size stays split only where no division is needed", "[ops]") {
  CHECK(layouts_for("reshape 2,3 [-1,12,64]:0,1,-1 shape=0,768") == "[0, 1, -1] -> [0, 1]");
  CHECK(layouts_for("reshape 2 [-1,6]:0,-1 shape=-1,6") == "[0, -1] -> [0, -1]");
  CHECK(layouts_for("reshape 2 [-1,6]:0,-1 shape=-1,3") == "[-1, -1] -> [-1, -1]");
  CHECK(layouts_for("flatten 2 [8,-1]:0,-1 start_axis=0") == "[0, -1] -> [0]");
  CHECK_THAT(explanation_for("reshape 2 [-1,6]:0,-1 shape=-1"), has_text("known only at run time"));
  CHECK(shapes_for("reshape 2 [-1,6] shape=4,6") == "[4, 6]");
}

TEST_CASE("any partial passes through a view and its gradient", "[ops]") {
  CHECK(layouts_for("reshape 2,3 4,6:0,-1:1=max shape=24") == "[0, -1] max(1) -> [0] max(1)");
  CHECK(layouts_for("transpose_grad 2,3 6,4:-1,0:1 perm=1,0") ==
        "[-1, 0] sum(1) -> [0, -1] sum(1)");
}

TEST_CASE("in reverse the trace runs from output to input", "[ops]") {
  CHECK(layouts_for("flatten 2 8,4,6 start_axis=1 stop_axis=-1 <- :-1,0") ==
        "[-1, 0, -1] -> [-1, 0]");
  CHECK_THAT(explanation_for("flatten 2 8,4,6 start_axis=1 stop_axis=2 <- :-1,0"),
             has_text("x[1] = Split(InputDim(1), (4, 6), 0)"));
  CHECK_THAT(refusal_for("flatten 2 8,4 stop_axis=2"), has_text("from -2 to 1"));
  CHECK_THAT(refusal_for("flatten 2 8,4 start_axis=1 stop_axis=0"),
             has_text("cannot come before start_axis"));
}

TEST_CASE("x decides the gradient of reshape, and out_grad that of flatten", "[ops]") {
  CHECK(layouts_for("reshape_grad 2 4,6:0,-1 24") == "[0, -1] [0] -> [0, -1]");
  CHECK(layouts_for("flatten_grad 2 4,6:-1,0 24:0") == "[-1, 0] [0] -> [0, -1]");
  CHECK_THAT(refusal_for("reshape_grad 2 4,6 25"), has_text("do not fill 25"));
}

TEST_CASE("squeeze and unsqueeze move splits with their dims", "[ops]") {
  CHECK(layouts_for("squeeze 2,3 1,8,1,6:-1,0,-1,1") == "[-1, 0, -1, 1] -> [0, 1]");
  CHECK(layouts_for("squeeze 2 1,8:0,-1 axis=0") == "[-1, -1] -> [-1]");
  CHECK(shapes_for("squeeze 2 1,8,1 axis=1,2") == "[1, 8]");
  CHECK(layouts_for("unsqueeze 2 8:0 axis=0,-1") == "[0] -> [-1, 0, -1]");
  CHECK_THAT(refusal_for("unsqueeze 2 8 axis=3"), has_text("3 must be from -2 to 1"));
  CHECK_THAT(refusal_for("transpose 2 8,4 perm=0,0"), has_text("may name dim 0 only once"));
}

TEST_CASE("transfer_layout permutes as Paddle's kernel does", "[ops]") {
  CHECK(layouts_for("transfer_layout 2 2,4,6,8:-1,0,-1,-1 src_layout=NCHW dst_layout=NHWC") ==
        "[-1, 0, -1, -1] -> [-1, -1, -1, 0]");
  CHECK(shapes_for("transfer_layout 2 2,3,10,10 src_layout=0 dst_layout=1") == "[2, 10, 10, 3]");
  CHECK(shapes_for("transfer_layout 2 2,4,6 src_layout=nhwc dst_layout=onednn") == "[2, 6, 4]");
  CHECK(shapes_for("transfer_layout 2 2,3,4,5,6 src_layout=NDHWC dst_layout=ONEDNN") ==
        "[2, 3, 4, 5, 6]");
  CHECK(shapes_for("transfer_layout 2 2,3,4,5,6 src_layout=ONEDNN dst_layout=NDHWC") ==
        "[2, 4, 5, 6, 3]");
  CHECK_THAT(refusal_for("transfer_layout 2 2,4,6,8"), has_text("nothing to transfer"));
  CHECK_THAT(refusal_for("transfer_layout 2 2,4,6 src_layout=NCHW dst_layout=NHWC"),
             has_text("must have rank 4"));
  CHECK_THAT(refusal_for("transfer_layout 2 2,3,4,5,6 src_layout=NCDHW dst_layout=NDHWC"),
             has_text("Use transpose"));
  CHECK_THAT(refusal_for("transfer_layout 2 float64[2,4] src_layout=NCHW dst_layout=ONEDNN"),
             has_text("oneDNN takes"));
}

}  // namespace shardlens
