#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a convolution's attributes give its output shape", "[ops]") {
  CHECK(shapes_for("conv3d 2 2,4,9,9,9 6,4,3,3,3 strides=2,1,1 paddings=1,0,0 dilations=1,2,1") ==
        "[2, 6, 5, 5, 7]");
  CHECK(shapes_for("conv3d 2 2,9,9,9,4 6,2,3,3,3 groups=2 data_format=NDHWC padding_algorithm=SAME "
                   "strides=2") == "[2, 5, 5, 5, 6]");
  CHECK(shapes_for("conv2d 2 1,1,5,5 1,1,2,2 paddings=1,0,2,3") == "[1, 1, 5, 9]");
  CHECK(shapes_for("conv2d_transpose 2 2,4,8,8 4,3,3,3 strides=2,2 output_padding=1,0 groups=2") ==
        "[2, 6, 18, 17]");
  CHECK(shapes_for("pool2d 2 2,4,7,7 kernel_size=2,2 strides=2,2 ceil_mode=true") ==
        "[2, 4, 4, 4]");
  CHECK(shapes_for("nearest_interp 2 2,4,7,7 scale=2,1.5") == "[2, 4, 14, 10]");
  CHECK_THAT(refusal_for("conv3d 2 2,4,9,9 6,4,3,3,3"),
             has_text("invalid_shape at /inputs/0/shape"));
  CHECK_THAT(refusal_for("conv2d 2 2,4,9,9 6,3,3,3"), has_text("it has 4 channels in dim 1"));
  CHECK_THAT(refusal_for("conv2d 2 2,4,2,2 6,4,3,3"), has_text("too small for a window of 3"));
  CHECK_THAT(refusal_for("conv2d 2 2,4,9,9 6,4,3,3 strides=[]"), has_text("2 positive integers"));
}

TEST_CASE("split input channels make a partial sum, if both tensors split them alike", "[ops]") {
  CHECK(layouts_for("conv1d 2 2,4,8:-1,0,-1 6,4,3:-1,0,-1") ==
        "[-1, 0, -1] [-1, 0, -1] -> [-1, -1, -1] sum(0)");
  CHECK_THAT(refusal_for("conv1d 2 2,4,8:-1,0,-1 6,4,3"), has_text("layout_conflict"));
  CHECK_THAT(refusal_for("conv1d 2 2,4,8:-1,0,-1 6,4,3"), has_text("0 for a partial sum, or -1"));
}

TEST_CASE("spatial dims and groups are gathered, and channels-last output stays so", "[ops]") {
  CHECK(layouts_for("conv1d 2 2,4,8:-1,-1,0 6,4,3") == "[-1, -1, -1] [-1, -1, -1] -> [-1, -1, -1]");
  CHECK(layouts_for("conv1d 2,3 2,4,8:0,-1,-1 6,2,3:1,-1,-1 groups=2") ==
        "[0, -1, -1] [-1, -1, -1] -> [0, -1, -1]");
  CHECK(layouts_for("conv1d 2 2,8,4 6,4,3:0,-1,-1 data_format=NLC") ==
        "[-1, -1, -1] [0, -1, -1] -> [-1, -1, 0]");
}

TEST_CASE("each gradient of a convolution is partial over what it lacks", "[ops]") {
  CHECK(layouts_for("conv1d_grad 2,3 2,4,8 6,4,3 2,6,6:0,1,-1") ==
        "[0, -1, -1] [1, -1, -1] [0, 1, -1] -> [0, -1, -1] sum(1) [1, -1, -1] sum(0)");
  CHECK_THAT(refusal_for("conv1d_grad 2 2,4,8 6,4,3 2,6,7"), has_text("at /inputs/2/shape"));
}

}  // namespace shardlens
