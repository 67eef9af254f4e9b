#include "shardlens/render/verdict_text.hpp"

#include "shardlens/core/mapping_text.hpp"
#include "shardlens/notation/layout_notation.hpp"

namespace shardlens {
namespace {

std::string named_layout(const std::string& name, const DistAttr& dist, const Mesh& mesh) {
  const std::string owed =
      dist.partial.empty() ? "" : cat(' ', describe_partial(dist.partial, mesh));
  std::string words = cat(name, ' ', named_mapping(dist.dims_mapping, mesh), owed);
  if (!dist.sections.empty()) {
    append_all(words, ' ',
               words_of_sections(Shape(dist.dims_mapping.size(), kDynamic), dist, mesh));
  }
  return words;
}

Tone tone_of(Verdict::Kind kind) {
  if (kind == Verdict::Kind::kUnverified) return Tone::kChanged;
  return kind == Verdict::Kind::kSound ? Tone::kGood : Tone::kBad;
}

}  // namespace

std::string describe_layouts(const Call& call, const Mesh& mesh, const Layouts& layouts) {
  std::vector<std::string> inputs;
  for (int i = 0; i < std::min(call.input_count(), layouts.inputs.size()); ++i) {
    if (!call.has_input(i)) continue;
    inputs.push_back(named_layout(call.input_name(i), layouts.inputs[i], mesh));
  }
  const Parameters& declared = call.signature().outputs;
  const int count = std::max(layouts.outputs.size(), length(declared));
  std::vector<std::string> outputs;
  for (int i = 0; i < layouts.outputs.size(); ++i) {
    if (declared.parameter_at(i, count).optional && layouts.outputs[i] == DistAttr()) continue;
    outputs.push_back(named_layout(call.output_name(i, count), layouts.outputs[i], mesh));
  }
  return cat(join(inputs), " -> ", join(outputs));
}

void render_verdict(std::string& out, const Style& style, const Verdict& verdict,
                    std::string_view subject, std::string_view layouts) {
  style.paint(out, tone_of(verdict.kind), name_of(verdict.kind));
  out += "  ";
  style.line(out, subject, 0, Tone::kStrong);
  if (!layouts.empty()) style.line(out, layouts, 2);
  style.line(out, verdict.reason, 2);
}

}  // namespace shardlens
