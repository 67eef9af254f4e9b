#include "shardlens/formats/answer_json.hpp"

#include "shardlens/core/shard.hpp"
#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/layout_json.hpp"

namespace shardlens {
namespace {

void write_operand_members(JsonWriter& json, const Request& request, const Rule& rule, Slot slot,
                           const DistAttr& dist) {
  const Operand& operand = rule.operand(slot);
  const Shape shape = operand.shape();
  json.member("name", name_at(request.call, rule, slot)).key("shape").array(shape);
  if (operand.dtype != DType::kFloat32) json.member("dtype", name_of(operand.dtype));
  write_layout(json, shape, dist, request.mesh);
  json.key("local_shape").array(local_shape(shape, dist, request.mesh));
  if (slot.side == Side::kOutput && rule.output_layout) {
    json.member("layout", name_of(*rule.output_layout));
  }
}

class ExplanationWriter final : public ExplanationListener {
 public:
  explicit ExplanationWriter(JsonWriter& json) : json_(json) { json_.key("trace").begin_array(); }

  void trace(std::string_view line) override { json_.value(line); }
  void reason(Slot tensor, std::string_view text) override {
    reach_reasons();
    json_.begin_inline_object().member(
        "where", cat(tensor.side == Side::kInput ? "/inputs/" : "/outputs/", tensor.index));
    json_.member("text", text).end_object();
  }
  void finish() {
    reach_reasons();
    json_.end_array();
  }

 private:
  void reach_reasons() {
    if (!std::exchange(in_reasons_, true)) json_.end_array().key("reasons").begin_array();
  }

  JsonWriter& json_;
  bool in_reasons_ = false;
};

}  // namespace

void write_operands(JsonWriter& json, const Request& request, const Rule& rule,
                    const Layouts& layouts, const TensorExtras& extras) {
  for (const Side side : {Side::kInput, Side::kOutput}) {
    (side == Side::kInput ? json.key("inputs") : json.key("outputs")).begin_array();
    const int count = side == Side::kInput ? rule.inputs.size() : rule.outputs.size();
    for (Slot slot{side, 0}; slot.index < count; ++slot.index) {
      if (!rule.operand(slot).present) {
        json.null();
        continue;
      }
      write_operand_members(json.begin_object(), request, rule, slot, layout_at(layouts, slot));
      if (extras) extras(slot);
      json.end_object();
    }
    json.end_array();
  }
}

void write_explanation(JsonWriter& json, const Request& request, const Answer& answer) {
  ExplanationWriter writer(json);
  explain(request, answer, writer);
  writer.finish();
  if (answer.warning) json.member("warning", *answer.warning);
}

}  // namespace shardlens
