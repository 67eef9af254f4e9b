#include "shardlens/run/inference.hpp"

#include "shardlens/formats/answer_json.hpp"
#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/device_matrix_json.hpp"
#include "shardlens/formats/request_json.hpp"
#include "shardlens/formats/strategy_json.hpp"
#include "shardlens/render/answer_text.hpp"
#include "shardlens/render/strategy_text.hpp"

namespace shardlens {

Inference::Inference(JsonValue document, const InferOptions& options)
    : name_(name_in(document)),
      notation_(options.notation),
      request_(read_unplaced_request(document)),
      matrix_(read_device_matrix(document, request_)),
      answer_(matrix_ ? Answer(matrix_->answer) : infer(request_, options.rules)) {
  if (matrix_ && options.rules == RuleSet::kPaddle) {
    document.at("devices").refuse(
        ErrorCode::kUnsupported,
        "Paddle's rules take no MindSpore strategy. Leave out --rules paddle, or give a mesh.");
  }
  if (lays_out_outputs_in_vain(request_)) {
    request_.notes.emplace_back(
        "The layouts given for the outputs are ignored, because the inputs decide. Add --reverse, "
        R"(or "direction": "reverse", to let the outputs decide; `verify` tests them as they are.)");
  }
  if (options.cost) cost_ = cost_of(request_, answer_);
}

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
    console.log(dim_name(loss.from()), " offers ", mesh().label(loss.mesh_dim), ": not taken");
  }
}

void Inference::write_json(JsonWriter& json, Prose prose) const {
  write_name(json.begin_object(), name_);
  json.member("op", request_.call.op()).member("direction", name_of(request_.direction));
  if (matrix_) write_device_matrix(json, *matrix_);
  const Rule& rule = answer_.rule;
  const auto write_extras = [&](Slot slot) {
    write_notation(json, notation_, rule.operand(slot).shape(), layout_at(answer_.layouts, slot),
                   mesh());
    if (cost_) write_tensor_cost(json, request_, rule, *cost_, slot, notation_);
  };
  const bool has_extras = cost_ || notation_ != Notation::kDimsMapping;
  write_operands(json, request_, rule, answer_.layouts, has_extras ? write_extras : TensorExtras());
  if (cost_) write_answer_cost(json, request_, rule, *cost_, notation_);
  if (prose == Prose::kIncluded) write_explanation(json, request_, answer_);
  const std::vector<std::string> no_notes;
  write_reading_warnings(json, mesh(), prose == Prose::kIncluded ? request_.notes : no_notes);
  json.end_object();
}

void Inference::write_text(std::string& out, const Style& style) const {
  render_title(out, style, name_, request_);
  out += '\n';
  render_operands(out, style, request_, answer_);
  render_notation(out, style, request_, answer_.rule, answer_.layouts, notation_);
  if (matrix_) render_device_matrix(out, style, request_.call, *matrix_);
  render_explanation(out, style, request_, answer_);
  render_warnings(out, style, reading_warnings(mesh(), request_.notes));
  if (cost_) render_cost(out, style, request_, answer_.rule, *cost_, notation_);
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
