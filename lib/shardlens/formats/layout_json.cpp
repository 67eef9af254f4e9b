#include "shardlens/formats/layout_json.hpp"

#include <algorithm>
#include <charconv>

#include "shardlens/core/shard.hpp"
#include "shardlens/formats/core_json.hpp"
#include "shardlens/notation/readers.hpp"
#include "shardlens/notation/tiling.hpp"

namespace shardlens {
namespace {

/// The members of an object that give a layout, found in one pass.
struct LayoutMembers {
  std::optional<JsonValue> dims_mapping;
  std::optional<JsonValue> partial_status;
  std::optional<JsonValue> sections;
  /// The one in another notation, or as text.
  std::optional<JsonValue> pasted;

  explicit LayoutMembers(JsonValue tensor) {
    for (const JsonValue member : tensor.members()) {
      const std::string_view key = member.key();
      if (member.is_null()) continue;
      const bool is_mapping = same_text(key, "dims_mapping");
      if (is_mapping && !member.is_text()) {
        dims_mapping = member;
      } else if (same_text(key, "partial_status")) {
        partial_status = member;
      } else if (same_text(key, "sections")) {
        sections = member;
      } else if (is_mapping || same_text(key, "placements") || same_text(key, "spec") ||
                 same_text(key, "tensor_map")) {
        if (pasted) refuse_both(*pasted, member);
        pasted = member;
      }
    }
  }

  [[noreturn]] static void refuse_both(JsonValue a, JsonValue b) {
    if (b.key() < a.key()) std::swap(a, b);
    b.refuse(ErrorCode::kInvalidLayout, "Give ", a.key(), " or ", b.key(), ", not both.");
  }
};

DimsMapping read_tensor_map(JsonValue value, const Mesh& mesh) {
  DimsMapping mapping = read_dims_mapping(value, mesh);
  int dim = 0;
  for (const JsonValue entry : value.items()) {
    MeshDims& dims = mapping[dim++];
    int position = 0;
    for (const MeshDim read : std::exchange(dims, {})) {
      const bool named = (entry.is_array() ? entry.items()[position++] : entry).is_text();
      dims.push_back(named ? read : mesh_dim_from_right(read.index(), mesh));
    }
  }
  return mapping;
}

std::string joined_placements(JsonValue list) {
  std::vector<std::string_view> placements;
  for (const JsonValue item : list.items()) placements.push_back(item.text());
  return cat('[', join(placements), ']');
}

PastedLayout read_pasted(JsonValue value, const Shape& shape, const Mesh& mesh, Notation likely) {
  const std::string text = value.is_array() && likely == Notation::kPlacements
                               ? joined_placements(value)
                               : std::string(value.text());
  return value.blame([&] { return parse_layout(text, shape, mesh, likely); });
}

PastedLayout read_pasted_member(JsonValue member, const Shape& shape, const Mesh& mesh) {
  if (member.key() == "tensor_map") {
    const Mesh& given = mesh.as_given();
    if (member.is_text() && member.text().find("tensor_map") != std::string_view::npos) {
      return read_pasted(member, shape, mesh, Notation::kDimsMapping);
    }
    const DistAttr dist = member.is_text() ? member.parsed([&](std::string_view text) {
      return parse_mindspore_layout(text, given);
    })
                                           : DistAttr(read_tensor_map(member, given));
    return {member.blame([&] { return on_refined_mesh(dist, shape, mesh); })};
  }
  if (member.key() == "dims_mapping")
    return read_pasted(member, shape, mesh, Notation::kDimsMapping);
  PastedLayout pasted = read_pasted(
      member, shape, mesh, member.key() == "spec" ? Notation::kSpec : Notation::kPlacements);
  try {
    validate_dist_attr(pasted.dist, shape.size(), mesh, member.label());
  } catch (const Error& error) {
    member.refuse(error.code(), error.message());
  }
  return pasted;
}

/// A count, or a list of sizes that add up to `size`.
Sections read_count_or_sizes(JsonValue value, Size size) {
  if (value.is_integer()) return value.blame([&] { return counted_sections(value.integer()); });
  if (!value.is_array()) value.refuse_type("a count of equal sections, or a list of their sizes");
  std::vector<Size> sizes;
  for (const JsonValue item : value.items()) sizes.push_back(item.integer());
  return value.blame([&] {
    Sections sections = sized_sections(sizes);
    require_sections_to_fill(sizes, size);
    return sections;
  });
}

int sectioned_dim(JsonValue entry, int rank) {
  const std::string_view key = entry.key();
  int dim = 0;
  const auto [end, failure] = std::from_chars(key.data(), key.data() + key.size(), dim);
  if (failure != std::errc() || end != key.data() + key.size() || dim < -rank || dim >= rank) {
    entry.refuse(ErrorCode::kInvalidLayout, in_quotes(key), " is no dim of a tensor of rank ", rank,
                 R"(. Sections go by tensor dim, as in {"1": 2}.)");
  }
  return dim < 0 ? dim + rank : dim;
}

/// What the members in our own notation say takes the place of those parts of `dist`.
void apply_own_members(const LayoutMembers& members, const Shape& shape, const Mesh& mesh,
                       DistAttr& dist) {
  if (members.dims_mapping) dist.dims_mapping = read_dims_mapping(*members.dims_mapping, mesh);
  if (members.partial_status) dist.partial = read_partial_status(*members.partial_status, mesh);
  if (members.sections) {
    dist.sections = read_sections(*members.sections, shape, dist.dims_mapping, mesh);
  }
}

/// A result has a layout in two notations, and can be fed back in. A notation also leaves room for
/// the parts that it does not speak of.
[[gnu::noinline]] PastedLayout read_with_pasted(const LayoutMembers& members, const Shape& shape,
                                                const Mesh& mesh) {
  const JsonValue member = *members.pasted;
  PastedLayout pasted = read_pasted_member(member, shape, mesh);
  if (!members.dims_mapping && !members.partial_status && !members.sections) return pasted;
  const Mesh& given = mesh.as_given();
  const std::optional<DistAttr> said = on_given_mesh(pasted.dist, mesh);
  DistAttr expected = said.value_or(DistAttr());
  DistAttr stated = expected;
  apply_own_members(members, shape, given, stated);
  if (member.key() != "placements" && expected.partial.empty()) expected.partial = stated.partial;
  if (expected.sections.empty()) expected.sections = stated.sections;
  if (!said || without_unit_dims(stated, given) != without_unit_dims(expected, given)) {
    member.refuse(ErrorCode::kInvalidLayout, member.label(), " means ",
                  words_of(shape, pasted.dist, mesh),
                  ", but the tensor also gives another layout. Give only one.");
  }
  pasted.dist = member.blame([&] { return on_refined_mesh(stated, shape, mesh); });
  return pasted;
}

void collect_texts(JsonValue value, std::vector<std::string_view>& texts) {
  if (value.is_text()) texts.push_back(value.text());
  if (!value.is_array() && !value.is_object()) return;
  for (const JsonValue child : value.is_array() ? value.items() : value.members()) {
    if (value.is_array() || (child.key() != "note" && child.key() != "meta")) {
      collect_texts(child, texts);
    }
  }
}

void write_count_or_sizes(JsonWriter& json, const Sections& sections, Size size) {
  if (sections.all_equal()) {
    json.value(sections.count());
  } else {
    json.array(sections.sizes(size));
  }
}

}  // namespace

bool lists_placements(JsonValue list, const Mesh& mesh) {
  return !list.items().empty() && list.items()[0].is_text() &&
         looks_like_placements(list.items()[0].text(), mesh.as_given());
}

void allow_layout_keys(JsonValue layout) {
  for (const JsonValue member : layout.members()) {
    if (std::count(kLayoutKeys.begin(), kLayoutKeys.end(), member.key()) == 0) {
      member.refuse_key(kLayoutKeys);
    }
  }
}

bool has_layout(JsonValue tensor) {
  return std::any_of(kLayoutKeys.begin(), kLayoutKeys.end(),
                     [&](std::string_view key) { return tensor.find(key).has_value(); });
}

bool layout_needs_shape(JsonValue tensor) {
  const LayoutMembers members(tensor);
  return members.pasted || members.sections;
}

SectionMap read_sections(JsonValue value, const Shape& shape, const DimsMapping& mapping,
                         const Mesh& mesh) {
  if (!value.is_object()) value.refuse_type(R"(an object such as {"1": [768, 256, 256]})");
  SectionMap map;
  Shape seen;
  for (const JsonValue entry : value.members()) {
    const int dim = sectioned_dim(entry, shape.size());
    if (seen.contains(dim))
      entry.refuse(ErrorCode::kInvalidLayout, "Dim ", dim, " is given twice.");
    seen.push_back(dim);
    const MeshDims dims = dim < mapping.size() ? mapping[dim] : MeshDims();
    if (!entry.is_object()) {
      const Sections sections = read_count_or_sizes(entry, shape[dim]);
      if (shape[dim] != kDynamic && shape[dim] % sections.units() != 0) {
        entry.refuse(ErrorCode::kInvalidLayout, "Dim ", dim, " has size ", shape[dim], ", which ",
                     sections.count(), " equal sections do not make. List their sizes.");
      }
      for (const MeshDim mesh_dim : dims) map.set(mesh_dim, sections);
      continue;
    }
    for (const JsonValue member : entry.members()) {
      const MeshDim mesh_dim = member.blame([&] { return mesh_dim_spelled(member.key(), mesh); });
      if (!dims.contains(mesh_dim)) {
        member.refuse(ErrorCode::kInvalidLayout, mesh.label(mesh_dim), " does not split dim ", dim,
                      ", so it has no sections there.");
      }
      map.set(mesh_dim, read_count_or_sizes(member, mesh_dim == dims[0] ? shape[dim] : kDynamic));
    }
  }
  return map;
}

PastedLayout read_layout(JsonValue value, const Shape& shape, const Mesh& mesh) {
  if (value.is_text()) return read_pasted(value, shape, mesh, Notation::kDimsMapping);
  const Mesh& given = mesh.as_given();
  PastedLayout read;
  if (value.is_array()) {
    if (lists_placements(value, given))
      return read_pasted(value, shape, mesh, Notation::kPlacements);
    read.dist.dims_mapping = read_dims_mapping(value, given);
  } else {
    if (!value.is_object()) value.refuse_type(R"(a layout, such as {"dims_mapping": [0, -1]})");
    const LayoutMembers members(value);
    if (members.pasted) return read_with_pasted(members, shape, mesh);
    if (!members.dims_mapping) read.dist.dims_mapping.resize(shape.size());
    apply_own_members(members, shape, given, read.dist);
  }
  if (mesh.is_refined()) {
    read.dist = value.blame([&] { return on_refined_mesh(read.dist, shape, mesh); });
  }
  return read;
}

Mesh mesh_refined_for(JsonValue document, const Mesh& mesh) {
  std::vector<std::string_view> texts;
  collect_texts(document, texts);
  return mesh_refined_for(texts, mesh);
}

void write_layout(JsonWriter& json, const Shape& shape, const DistAttr& dist, const Mesh& mesh) {
  write_dims_mapping(json.key("dims_mapping"), dist.dims_mapping);
  write_partial_status(json.key("partial_status"), dist.partial);
  if (!dist.sections.empty()) write_sections(json, shape, dist, mesh);
}

void write_sections(JsonWriter& json, const Shape& shape, const DistAttr& dist, const Mesh& mesh) {
  if (dist.sections.empty()) return;
  json.key("sections").begin_inline_object();
  for (int dim = 0; dim < shape.size(); ++dim) {
    if (!dist.sections.touches(dist.dims_mapping[dim])) continue;
    json.key(cat(dim));
    Size size = shape[dim];
    const auto cuts = sectioned_cuts(dist, dim);
    if (cuts.size() == 1 && (size == kDynamic || size % cuts[0].sections->units() == 0)) {
      write_count_or_sizes(json, *cuts[0].sections, size);
      continue;
    }
    json.begin_inline_object();
    for (const auto& [sections, dims] : cuts) {
      for (const MeshDim mesh_dim : sections->plain() ? MeshDims() : dims) {
        write_count_or_sizes(json.key(cat(mesh_dim)), *sections, size);
      }
      if (size != kDynamic) size = ceil_div(size, mesh.shard_count(dims));
    }
    json.end_object();
  }
  json.end_object();
}

void write_notation(JsonWriter& json, Notation notation, const Shape& shape, const DistAttr& dist,
                    const Mesh& mesh) {
  if (notation == Notation::kDimsMapping) return;
  json.key(notation == Notation::kSpec ? "spec" : "placements");
  if (const std::string why = inexpressible_in(notation, shape, dist, mesh); !why.empty()) {
    json.null().member("inexpressible", why);
  } else if (notation == Notation::kSpec) {
    json.value(spec_of(dist, mesh));
  } else {
    json.array(placements_of(dist, mesh));
  }
}

void write_reading_warnings(JsonWriter& json, const Mesh& mesh,
                            const std::vector<std::string>& notes) {
  if (!mesh.is_refined() && notes.empty()) return;
  if (mesh.is_refined()) write_mesh(json.key("mesh"), mesh);
  json.key("warnings").array(reading_warnings(mesh, notes));
}

}  // namespace shardlens
