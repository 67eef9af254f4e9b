// JAX's PartitionSpec, and the sharded types that it prints.

#include "shardlens/notation/mesh_text.hpp"
#include "shardlens/notation/readers.hpp"

namespace shardlens {
namespace {

/// `None`, `'dp'`, or several names in any brackets.
MeshDims mesh_dims_in_spec(const Literal& entry, const Mesh& mesh) {
  MeshDims dims;
  if (entry.is_word("None")) return dims;
  if (!entry.is_group() && entry.kind != Literal::Kind::kString) {
    entry.place.refuse_expected("None or the name of a mesh dim in quotes");
  }
  for (const std::string& name : entry.names()) dims.push_back(mesh.dim_named(name));
  return dims;
}

PastedLayout layout_of_spec(const Literal& spec, int rank, const Mesh& mesh) {
  if (!spec.is_group() ||
      (!spec.text.empty() && spec.text != "P" && spec.text != "PartitionSpec")) {
    spec.place.refuse_expected("P");
  }
  PastedLayout pasted;
  DistAttr& dist = pasted.dist;
  MeshDimSet reduced;
  for (const Literal& entry : spec.items) {
    if (entry.key == "unreduced") {
      for (const MeshDim dim : mesh_dims_in_spec(entry, mesh))
        dist.partial.set(dim, Reduction::kSum);
    } else if (entry.key == "reduced") {
      reduced = mesh_dims_in_spec(entry, mesh).as_set();
    } else if (!entry.key.empty()) {
      entry.place.refuse_expected("an entry, unreduced={...} or reduced={...}");
    } else if (dist.dims_mapping.size() == rank) {
      refuse(ErrorCode::kInvalidLayout, {}, "The spec has more entries than a tensor of rank ",
             rank, " has dims.");
    } else {
      const bool unconstrained = entry.is_word("UNCONSTRAINED");
      dist.dims_mapping.push_back(unconstrained ? MeshDims() : mesh_dims_in_spec(entry, mesh));
      if (unconstrained) pasted.open_dims.push_back(dist.dims_mapping.size() - 1);
    }
  }
  dist.dims_mapping.resize(rank);
  const MeshDimSet used = dist.split_dims() | dist.partial.dims();
  if (!(reduced & used).empty()) {
    refuse(ErrorCode::kInvalidLayout, {}, "The spec uses ", mesh.label(MeshDims(reduced & used)),
           " twice: reduced= means that the tensor is replicated there.");
  }
  if (!pasted.open_dims.empty()) pasted.open_mesh_dims = mesh.dims() - used - reduced;
  return pasted;
}

/// `model` or `(data,model)`
MeshDims read_typed_axes(Lexer& text, const Mesh& mesh) {
  MeshDims dims;
  const auto read_axis = [&] { dims.push_back(mesh.dim_named(text.until(",)]}"))); };
  if (text.take('(')) {
    text.items_until(')', read_axis);
  } else {
    read_axis();
  }
  return dims;
}

}  // namespace

PastedLayout parse_spec(std::string_view text, int rank, const Mesh& mesh) {
  Lexer lexer(text, "P('dp', None, ('a', 'b'))");
  const Literal object = read_literal(lexer);
  lexer.expect_end();
  if (object.text != "NamedSharding") return layout_of_spec(object, rank, mesh);
  const Literal* own_mesh = object.find({"mesh"}, 0);
  const Literal* spec = object.find({"spec"}, 1);
  if (own_mesh == nullptr || spec == nullptr) object.place.refuse_expected("a mesh and a spec");
  // In source code the mesh is only a variable's name.
  if (!own_mesh->is_group()) return layout_of_spec(*spec, rank, mesh);
  const Mesh printed = mesh_of(*own_mesh);
  return layout_of_spec(*spec, rank, agreeing_mesh(printed, mesh));
}

PastedLayout parse_jax_type(std::string_view text, const Shape& shape, const Mesh& mesh) {
  Lexer lexer(text, "float32[16@model,24]");
  const bool wrapped = lexer.take("ShapedArray(");
  lexer.word();
  if (lexer.at("<")) lexer.bracketed();
  lexer.expect('[');
  PastedLayout pasted;
  Shape printed;
  lexer.items_until(']', [&] {
    printed.push_back(lexer.at_number() ? lexer.integer() : kDynamic);
    if (printed.back() == kDynamic && lexer.word().empty()) lexer.refuse_expected("a size");
    pasted.dist.dims_mapping.push_back(lexer.take('@') ? read_typed_axes(lexer, mesh) : MeshDims());
  });
  if (lexer.take('{')) {
    lexer.items_until('}', [&] {
      const bool unreduced = lexer.take("U:");
      if (!unreduced && !lexer.take("R:")) {
        lexer.refuse_expected("U: or R:, and not the type of a shard inside shard_map,");
      }
      for (const MeshDim dim : read_typed_axes(lexer, mesh)) {
        if (unreduced) pasted.dist.partial.set(dim, Reduction::kSum);
      }
    });
  }
  if (!wrapped) lexer.expect_end();
  if (!shapes_agree(printed, shape)) {
    refuse(ErrorCode::kInvalidLayout, {}, in_quotes(text), " is the type of a tensor of shape ",
           printed, ", but this one has shape ", shape, '.');
  }
  return pasted;
}

std::string inexpressible_in_spec(const Shape& shape, const DistAttr& dist, const Mesh& mesh) {
  if (!dist.partial.empty()) {
    return cat("A plain PartitionSpec cannot say that a tensor is partial, and this one owes ",
               describe_partial(dist.partial, mesh), '.');
  }
  if (!dist.sections.empty()) {
    return "A PartitionSpec cannot say that a dim is split in sections. In JAX, reshape them into "
           "a dim of their own.";
  }
  if (mesh.dim_names().empty() && !dist.split_dims().empty()) {
    return "A PartitionSpec cannot refer to mesh dims by number. Give the mesh dim_names.";
  }
  for (int dim = 0; dim < shape.size(); ++dim) {
    const Size shards = mesh.shard_count(dist.dims_mapping[dim]);
    if (shape[dim] == kDynamic || shape[dim] % shards == 0) continue;
    return cat("JAX refuses a PartitionSpec that cuts unevenly, and dim ", dim, " has size ",
               shape[dim], " over ", shards, " devices.");
  }
  return {};
}

std::string spec_for(const DistAttr& dist, const Mesh& mesh) {
  std::vector<std::string> entries;
  for (const MeshDims& dims : dist.dims_mapping) {
    std::vector<std::string> names;
    for (const MeshDim dim : dims) names.push_back(python_string(mesh.label(dim)));
    if (names.empty()) names.emplace_back("None");
    entries.push_back(names.size() > 1 ? cat('(', join(names), ')') : names[0]);
  }
  return cat("P(", join(entries), ')');
}

}  // namespace shardlens
