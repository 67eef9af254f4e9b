#include "shardlens/render/svg_card.hpp"

#include "shardlens/render/grid_layout.hpp"
#include "shardlens/render/holders.hpp"

namespace shardlens {
namespace {

constexpr int kCardColumns = 43;
constexpr int kCardGridColumns = 64;
constexpr int kCardPadding = 14;
constexpr int kCellGap = 3;
constexpr int kCellFills = 6;
constexpr int kMeshDimInks = 4;

/// A border's room in the terminal becomes part of the cell.
int cell_pixels_wide(int columns) { return Svg::pixels(columns + 1); }
int cell_pixels_high(int lines) { return (lines + 1) * Svg::kLineHeight - kCellGap; }

void draw_svg_cell(Svg& svg, const Box& box, const GridCell& cell,
                   const std::vector<std::string>& lines) {
  const bool filled = !cell.holders.empty() && !cell.empty;
  if (!cell.holders.empty()) {
    const std::string look = filled ? cat("fill", cell.first_device % kCellFills) : "empty";
    svg.rect(box, 4, cat(look, cell.marked ? " marked" : ""));
  }
  Point at{box.at.x + box.width / 2, box.left().y - (length(lines) - 1) * Svg::kLineHeight / 2};
  for (const std::string& line : lines) {
    svg.text(at, filled ? "middle" : "middle quiet", line);
    at.y += Svg::kLineHeight;
  }
}

Svg svg_plane(const GridLayout& layout, const GridPlane& plane) {
  const ShardGrid& grid = layout.grid;
  const int margin = Svg::pixels(layout.margin);
  Svg svg;
  svg.height = grid.columns.title.empty() ? 0 : Svg::kLineHeight + kCellGap;
  for (int row = 0; row < length(plane.cells); ++row) {
    Box box{{margin, svg.height}, 0, cell_pixels_high(layout.heights[row]) - kCellGap};
    if (margin > 0) {
      svg.text({margin - Svg::pixels(1), box.left().y}, "end quiet", grid.rows.bands[row].label);
    }
    for (int column = 0; column < length(layout.widths); ++column) {
      const GridCell& cell = plane.cells[row][column];
      box.width = cell_pixels_wide(layout.widths[column]) - kCellGap;
      if (row == 0 && !grid.columns.title.empty()) {
        svg.text({box.at.x + box.width / 2, Svg::kLineHeight / 2}, "middle quiet",
                 grid.columns.bands[column].label);
      }
      draw_svg_cell(svg, box, cell, layout.lines_of(cell, column));
      svg.width = box.right().x;
      box.at.x = svg.width + kCellGap;
    }
    svg.height += box.height + kCellGap;
  }
  return svg;
}

Svg framed_card(const Tensor& tensor, const Scene& scene, std::string_view remark,
                std::string_view frame) {
  const GridLayout layout = lay_out_grid(tensor, scene.mesh, kCardGridColumns, scene.device);
  const int columns = std::max(kCardColumns, layout.width());
  Svg inner;
  inner.paragraph(cat(tensor.name, remark, "  ", describe_type(tensor)), "strong", columns);
  for (const std::string& caption : layout.captions) inner.paragraph(caption, "quiet", columns);
  for (const GridPlane& plane : layout.grid.planes) {
    inner.height += Svg::kLineHeight / 3;
    inner.paragraph(plane.title, "", columns);
    if (!plane.cells.empty()) inner.place({0, inner.height}, svg_plane(layout, plane));
  }
  inner.height += Svg::kLineHeight / 3;
  for (const std::string& note : grid_notes(tensor, scene.mesh)) {
    inner.paragraph(note, "quiet", columns);
  }
  if (scene.device) {
    const Holding holding = holding_of(tensor, scene.mesh, *scene.device);
    inner.paragraph(cat("outlined: ", describe_slice(tensor, holding)), "", columns);
  }
  Svg card;
  card.width = Svg::pixels(columns) + 2 * kCardPadding;
  card.height = inner.height + 3 * kCardPadding / 2;
  card.rect({{}, card.width, card.height}, 8, frame);
  card.place({kCardPadding, 3 * kCardPadding / 4}, inner);
  return card;
}

}  // namespace

Svg svg_card(const SceneTensor& shown, const Scene& scene) {
  return framed_card(shown.tensor, scene, shown.given ? kAsNeeded : "", "card");
}

Svg svg_card_as_given(const SceneTensor& shown, const Scene& scene) {
  return framed_card(shown.as_given(), scene, kAsGiven, "given");
}

std::string ink_class(MeshDim dim) { return cat("ink", dim.index() % kMeshDimInks); }
std::string line_class(MeshDim dim) { return cat("line", dim.index() % kMeshDimInks); }

}  // namespace shardlens
