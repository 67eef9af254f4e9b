#include "shardlens/render/operator_text.hpp"

#include "shardlens/formats/request_flags.hpp"
#include "shardlens/ops/examples.hpp"
#include "shardlens/ops/infer.hpp"
#include "shardlens/render/answer_text.hpp"
#include "shardlens/render/table.hpp"
#include "shardlens/render/wrap.hpp"

namespace shardlens {
namespace {

void render_operator_facts(std::string& out, const Style& style, const Operator& op) {
  Table table(style);
  const auto fact = [&](std::string_view label, std::string_view text) {
    if (!text.empty()) table.row().cell(label, Tone::kFaint).cell(text);
  };
  std::vector<std::string_view> shape_only;
  for (const Parameter& input : op.signature.inputs) {
    if (input.shape_only) shape_only.emplace_back(input.name);
  }
  fact("family", op.family);
  fact("also named", join(op.aliases));
  if (op.gradient != nullptr) fact("gradient", op.gradient->name());
  if (op.is_gradient()) fact("gradient of", op.signature.forward->name);
  fact("shape only", join(shape_only));
  table.write(out);
}

void render_attribute_specs(std::string& out, const Style& style, const Signature& signature) {
  Table table(style, {"attribute", "type", "default"});
  for (const AttributeSpec& spec : signature.attributes) {
    table.row().cell(spec.name, Tone::kAccent);
    if (!spec.alias.empty()) table.extend(cat(" or ", spec.alias));
    const std::string_view absent = spec.required ? "required" : "-";
    table.cell(describe_type(spec.type));
    table.cell(spec.default_value ? describe_value(*spec.default_value) : absent);
  }
  table.write(out);
}

}  // namespace

void render_operator_list(std::string& out, const Style& style) {
  constexpr int kWidth = 96;
  const std::deque<Operator>& operators = all_operators();
  for (auto op = operators.begin(); op != operators.end();) {
    const std::string_view family = op->family;
    std::vector<std::string> names;
    for (; op != operators.end() && op->family == family; ++op) {
      if (!op->is_gradient()) names.push_back(cat(op->name(), op->gradient != nullptr ? "*" : ""));
    }
    style.line(out, family, 0, Tone::kStrong);
    for (const auto& line : wrap_words(join(names, " "), kWidth)) style.line(out, line, 2);
    out += '\n';
  }
  style.line(out, cat(counted(length(operators), "operator"),
                      ". Each with a * has a gradient, NAME_grad. ",
                      "`shardlens ops NAME` describes one."));
}

void render_operator(std::string& out, const Style& style, const Operator& op) {
  const Signature& signature = op.signature;
  style.line(out, cat(op.name(), '(', signature.inputs, ") -> ", signature.outputs), 0,
             Tone::kStrong);
  out += '\n';
  render_operator_facts(out, style, op);
  if (!signature.attributes.empty()) render_attribute_specs(out += '\n', style, signature);

  const Request example = example_request(op);
  const Answer answer = infer(example);
  style.line(out += '\n', cat("$ shardlens infer ", flags_of(example)), 0, Tone::kAccent);
  render_title(out, style, {}, example);
  render_operands(out += '\n', style, example, answer);
  render_explanation(out, style, example, answer);
}

}  // namespace shardlens
