#include "shardlens/run/inference.hpp"

#include "shardlens/io/answer_json.hpp"
#include "shardlens/io/core_json.hpp"
#include "shardlens/io/request_json.hpp"
#include "shardlens/render/answer_text.hpp"

namespace shardlens {

Inference::Inference(JsonValue document, const InferOptions& options)
    : name_(name_in(document)),
      request_(read_request(document)),
      answer_(infer(request_, options.rules)) {}

void Inference::log_steps(const Console& console) const {
  if (!console.logger) return;
  const Rule& rule = answer_.rule;
  const auto dim_name = [&](SlotDim at) {
    return cat(name_at(request_.call, rule, at.slot), " dim ", at.dim);
  };
  console.log("read ", request_.call.op(), ", ", name_of(request_.direction), ", on mesh ", mesh());
  console.log("rule: ", notation_of(rule));
  for (const Grant& grant : answer_.grants) {
    console.log(dim_name(grant.from), " offers ", mesh().label(grant.mesh_dim), ": taken");
  }
  for (const Loss& loss : answer_.losses) {
    console.log(dim_name(loss.from), " offers ", mesh().label(loss.mesh_dim), ": not taken");
  }
}

void Inference::write_json(JsonWriter& json, Prose prose) const {
  write_name(json.begin_object(), name_);
  json.member("op", request_.call.op()).member("direction", name_of(request_.direction));
  write_operands(json, request_, answer_.rule, answer_.layouts);
  if (prose == Prose::kIncluded) write_explanation(json, answer_, explain(request_, answer_));
  json.end_object();
}

void Inference::write_text(std::string& out, const Style& style) const {
  render_title(out, style, name_, request_);
  out += '\n';
  render_operands(out, style, request_, answer_);
  render_explanation(out, style, answer_, explain(request_, answer_));
}

Status reply_with_inference(JsonValue document, const InferOptions& options, const Console& console,
                            Reply& reply) {
  const Inference inference(document, options);
  inference.log_steps(console);
  if (reply.is_text()) {
    inference.write_text(reply.text, reply.style);
  } else {
    inference.write_json(reply.json, Prose::kIncluded);
  }
  return Status::kOk;
}

}  // namespace shardlens
