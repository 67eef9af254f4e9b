#include "shardlens/ops/paddle_warning.hpp"

#include "shardlens/core/mapping_text.hpp"
#include "shardlens/ops/infer.hpp"
#include "shardlens/rule/given.hpp"

namespace shardlens {
namespace {

std::string describe_difference(const Request& request, const Answer& ours, const Answer& theirs,
                                const auto& mapping_text) {
  std::vector<std::string> differences;
  for (const Side side : {Side::kInput, Side::kOutput}) {
    const int count = side == Side::kInput ? ours.rule.inputs.size() : ours.rule.outputs.size();
    for (int index = 0; index < count; ++index) {
      const DistAttr& dist = layout_at(ours.layouts, {side, index});
      if (dist == layout_at(theirs.layouts, {side, index})) continue;
      differences.push_back(
          cat(name_at(request.call, ours.rule, {side, index}), ' ', mapping_text(dist.dims_mapping),
              dist.partial.empty() ? "" : " owing ",
              dist.partial.empty() ? "" : describe_partial(dist.partial, request.mesh)));
    }
  }
  return cat("This is Paddle's answer. The default rules give ", join(differences, " and "),
             "; `verify --rules paddle` shows whether Paddle's computes the right numbers.");
}

}  // namespace

std::string paddle_warning(const Request& request, const Answer& ours, const Answer& theirs) {
  return describe_difference(request, ours, theirs,
                             [](const DimsMapping& mapping) { return cat(mapping); });
}

std::optional<std::string> warning_for_people(const Request& request, const Answer& answer) {
  if (!answer.warning) return std::nullopt;
  return describe_difference(request, infer(request), answer, [&](const DimsMapping& mapping) {
    return named_mapping(mapping, request.mesh);
  });
}

}  // namespace shardlens
