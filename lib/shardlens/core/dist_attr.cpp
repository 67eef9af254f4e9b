#include "shardlens/core/dist_attr.hpp"

#include "shardlens/core/error.hpp"
#include "shardlens/core/mapping_text.hpp"

namespace shardlens {
namespace {

constexpr std::array<std::string_view, 7> kReductionNames{"sum",  "avg", "max", "min",
                                                          "prod", "any", "all"};

}  // namespace

std::string_view name_of(Reduction reduction) {
  return kReductionNames[static_cast<std::size_t>(reduction)];
}

Reduction parse_reduction(std::string_view name) {
  for (std::size_t i = 0; i < kReductionNames.size(); ++i) {
    if (equal_ignoring_case(name, kReductionNames[i])) return static_cast<Reduction>(i);
  }
  refuse(ErrorCode::kInvalidLayout, {}, in_quotes(name), " is not a reduction.",
         did_you_mean(name, kReductionNames), " The reductions are ", join(kReductionNames), '.');
}

MeshDimSet DistAttr::split_dims() const {
  MeshDimSet used;
  for (const MeshDims& dims : dims_mapping) used = used | dims.as_set();
  return used;
}

std::size_t hash_of(const DistAttr& dist) {
  constexpr std::size_t kPrime = 0x100000001b3;
  const auto& [dims_mapping, partial, sections] = dist;
  std::size_t hash = 0;
  const auto mix = [&](auto value) { hash = (hash ^ static_cast<std::size_t>(value)) * kPrime; };
  for (const MeshDims& dims : dims_mapping) {
    mix(dims.size() + 1);
    for (const MeshDim dim : dims) mix(dim.index());
  }
  for (const MeshDim dim : partial.dims()) {
    mix(dim.index() + 1);
    mix(partial[dim]);
  }
  for (const auto& [dim, parts] : sections) {
    mix(dim.index() + 1);
    mix(parts.repeats());
    for (const Size units : parts.pattern()) mix(units);
  }
  return hash;
}

bool is_legal(const DistAttr& dist, int rank, const Mesh& mesh) {
  MeshDimSet used = dist.partial.dims();
  for (const MeshDims& dims : dist.dims_mapping) {
    if (dims.empty()) continue;
    for (const MeshDim dim : dims) {
      if (used.contains(dim)) return false;
      used.insert(dim);
    }
  }
  if (!dist.sections.empty() && !(dist.sections.dims() - dist.split_dims()).empty()) return false;
  return dist.dims_mapping.size() == rank && (used - mesh.dims()).empty();
}

void validate_dist_attr(const DistAttr& dist, int rank, const Mesh& mesh,
                        std::string_view tensor_name) {
  const DimsMapping& mapping = dist.dims_mapping;
  if (mapping.size() != rank) {
    refuse(ErrorCode::kInvalidLayout, {"dims_mapping"}, tensor_name, " has rank ", rank,
           ", but its dims_mapping ", named_mapping(mapping, mesh), " has length ", mapping.size(),
           ". Give one entry per dim, -1 where it is not split.");
  }
  MeshDimSet used;
  for (int dim = 0; dim < rank; ++dim) {
    for (const MeshDim mesh_dim : mapping[dim]) {
      if (mesh_dim.index() >= mesh.rank()) {
        refuse(ErrorCode::kInvalidLayout, {"dims_mapping", dim}, tensor_name, " dim ", dim,
               " is split over mesh dim ", mesh_dim, ", but the mesh ", mesh, " ends at dim ",
               mesh.rank() - 1, '.');
      }
      if (used.contains(mesh_dim)) {
        refuse(ErrorCode::kInvalidLayout, {"dims_mapping", dim}, tensor_name, " uses ",
               mesh.label(mesh_dim), " twice in its dims_mapping ", named_mapping(mapping, mesh),
               ". A mesh dim can split a tensor only once.");
      }
      used.insert(mesh_dim);
    }
  }
  for (const MeshDim mesh_dim : dist.partial.dims()) {
    if (mesh_dim.index() >= mesh.rank()) {
      refuse(ErrorCode::kInvalidLayout, {"partial_status"}, tensor_name, " is partial on mesh dim ",
             mesh_dim, ", but the mesh ", mesh, " ends at dim ", mesh.rank() - 1, '.');
    }
    if (used.contains(mesh_dim)) {
      refuse(ErrorCode::kInvalidLayout, {"partial_status"}, tensor_name,
             " is both split and partial on ", mesh.label(mesh_dim),
             ". Take it out of dims_mapping or out of partial_status.");
    }
  }
  for (const auto& [mesh_dim, parts] : dist.sections) {
    if (!used.contains(mesh_dim)) {
      refuse(ErrorCode::kInvalidLayout, {"sections"}, tensor_name, " has sections for mesh dim ",
             mesh_dim, ", which splits none of its dims.");
    }
  }
}

std::string describe_partial(const PartialStatus& partial, const Mesh& mesh) {
  std::string out;
  for (const MeshDim dim : partial.dims()) {
    append_all(out, out.empty() ? "" : " ", name_of(partial[dim]), '(',
               mesh.dim_names().empty() ? cat(dim) : mesh.label(dim), ')');
  }
  return out.empty() ? "-" : out;
}

}  // namespace shardlens
