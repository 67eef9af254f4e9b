#include "shardlens/render/answer_text.hpp"

#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("Text has mesh dims by name, and a warning that may be stored by index", "[style]") {
  const Request request = request_in_line("reshape dp=2,mp=2 4,3,6:dp,mp,-1 shape=4,18");
  const Answer answer = infer(request, RuleSet::kPaddle);
  std::string text;
  render_operands(text, Style(), request, answer);
  render_explanation(text, Style(), request, answer);
  CHECK_THAT(text, has_text("[dp, mp, -1]") && has_text("give x [dp, -1, -1] and out [dp, -1];"));
  CHECK_THAT(answer.warning.value_or(""), has_text("give x [0, -1, -1] and out [0, -1];"));
}

}  // namespace shardlens
