#include "shardlens/ops/infer.hpp"

#include "shardlens/ops/paddle/paddle.hpp"
#include "shardlens/ops/paddle_warning.hpp"
#include "shardlens/ops/registry.hpp"
#include "shardlens/ops/spec.hpp"
#include "shardlens/rule/propagate.hpp"

namespace shardlens {
namespace {

Answer infer_by_default(const Request& request) {
  Answer answer;
  describe(request.call, answer.rule, answer.policy);
  propagate(request, answer);
  const Operator& op = operator_of(request.call.signature());
  if (op.spec->check_layouts != nullptr && !op.is_gradient() &&
      request.direction == Direction::kForward) {
    op.spec->check_layouts(request);
  }
  return answer;
}

void refuse_sections(const Call& call) {
  const auto refuse_at = [](const char* side, int index) {
    refuse(ErrorCode::kUnsupported, {side, index},
           "Paddle's rules know no sections. Leave out --rules paddle.");
  };
  for (int i = 0; i < call.input_count(); ++i) {
    if (call.has_input(i) && !call.input(i).dist.sections.empty()) refuse_at("inputs", i);
  }
  for (int i = 0; i < length(call.given_outputs()); ++i) {
    if (!call.given_outputs()[i].sections.empty()) refuse_at("outputs", i);
  }
}

Answer infer_as_paddle_with_warning(const Request& request) {
  refuse_sections(request.call);
  Answer answer = infer_as_paddle(request);
  const Answer ours = infer_by_default(request);
  if (ours.layouts != answer.layouts) answer.warning = paddle_warning(request, ours, answer);
  return answer;
}

}  // namespace

Answer infer(const Request& request, RuleSet rules) {
  return rules == RuleSet::kDefault ? infer_by_default(request)
                                    : infer_as_paddle_with_warning(request);
}

}  // namespace shardlens
