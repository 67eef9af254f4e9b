#include "shardlens/render/answer_text.hpp"

#include "shardlens/core/mapping_text.hpp"
#include "shardlens/core/shard.hpp"
#include "shardlens/ops/paddle_warning.hpp"
#include "shardlens/render/layout_text.hpp"
#include "shardlens/render/table.hpp"

namespace shardlens {
namespace {

void add_change_cell(Table& table, const std::string& given, const std::string& needed) {
  if (given == needed) {
    table.cell(needed);
  } else {
    table.cell(given).extend(" -> ", Tone::kFaint).extend(needed, Tone::kChanged);
  }
}

void add_operand_row(Table& table, const Request& request, const Answer& answer, Slot slot) {
  const Rule& rule = answer.rule;
  if (!rule.operand(slot).present) return;
  const Mesh& mesh = request.mesh;
  const Shape shape = rule.operand(slot).shape();
  const DistAttr& needed = layout_at(answer.layouts, slot);
  const DistAttr given = given_layout(request, rule, slot).value_or(needed);
  table.row().cell(name_at(request.call, rule, slot), Tone::kAccent).cell(cat(shape));
  if (slot.side == Side::kOutput && rule.output_layout) {
    table.extend(cat(' ', name_of(*rule.output_layout)));
  }
  const auto mapping_words = [&](const DistAttr& dist) {
    return cat(named_mapping(dist.dims_mapping, mesh), dist.sections.empty() ? "" : " ",
               words_of_sections(shape, dist, mesh));
  };
  add_change_cell(table, mapping_words(given), mapping_words(needed));
  add_change_cell(table, describe_partial(given.partial, mesh),
                  describe_partial(needed.partial, mesh));
  table.cell(cat(local_shape(shape, needed, mesh)));
}

}  // namespace

void render_title(std::string& out, const Style& style, std::string_view name,
                  const Request& request) {
  style.line(out,
             cat(name, name.empty() ? "" : ": ", request.call.op(), ", ",
                 name_of(request.direction), ", on mesh ", request.mesh),
             0, Tone::kStrong);
}

void render_operands(std::string& out, const Style& style, const Request& request,
                     const Answer& answer) {
  Table table(style, {"", "shape", "dims_mapping", "partial", "per device"});
  for (int i = 0; i < answer.rule.inputs.size(); ++i) {
    add_operand_row(table, request, answer, Slot::input(i));
  }
  for (int i = 0; i < answer.rule.outputs.size(); ++i) {
    add_operand_row(table, request, answer, Slot::output(i));
  }
  table.write(out);
}

void render_explanation(std::string& out, const Style& style, const Request& request,
                        const Answer& answer) {
  const Explanation explanation = explain(request, answer);
  if (!explanation.trace.empty()) out += '\n';
  for (const std::string& line : explanation.trace) style.line(out, line, 2);
  if (!explanation.reasons.empty()) out += '\n';
  for (const Reason& reason : explanation.reasons) style.line(out, reason.text, 2);
  if (const auto warning = warning_for_people(request, answer))
    render_warnings(out, style, {*warning});
}

}  // namespace shardlens
