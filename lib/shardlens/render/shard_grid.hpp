#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardlens/core/holding.hpp"

namespace shardlens {

/// A row or column of shards, or a gap that stands for those left out.
struct GridBand {
  /// Which piece of the dim it is. Nothing for a gap.
  std::optional<Size> index;
  std::string label;
  /// Its size against the largest piece's, from 0 to 1.
  double share = 1;
};

struct GridAxis {
  /// `dim 0 over dp`, or nothing where the axis stands for no dim.
  std::string title;
  MeshDims mesh_dims;
  std::vector<GridBand> bands;
};

struct GridCell {
  /// Empty in a gap.
  std::string holders;
  /// The position in the mesh of its first holder, which picks its colour.
  Size first_device = 0;
  bool empty = false;
  /// The device that the user asked about holds it.
  bool marked = false;
};

/// One grid. A tensor with more than two split dims has one for each piece of the earlier ones.
struct GridPlane {
  std::string title;
  /// By row, then column. None in a plane that stands for those left out.
  std::vector<std::vector<GridCell>> cells;
};

/// The shards of a tensor of any rank, arranged for drawing.
struct ShardGrid {
  GridAxis rows;
  GridAxis columns;
  std::vector<GridPlane> planes;
};

/// At most `columns` columns, which is 3 or more, and likewise only so many rows and planes.
ShardGrid shard_grid(const Tensor& tensor, const Mesh& mesh, int columns,
                     const std::optional<Coordinates>& marked = std::nullopt);

}  // namespace shardlens
