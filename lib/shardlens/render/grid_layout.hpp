#pragma once

#include "shardlens/render/shard_grid.hpp"

namespace shardlens {

/// A grid measured in characters and lines. The terminal draws it as it is, and SVG scales it.
struct GridLayout {
  ShardGrid grid;
  /// `↓ dim 0 over dp` and `→ dim 2 over mp`, on one line if they fit.
  std::vector<std::string> captions;
  /// Room for the labels of the rows, with the space after them.
  int margin = 0;
  /// Of each column and row, borders not counted.
  std::vector<int> widths;
  std::vector<int> heights;

  [[nodiscard]] int width() const;
  /// The lines of a cell, which fit its column.
  [[nodiscard]] std::vector<std::string> lines_of(const GridCell& cell, int column) const;
};

/// Wraps cells and then leaves out columns until the grid fits `width`. Numbers are never cut, so
/// it is wider if three columns do not fit.
GridLayout lay_out_grid(const Tensor& tensor, const Mesh& mesh, int width,
                        const std::optional<Coordinates>& marked = std::nullopt);

}  // namespace shardlens
