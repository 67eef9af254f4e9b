#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shardlens/core/dist_attr.hpp"

// Layouts as we and other frameworks write them. Parsers refuse with a path relative to the text.

namespace shardlens {

enum class Notation : std::uint8_t {
  kDimsMapping,
  kPlacements,  ///< Paddle's and PyTorch's: one per mesh dim.
  kSpec,        ///< JAX's PartitionSpec.
};

/// What a text says about a tensor. It is not validated, and a dims_mapping of ours may be short.
struct PastedLayout {
  DistAttr dist;
  /// Mesh dims that it leaves to the compiler, as `UNCONSTRAINED` and `?` do.
  MeshDimSet open_mesh_dims;
  /// A sentence on what the layout stands for, where it cannot say all that the text does.
  std::string note;
  /// The tensor dims that it leaves open. The open mesh dims may split no others.
  SmallVector<int, 6> open_dims;
};

/// Reads a layout in any notation. `likely` settles the few texts that two notations share, such as
/// `P()`. On a refined mesh the text is read by the mesh as it was given.
PastedLayout parse_layout(std::string_view text, const Shape& shape, const Mesh& mesh,
                          Notation likely = Notation::kDimsMapping);

/// A mesh dim by name, or by index as text.
MeshDim mesh_dim_spelled(std::string_view word, const Mesh& mesh);

/// `mesh`, with its dims cut into parts where any of these texts shards over part of one. Texts
/// that are no such shardings are passed over.
Mesh mesh_refined_for(const std::vector<std::string_view>& texts, const Mesh& mesh);

/// What a reader should be told of how their layouts were read: `notes`, after one on the mesh.
std::vector<std::string> reading_warnings(const Mesh& mesh, std::vector<std::string> notes);

/// A sentence on what the notation cannot say about this layout, or nothing if it says it all.
std::string inexpressible_in(Notation notation, const Shape& shape, const DistAttr& dist,
                             const Mesh& mesh);

/// For layouts that the notation can express.
std::vector<std::string> placements_of(const DistAttr& dist, const Mesh& mesh);
std::string spec_of(const DistAttr& dist, const Mesh& mesh);

/// `[dp+sp, tp] sum(ep) sections(tp=2)`
std::string words_of(const Shape& shape, const DistAttr& dist, const Mesh& mesh);
/// The last part of that, or nothing.
std::string words_of_sections(const Shape& shape, const DistAttr& dist, const Mesh& mesh);

}  // namespace shardlens
