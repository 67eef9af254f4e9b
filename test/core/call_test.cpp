#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a call is checked against its signature", "[ops]") {
  CHECK_THAT(refusal_for("matmul 2 4,6"), has_text("matmul takes (x, y) but is given 1 input"));
  CHECK_THAT(refusal_for("matmul 2 none 4,6"), has_text("needs x, so it cannot be null"));
  CHECK_THAT(refusal_for("softmax 2 4 axsi=0"), has_text("Did you mean \"axis\"?"));
  CHECK_THAT(refusal_for("softmax 2 4 axis=0.5"),
             has_text("axis is 0.5, but it must be an integer"));
  CHECK_THAT(refusal_for("one_hot 2 4"), has_text("needs the attribute num_classes"));
  CHECK_THAT(refusal_for("one_hot 2 4 depth=3 num_classes=3"), has_text("twice"));
  CHECK_THAT(refusal_for("relu 2 [4,-2]"), has_text("invalid_shape at /inputs/0/shape/1"));
  CHECK_THAT(refusal_for("relu 2 4294967296,4294967296"), has_text("more than 64 bits"));
  CHECK_THAT(refusal_for("softmax 2 4 axis=0.0 use_cudnn=true"), has_text("accepted"));
}

TEST_CASE("operators are found by alias, prefix and any letter case", "[ops]") {
  CHECK(request_in_line("pd_op.Reshape2 2 4 shape=4").call.op() == "reshape");
  CHECK(request_in_line("relu_ 2 4").call.op() == "relu");
  CHECK(request_in_line("elementwise_add_grad 2 4 4 4").call.op() == "add_grad");
  CHECK_THAT(refusal_for("reshpae 2 4"), has_text("Did you mean \"reshape\"?"));
  CHECK_THAT(refusal_for("argmax_grad 2 4"), has_text("argmax has no gradient"));
}

TEST_CASE("a malformed mesh is refused", "[ops]") {
  CHECK_THAT(refusal_for("relu 2,0 4"), has_text("A mesh dim has 1 or more devices"));
  CHECK_THAT(refusal_for("relu a=2,a=2 4"), has_text("Two mesh dims are named \"a\""));
  CHECK_THAT(refusal_for("relu 65536,65536 4"), has_text("too many devices"));
  CHECK_THAT(refusal_for("relu 1000,1000 4:0"), has_text("accepted"));
  CHECK_THROWS_WITH(Mesh({2}, {}, {3, 3}), has_text("Process id 3 appears twice"));
}

}  // namespace shardlens
