#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("Paddle checks divisibility only on a Split's first piece", "[ops]") {
  CHECK(layouts_for("reshape 2 3,6:0,-1 shape=18", RuleSet::kPaddle) == "[0, -1] -> [0]");
  CHECK(layouts_for("reshape 3 24:0 shape=4,6", RuleSet::kPaddle) == "[-1] -> [-1, -1]");
  CHECK(layouts_for("flatten 2 1,4 start_axis=0 <- :0", RuleSet::kPaddle) == "[-1, -1] -> [-1]");
  CHECK(layouts_for("reshape_grad 2 4,6::0 24", RuleSet::kPaddle) ==
        "[-1, -1] sum(0) [-1] sum(0) -> [-1, -1] sum(0)");
}

TEST_CASE("Paddle's conv3d is one einsum, whatever the windows", "[ops]") {
  CHECK(layouts_for("conv3d 2 1,2,4,4,4:-1,-1,0,-1,-1 2,2,3,1,1", RuleSet::kPaddle) ==
        "[-1, -1, 0, -1, -1] [-1, -1, 0, -1, -1] -> [-1, -1, 0, -1, -1]");
  CHECK_THAT(
      refusal_for("conv3d 2,2 1,2,4,4,4:-1,-1,0,-1,-1 2,2,2,1,1:-1,-1,1,-1,-1", RuleSet::kPaddle),
      has_text("one letter on two mesh dims"));
  CHECK_THAT(refusal_for("conv3d_grad 2,2 1,2,2,2,2 2,2,1,1,1 1,2,2,2,2::0,1", RuleSet::kPaddle),
             has_text("partial on two mesh dims"));
}

TEST_CASE("Paddle's answer carries a warning only where the default differs", "[ops]") {
  CHECK_FALSE(infer(request_in_line("reshape 2 4,6:0,-1 shape=24"), RuleSet::kPaddle).warning);
  const Answer differs = infer(request_in_line("reshape 2 3,6:0,-1 shape=18"), RuleSet::kPaddle);
  CHECK_THAT(differs.warning.value_or(""), has_text("default rules give x [-1, -1] and out [-1]"));
}

TEST_CASE("Paddle's rules refuse what they do not reproduce", "[ops]") {
  CHECK_THAT(refusal_for("relu 2 4", RuleSet::kPaddle), has_text("unsupported at /op"));
  CHECK_THAT(refusal_for("reshape 2,2 8:0+1 shape=8", RuleSet::kPaddle),
             has_text("one mesh dim per tensor dim"));
}

}  // namespace shardlens
