#include "shardlens/render/layout_text.hpp"

#include "shardlens/render/table.hpp"
#include "shardlens/rule/given.hpp"

namespace shardlens {
namespace {

/// As flags take it, with `dp+mp` for two mesh dims on one dim.
std::string words_of_mapping(const DistAttr& dist, const Mesh& mesh) {
  std::vector<std::string> entries;
  for (const MeshDims& dims : dist.dims_mapping) {
    std::string& entry = entries.emplace_back(dims.empty() ? "-1" : "");
    for (const MeshDim dim : dims) {
      append_all(entry, entry.empty() ? "" : "+",
                 mesh.dim_names().empty() ? cat(dim) : mesh.label(dim));
    }
  }
  return cat('[', join(entries), ']',
             dist.partial.empty() ? "" : cat(' ', describe_partial(dist.partial, mesh)));
}

}  // namespace

std::string LayoutWriter::words(const Shape& shape, const DistAttr& dist, const Mesh& mesh) {
  if (notation_ == Notation::kDimsMapping) return words_of_mapping(dist, mesh);
  if (std::string why = inexpressible_in(notation_, shape, dist, mesh); !why.empty()) {
    if (std::count(notes_.begin(), notes_.end(), why) == 0) notes_.push_back(std::move(why));
    return words_of_mapping(dist, mesh) + " *";
  }
  return notation_ == Notation::kSpec ? spec_of(dist, mesh)
                                      : cat('[', join(placements_of(dist, mesh)), ']');
}

void LayoutWriter::render_notes(std::string& out, const Style& style) const {
  for (const std::string& note : notes_) style.line(out, "* " + note, 2, Tone::kChanged);
}

void render_notation(std::string& out, const Style& style, const Request& request, const Rule& rule,
                     const Layouts& layouts, Notation notation) {
  if (notation == Notation::kDimsMapping) return;
  LayoutWriter writer(notation);
  Table table(style);
  for (const Slot slot : present_slots(rule)) {
    table.row().cell(name_at(request.call, rule, slot), Tone::kAccent);
    table.cell(writer.words(rule.operand(slot).shape(), layout_at(layouts, slot), request.mesh));
  }
  out += '\n';
  table.write(out);
  writer.render_notes(out, style);
}

std::vector<Slot> present_slots(const Rule& rule) {
  std::vector<Slot> slots;
  for (int i = 0; i < rule.inputs.size(); ++i) slots.push_back(Slot::input(i));
  for (int i = 0; i < rule.outputs.size(); ++i) slots.push_back(Slot::output(i));
  std::erase_if(slots, [&](Slot slot) { return !rule.operand(slot).present; });
  return slots;
}

}  // namespace shardlens
