#pragma once

#include <optional>
#include <vector>

#include "shardlens/notation/layout_notation.hpp"
#include "shardlens/notation/lexer.hpp"

// Shardy's and XLA's shardings, which may use a part of a mesh dim.

namespace shardlens {

/// The middle of a mesh dim seen as `[before, size, the rest]`: Shardy's `"x":(2)4`.
struct AxisPart {
  MeshDim dim;
  Size before = 1;
  Size size = 1;
};

using AxisParts = std::vector<AxisPart>;

/// A sharding in terms of the mesh as it was given.
struct Tiling {
  /// For each tensor dim, major first. Empty also for XLA's `{replicated}`, which fits any rank.
  std::vector<AxisParts> dims;
  AxisParts unreduced;
  /// Those that it says must stay unused.
  AxisParts replicated;
  /// The dims that have a `?`.
  SmallVector<int, 6> open_dims;
};

/// `<@mesh, [{"x", ?}, {"y":(2)2}], replicated={"z"}>`. The mesh's symbol is not looked at.
Tiling read_sdy_sharding(Lexer& text, const Mesh& mesh);
/// `{"x", "y":(2)2}`
AxisParts read_sdy_axes(Lexer& text, const Mesh& mesh);

/// `{devices=[4,2]<=[2,4]T(1,0)}`, in which a device is its row-major position in the mesh.
Tiling read_hlo_sharding(Lexer& text, const Mesh& mesh);

/// A mesh in which each of these parts is whole dims; `mesh` itself if they are already.
/// Refuses parts that overlap in no such way.
Mesh mesh_refined_for(const std::vector<Tiling>& tilings, const Mesh& mesh);

/// The dims of a mesh, refined or not, that make up these parts. Refuses if it is not fine enough.
MeshDims mesh_dims_of(const AxisParts& parts, const Mesh& mesh);

/// Refuses a wrong rank, and uneven shards that XLA would cut at other places than we do.
PastedLayout layout_of(const Tiling& tiling, const Shape& shape, const Mesh& mesh);

/// A layout on the mesh as it was given, on the refined `mesh`.
DistAttr on_refined_mesh(const DistAttr& dist, const Shape& shape, const Mesh& mesh);
/// The reverse, if the layout keeps the parts of each mesh dim together.
std::optional<DistAttr> on_given_mesh(const DistAttr& dist, const Mesh& mesh);

/// A sentence on how a refined mesh differs from the one given.
std::string describe_refinement(const Mesh& mesh);

}  // namespace shardlens
