#include "shardlens/notation/tiling.hpp"

#include <set>

#include "shardlens/core/shard.hpp"

namespace shardlens {
namespace {

AxisPart whole_axis(MeshDim dim, const Mesh& mesh) { return {dim, 1, mesh.as_given().size(dim)}; }

/// Where each dim of a mesh, refined or not, lies in the mesh as it was given.
AxisParts parts_of_dims(const Mesh& mesh) {
  AxisParts parts;
  AxisPart next;
  for (const MeshDim dim : mesh.dims()) {
    next.size = mesh.size(dim);
    parts.push_back(next);
    next.before *= next.size;
    if (next.before == mesh.as_given().size(next.dim)) next = {MeshDim(next.dim.index() + 1)};
  }
  return parts;
}

void require_one_cut(Size size, int dim, const MeshDims& dims, const Mesh& mesh) {
  if (size == kDynamic || cuts_as_one(mesh, size, dims)) return;
  refuse(ErrorCode::kUnsupported, {}, "Dim ", dim, " has size ", size, " and is cut once into ",
         mesh.shard_count(dims), " uneven shards, which ", mesh.label(dims),
         " in turn would cut at other places. Pad it to a multiple of ", mesh.shard_count(dims),
         '.');
}

}  // namespace

Mesh mesh_refined_for(const std::vector<Tiling>& tilings, const Mesh& mesh) {
  std::vector<std::set<Size>> ends(mesh.rank());
  const auto mark = [&](const AxisParts& parts) {
    for (const AxisPart& part : parts) {
      ends[part.dim.index()].insert({part.before, part.before * part.size});
    }
  };
  for (const Tiling& tiling : tilings) {
    for (const AxisParts& parts : tiling.dims) mark(parts);
    mark(tiling.unreduced);
    mark(tiling.replicated);
  }
  std::vector<Shape> parts;
  for (const MeshDim dim : mesh.dims()) {
    std::set<Size>& cuts = ends[dim.index()];
    cuts.erase(1);
    cuts.insert(mesh.size(dim));
    Shape& sizes = parts.emplace_back();
    Size before = 1;
    for (const Size end : cuts) {
      if (end % before != 0) {
        refuse(ErrorCode::kUnsupported, {}, "The shardings cut ", mesh.label(dim), " both into ",
               before, " and into ", end, " parts, and no one mesh has both.");
      }
      sizes.push_back(end / std::exchange(before, end));
    }
  }
  return mesh.refined(parts);
}

MeshDims mesh_dims_of(const AxisParts& parts, const Mesh& mesh) {
  const AxisParts available = parts_of_dims(mesh);
  MeshDims dims;
  for (const AxisPart& part : parts) {
    Size covered = 1;
    for (const MeshDim dim : mesh.dims()) {
      const AxisPart& own = available[dim.index()];
      if (own.dim != part.dim || own.before != part.before * covered) continue;
      if (covered * own.size > part.size) break;
      dims.push_back(dim);
      covered *= own.size;
    }
    if (covered == part.size) continue;
    refuse(ErrorCode::kUnsupported, {}, "The sharding uses only ", part.size, " of the ",
           mesh.as_given().size(part.dim), " devices along ", mesh.as_given().label(part.dim),
           ". Give a mesh in which that part is a dim of its own.");
  }
  return dims;
}

PastedLayout layout_of(const Tiling& tiling, const Shape& shape, const Mesh& mesh) {
  if (!tiling.dims.empty() && length(tiling.dims) != shape.size()) {
    refuse(ErrorCode::kInvalidLayout, {}, "The sharding is for a tensor of rank ",
           tiling.dims.size(), ", but this one has shape ", shape, '.');
  }
  PastedLayout pasted{DistAttr::replicated(shape.size())};
  DistAttr& dist = pasted.dist;
  for (int dim = 0; dim < length(tiling.dims); ++dim) {
    dist.dims_mapping[dim] = mesh_dims_of(tiling.dims[dim], mesh);
    if (dist.dims_mapping[dim].as_set().size() < dist.dims_mapping[dim].size()) continue;
    require_one_cut(shape[dim], dim, dist.dims_mapping[dim], mesh);
  }
  for (const MeshDim dim : mesh_dims_of(tiling.unreduced, mesh)) {
    dist.partial.set(dim, Reduction::kSum);
  }
  pasted.open_dims = tiling.open_dims;
  if (!tiling.open_dims.empty()) {
    pasted.open_mesh_dims = mesh.dims() - dist.split_dims() - dist.partial.dims() -
                            mesh_dims_of(tiling.replicated, mesh).as_set();
  }
  return pasted;
}

DistAttr on_refined_mesh(const DistAttr& dist, const Shape& shape, const Mesh& mesh) {
  if (!mesh.is_refined()) return dist;
  const Mesh& given = mesh.as_given();
  const auto parts_of = [&](MeshDim dim) { return mesh_dims_of({whole_axis(dim, mesh)}, mesh); };
  DistAttr fine;
  for (int dim = 0; dim < dist.dims_mapping.size(); ++dim) {
    MeshDims& dims = fine.dims_mapping.emplace_back();
    for (const MeshDim whole : dist.dims_mapping[dim]) {
      for (const MeshDim part : parts_of(whole)) {
        dims.push_back(part);
        fine.sections.set(part, dist.sections[whole]);
      }
    }
    if (dim >= shape.size() || shape[dim] == kDynamic ||
        dims.size() == dist.dims_mapping[dim].size() ||
        splits_evenly(shape[dim], dist, dim, given)) {
      continue;
    }
    if (dist.sections.touches(dist.dims_mapping[dim]) ||
        !cuts_as_one(given, shape[dim], dist.dims_mapping[dim]) ||
        !cuts_as_one(mesh, shape[dim], dims)) {
      refuse(ErrorCode::kUnsupported, {}, describe_refinement(mesh), " That would move the uneven ",
             "shards of dim ", dim, ", of size ", shape[dim], ". Pad it to a size that divides.");
    }
  }
  for (const MeshDim whole : dist.partial.dims()) {
    for (const MeshDim part : parts_of(whole)) fine.partial.set(part, dist.partial[whole]);
  }
  return fine;
}

std::optional<DistAttr> on_given_mesh(const DistAttr& dist, const Mesh& mesh) {
  if (!mesh.is_refined()) return dist;
  const AxisParts parts = parts_of_dims(mesh);
  DistAttr coarse;
  for (const MeshDims& dims : dist.dims_mapping) {
    MeshDims& wholes = coarse.dims_mapping.emplace_back();
    for (const MeshDim dim : dims) {
      if (parts[dim.index()].before > 1) continue;
      wholes.push_back(parts[dim.index()].dim);
      coarse.sections.set(wholes.back(), dist.sections[dim]);
    }
  }
  for (const MeshDim dim : dist.partial.dims()) {
    coarse.partial.set(parts[dim.index()].dim, dist.partial[dim]);
  }
  return on_refined_mesh(coarse, {}, mesh) == dist ? std::optional(coarse) : std::nullopt;
}

std::string describe_refinement(const Mesh& mesh) {
  return cat("A sharding uses part of a mesh dim, so the mesh ", mesh.as_given(), " is read as ",
             mesh, '.');
}

}  // namespace shardlens
