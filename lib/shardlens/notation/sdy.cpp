// Shardy's sharding attribute.

#include "shardlens/notation/mesh_text.hpp"
#include "shardlens/notation/tiling.hpp"

namespace shardlens {
namespace {

AxisPart read_sdy_axis(Lexer& text, const Mesh& mesh) {
  const Lexer start = text;
  const std::string name = text.string();
  AxisPart part;
  try {
    part.dim = mesh.dim_named(name);
  } catch (const Error& error) {
    start.refuse(error.code(), error.message());
  }
  const Size whole = part.size = mesh.size(part.dim);
  if (!text.take(':')) return part;
  text.expect('(');
  part.before = text.integer();
  text.expect(')');
  part.size = text.integer();
  if (part.before < 1 || part.size < 2 || whole % part.before != 0 ||
      whole / part.before % part.size != 0) {
    start.refuse(ErrorCode::kInvalidLayout, '(', part.before, ')', part.size, " is no part of ",
                 in_quotes(name), ", which has size ", whole, '.');
  }
  return part;
}

AxisParts read_axes_or_open(Lexer& text, const Mesh& mesh, bool& open) {
  AxisParts parts;
  text.expect('{');
  text.items_until('}', [&] {
    if (text.take('?')) {
      open = true;
    } else {
      parts.push_back(read_sdy_axis(text, mesh));
    }
  });
  return parts;
}

}  // namespace

AxisParts read_sdy_axes(Lexer& text, const Mesh& mesh) {
  bool open = false;
  return read_axes_or_open(text, mesh, open);
}

Tiling read_sdy_sharding(Lexer& text, const Mesh& mesh) {
  text.expect('<');
  std::optional<Mesh> printed;
  if (text.take_word("mesh")) {
    printed = read_sdy_mesh(text);
  } else {
    text.name_after('@');
  }
  const Mesh& named = printed ? agreeing_mesh(*printed, mesh) : mesh;
  Tiling tiling;
  text.expect(',');
  text.expect('[');
  text.items_until(']', [&] {
    bool open = false;
    tiling.dims.push_back(read_axes_or_open(text, named, open));
    if (open) tiling.open_dims.push_back(length(tiling.dims) - 1);
    // A priority only orders Shardy's propagation.
    if (text.take('p')) text.integer();
  });
  while (text.take(',')) {
    const Lexer start = text;
    const std::string_view key = text.keyword();
    if (key != "replicated" && key != "unreduced") {
      start.refuse_expected("replicated={...} or unreduced={...}");
    }
    (key == "replicated" ? tiling.replicated : tiling.unreduced) = read_sdy_axes(text, named);
  }
  text.expect('>');
  return tiling;
}

}  // namespace shardlens
