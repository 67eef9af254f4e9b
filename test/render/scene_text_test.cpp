#include "shardlens/render/scene_text.hpp"

#include <random>
#include <sstream>

#include "shardlens/render/shard_grid.hpp"
#include "support/catch.hpp"
#include "support/scenes.hpp"

namespace shardlens {
namespace {

std::string drawing_of(const Mesh& mesh, const Tensor& tensor, int width = 80) {
  std::string out;
  render_scene(out, Style(), scene_of(mesh, {tensor}), width);
  return out;
}

Tensor random_drawn_tensor(const Mesh& mesh, std::mt19937& random) {
  const Shape sizes{kDynamic, 0, 1, 2, 5, 12, 1000};
  Tensor tensor(Shape(static_cast<int>(random() % 6)));
  for (Size& size : tensor.shape) size = sizes[static_cast<int>(random() % 7)];
  for (const MeshDim dim : mesh.dims()) {
    const int use = static_cast<int>(random() % static_cast<unsigned>(tensor.rank() + 2));
    if (use < tensor.rank()) tensor.dist.dims_mapping[use].push_back(dim);
    if (use == tensor.rank()) tensor.dist.partial.set(dim, static_cast<Reduction>(random() % 3));
  }
  return tensor;
}

/// Every line fits, and the lines of a box are as long as its top.
void check_drawing_fits(const std::string& drawing, int width) {
  INFO(drawing);
  std::istringstream lines(drawing);
  int box = 0;
  for (std::string line; std::getline(lines, line);) {
    REQUIRE(display_width(line) <= width);
    if (line.ends_with("┐")) box = display_width(line);
    if (line.ends_with("│") || line.ends_with("┤")) REQUIRE(display_width(line) == box);
  }
  CHECK(box > 0);
}

}  // namespace

TEST_CASE("uneven shards are drawn in proportion, and empty ones shaded", "[show]") {
  CHECK(drawing_of(Mesh(Shape{2, 4}, {"dp", "mp"}), laid_out({5}, {{1}})) ==
        R"(mesh dp=2 mp=4

x  float32 [5]
  → dim 0 over mp
        0:2           2:4        4:5    empty
  ┌─────────────┬─────────────┬───────┬───────┐
  │     0,4     │     1,5     │  2,6  │░ 3,7 ░│
  └─────────────┴─────────────┴───────┴───────┘
  4 shards of up to [2]
  dim 0 is uneven: 2 of size 2, 1 of size 1, 1 empty
  replicated: 2 copies along dp
)");
}

TEST_CASE("any layout fits the width, on few devices or a million", "[show]") {
  const Shape sizes = GENERATE(Shape{3}, Shape{2, 3, 1, 4}, Shape{1024, 128, 8}, Shape(20, 2));
  const Mesh mesh(sizes);
  std::mt19937 random(7);
  for (int round = 0; round < 12; ++round) {
    const int width = round % 2 == 0 ? 64 : 120;
    const std::string drawing = drawing_of(mesh, random_drawn_tensor(mesh, random), width);
    check_drawing_fits(drawing, width);
    CHECK(std::count(drawing.begin(), drawing.end(), '\n') < 400);
  }
}

TEST_CASE("each cell is under the ranges that its device holds", "[show]") {
  const Mesh mesh(Shape{2, 3, 2, 2});
  const Tensor tensor = laid_out({4, 9, 7, 11}, {{2}, {}, {1}, {3, 0}});
  const ShardGrid grid = shard_grid(tensor, mesh, 8);
  for (Size device = 0; device < mesh.device_count(); ++device) {
    const Coordinates at = mesh.coordinates(device);
    const Region region = shard_region(tensor.shape, tensor.dist.dims_mapping, mesh, at);
    const auto range = [&](int dim) { return cat(region[dim].begin, ':', region[dim].end); };
    const Size column = at[3] * 2 + at[0];
    CHECK(grid.planes[at[2]].cells[at[1]][column].holders == cat(device));
    CHECK(grid.planes[at[2]].title.ends_with(range(0)));
    CHECK(grid.rows.bands[at[1]].label == range(2));
    CHECK(grid.columns.bands[column].label == range(3));
  }
}

TEST_CASE("a summary keeps the first shards, the last with elements, and the last", "[show]") {
  const ShardGrid grid = shard_grid(laid_out({5002}, {{0}}), Mesh(Shape{1024}), 8);
  std::vector<std::string> labels;
  for (const GridBand& band : grid.columns.bands) labels.push_back(band.label);
  CHECK(join(labels, " ") == "0:5 5:10 10:15 … 5000:5002 … empty");
}

TEST_CASE("a layout that had to change is drawn both ways, with the reason", "[show]") {
  std::string out;
  render_scene(out, Style(), merging_scene(), 80);
  CHECK_THAT(out, has_text("x as given") && has_text("x as needed") && has_text("loses mp"));
}

TEST_CASE("names send no escape codes to the terminal, and long ones wrap", "[show]") {
  Tensor tensor = laid_out({4}, {{0}});
  tensor.name = "\x1b[2J" + std::string(300, 'n');
  const std::string drawing = drawing_of(Mesh(Shape{2}, {"\x1b]0;宽宽\a"}), tensor, 40);
  CHECK(drawing.find_first_of("\x1b\a") == std::string::npos);
  check_drawing_fits(drawing, 40);
}

}  // namespace shardlens
