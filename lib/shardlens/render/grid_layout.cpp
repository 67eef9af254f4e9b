#include "shardlens/render/grid_layout.hpp"

#include <cmath>
#include <numeric>

#include "shardlens/render/style.hpp"

namespace shardlens {
namespace {

constexpr int kMostGridColumns = 16;
constexpr int kFewestGridColumns = 3;
constexpr int kCellPadding = 2;
/// A grid with room to spare is widened to this, so that small ones do not look cramped.
constexpr int kComfortableGridWidth = 41;
/// An uneven grid is widened for the sake of proportion, but no column beyond this.
constexpr int kWidestColumn = 39;

/// Breaks between terms, and within a term that is too long, between devices.
std::vector<std::string> wrap_holders(std::string_view text, int width) {
  std::vector<std::string> lines{""};
  while (!text.empty()) {
    const auto through = [&](std::size_t last) {
      return text.substr(0, std::min(last, text.size() - 1) + 1);
    };
    std::string_view word = through(text.find_first_of("+|"));
    if (display_width(trim(word)) > width) word = through(text.find_first_of(",+|"));
    if (!lines.back().empty() && display_width(cat(lines.back(), word)) > width) {
      lines.emplace_back();
    }
    lines.back() += lines.back().empty() ? trim(word) : word;
    text.remove_prefix(word.size());
  }
  return lines;
}

template <typename Visit>
void for_each_grid_cell(const ShardGrid& grid, const Visit& visit) {
  for (const GridPlane& plane : grid.planes) {
    for (int row = 0; row < length(plane.cells); ++row) {
      for (int column = 0; column < length(plane.cells[row]); ++column) {
        visit(plane.cells[row][column], row, column);
      }
    }
  }
}

/// The least width of each column when cells wrap at `wrap`. Equal shards get equal columns.
std::vector<int> least_column_widths(const ShardGrid& grid, int wrap) {
  const std::vector<GridBand>& bands = grid.columns.bands;
  std::map<double, int> by_share;
  for_each_grid_cell(grid, [&](const GridCell& cell, int, int column) {
    if (!bands[column].index) return;
    int& width = by_share[bands[column].share];
    width = std::max(width, display_width(bands[column].label));
    for (const std::string& line : wrap_holders(cell.holders, wrap)) {
      width = std::max(width, display_width(line));
    }
  });
  int smaller = 0;
  for (auto& [share, width] : by_share) smaller = width = std::max(width, smaller);
  std::vector<int> widths;
  widths.reserve(bands.size());
  for (const GridBand& band : bands) {
    widths.push_back((band.index ? by_share[band.share] : 1) + kCellPadding);
  }
  return widths;
}

/// Widens the columns by their shares until they are in proportion, or `width` is used up.
void widen_columns(GridLayout& layout, int width) {
  const std::vector<GridBand>& bands = layout.grid.columns.bands;
  for (int full = 1; full <= kWidestColumn; ++full) {
    GridLayout wider{{}, {}, layout.margin, layout.widths, {}};
    bool in_proportion = true;
    for (int column = 0; column < length(bands); ++column) {
      const int due = static_cast<int>(std::lround(full * bands[column].share));
      in_proportion &= bands[column].share == 0 || due >= wider.widths[column];
      wider.widths[column] = std::max(wider.widths[column], due);
    }
    if (wider.width() > width) return;
    layout.widths = wider.widths;
    if (in_proportion && layout.width() >= kComfortableGridWidth) return;
  }
}

/// The fewest lines for a full row in which the shorter rows come out in proportion.
int lines_of_full_row(const GridAxis& rows) {
  for (int lines = 1; lines <= 4; ++lines) {
    const bool exact = std::all_of(rows.bands.begin(), rows.bands.end(), [&](const GridBand& row) {
      return std::abs(row.share * lines - std::round(row.share * lines)) < 0.1;
    });
    if (exact) return lines;
  }
  return 3;
}

void measure_rows(GridLayout& layout) {
  int text_lines = 1;
  for_each_grid_cell(layout.grid, [&](const GridCell& cell, int, int column) {
    text_lines = std::max(text_lines, length(layout.lines_of(cell, column)));
  });
  const int full = lines_of_full_row(layout.grid.rows) + text_lines - 1;
  for (const GridBand& row : layout.grid.rows.bands) {
    const int due = static_cast<int>(std::lround(full * row.share));
    layout.heights.push_back(row.index ? std::max(text_lines, due) : 1);
  }
}

GridLayout fit_columns(ShardGrid grid, int width) {
  GridLayout layout{std::move(grid), {}, 0, {}, {}};
  for (const GridBand& row : layout.grid.rows.bands) {
    if (!row.label.empty()) layout.margin = std::max(layout.margin, display_width(row.label) + 1);
  }
  for (const int wrap : {48, 32, 24, 18, 13, 9}) {
    layout.widths = least_column_widths(layout.grid, wrap);
    if (layout.width() <= width) break;
  }
  return layout;
}

}  // namespace

int GridLayout::width() const {
  return std::accumulate(widths.begin(), widths.end(), margin + length(widths) + 1);
}

std::vector<std::string> GridLayout::lines_of(const GridCell& cell, int column) const {
  return wrap_holders(cell.holders.empty() ? "…" : cell.holders, widths[column] - kCellPadding);
}

GridLayout lay_out_grid(const Tensor& tensor, const Mesh& mesh, int width,
                        const std::optional<Coordinates>& marked) {
  GridLayout layout;
  for (int columns = kMostGridColumns; columns >= kFewestGridColumns; --columns) {
    layout = fit_columns(shard_grid(tensor, mesh, columns, marked), width);
    if (layout.width() <= width) break;
  }
  widen_columns(layout, width);
  measure_rows(layout);
  const ShardGrid& grid = layout.grid;
  if (!grid.rows.title.empty()) layout.captions.push_back(cat("↓ ", grid.rows.title));
  if (!grid.columns.title.empty()) layout.captions.push_back(cat("→ ", grid.columns.title));
  if (const std::string both = join(layout.captions, "   "); display_width(both) <= width) {
    layout.captions = {both};
  }
  return layout;
}

}  // namespace shardlens
