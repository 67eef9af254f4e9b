#include "shardlens/notation/mesh_text.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace shardlens {
namespace {

constexpr std::string_view kMeshExample = "dp=2,mp=4, or as your framework prints a mesh";

struct MeshFacts {
  Shape shape;
  std::vector<std::string> names;
  std::vector<Size> ids;

  /// Ids that only count up say nothing.
  Mesh build() {
    try {
      Mesh mesh(shape, names, ids);
      const bool counts_up =
          std::is_sorted(ids.begin(), ids.end()) && (ids.empty() || ids.back() == length(ids) - 1);
      return counts_up ? Mesh(shape, names) : mesh;
    } catch (const Error& error) {
      refuse(error.code(), {}, error.message());
    }
  }
};

/// `[[0, 1], [2, 3]]`, perhaps inside `array(...)`.
void take_device_grid(const Literal& grid, int depth, MeshFacts& facts) {
  if (grid.is_group() && !grid.text.empty() && !grid.items.empty()) {
    // JAX lists devices as `CpuDevice(id=0)`.
    take_device_grid(grid.items[0], depth, facts);
    return;
  }
  const bool fits =
      grid.is_group() ? facts.ids.empty() ||
                            (depth < facts.shape.size() && facts.shape[depth] == length(grid.items))
                      : depth == facts.shape.size();
  if (!fits) grid.place.refuse_expected("rows of equal length");
  if (!grid.is_group()) facts.ids.push_back(grid.integer());
  if (grid.is_group() && depth == facts.shape.size()) facts.shape.push_back(length(grid.items));
  for (const Literal& item : grid.items) take_device_grid(item, depth + 1, facts);
}

/// `dp=2, tp=4`, `'dp': 2, 'tp': 4` or `2, 4`; other items are passed over.
void take_sizes(const Literal& group, MeshFacts& facts) {
  for (const Literal& item : group.items) {
    if (item.kind != Literal::Kind::kNumber || item.key == "num_cores") continue;
    facts.shape.push_back(item.integer());
    if (!item.key.empty()) facts.names.push_back(item.key);
  }
}

/// A slice of a larger DeviceMesh keeps that one's strides, and its first rank is not printed.
void take_strides(const Literal& strides, MeshFacts& facts) {
  if (std::any_of(strides.items.begin(), strides.items.end(), std::mem_fn(&Literal::is_group))) {
    return;
  }
  const Shape steps = strides.integers();
  const Mesh mesh = facts.build();
  if (steps.size() != mesh.rank()) strides.place.refuse_expected("a stride for each mesh dim");
  bool row_major = true;
  Size last = 0;
  for (int dim = mesh.rank() - 1; dim >= 0; --dim) {
    row_major = row_major && (facts.shape[dim] == 1 || steps[dim] == last + 1);
    last = checked_add(last, checked_mul(steps[dim], facts.shape[dim] - 1));
  }
  constexpr Size kMostListed = Size{1} << 20;
  if (row_major || last + 1 != mesh.device_count() || last >= kMostListed) return;
  for (Size device = 0; device <= last; ++device) {
    const Coordinates at = mesh.coordinates(device);
    facts.ids.push_back(std::inner_product(at.begin(), at.end(), steps.begin(), Size{0}));
  }
}

const Literal* group_at(const Literal& object, int position) {
  for (const Literal& item : object.items) {
    if (item.key.empty() && item.is_group() && position-- == 0) return &item;
  }
  return nullptr;
}

/// `dp=2,mp=4`, `dp=2 mp=4`, `2,4`, `[2, 4]` or `2x4`.
Mesh read_plain_mesh(Lexer& text) {
  MeshFacts facts;
  const bool square = text.take('[');
  const bool round = !square && text.take('(');
  while (!text.at_end() && !text.at("]") && !text.at(")")) {
    Lexer ahead = text;
    std::string name = ahead.at_string() ? ahead.string() : std::string(ahead.until("=,"));
    if (ahead.take('=')) {
      text = ahead;
      facts.names.push_back(std::move(name));
    }
    facts.shape.push_back(text.integer());
    if (!text.take(',') && facts.names.empty()) text.take('x');
  }
  if (square || round) text.expect(square ? ']' : ')');
  if (!facts.names.empty() && length(facts.names) != facts.shape.size()) {
    refuse(ErrorCode::kSyntax, {}, "Name every mesh dim, or none.");
  }
  return facts.build();
}

}  // namespace

Mesh mesh_of(const Literal& object) {
  const bool holds_one = object.text == "NamedSharding";
  const Literal* inner = object.find({"mesh", "process_mesh", "device_mesh"}, holds_one ? 0 : -1);
  if (inner != nullptr && (holds_one || inner->key != "mesh" || inner->text.ends_with("Mesh"))) {
    return mesh_of(*inner);
  }
  MeshFacts facts;
  const Literal* sizes =
      object.find({"shape", "mesh_shape", "axis_sizes", "axis_shapes", "device_matrix"});
  const Literal* first = group_at(object, 0);
  const bool lists_devices = object.text.ends_with("Mesh") && object.text != "AbstractMesh" &&
                             first != nullptr &&
                             (Lexer(first->place).at("[") || !first->text.empty());
  if (sizes == nullptr && !lists_devices) sizes = first;
  take_sizes(sizes != nullptr ? *sizes : object, facts);
  const Literal* grid = object.find({"device_ids", "devices", "mesh", "Mesh"});
  if (lists_devices) grid = first;
  if (const Literal* ids = object.find({"process_ids", "rank_list"})) {
    for (const Size id : ids->integers()) facts.ids.push_back(id);
  } else if (grid != nullptr) {
    facts.shape.clear();
    take_device_grid(*grid, 0, facts);
  } else if (const Literal* strides = object.find({"stride"})) {
    take_strides(*strides, facts);
  }
  const Literal* names = object.find({"dim_names", "mesh_dim_names", "axis_names", "alias_name"});
  if (names == nullptr)
    names = group_at(object, first == nullptr || first == sizes || first == grid);
  if (names != nullptr && !names->is_word("None")) facts.names = names->names();
  if (facts.shape.empty()) object.place.refuse_expected("a mesh with its sizes");
  return facts.build();
}

Mesh read_sdy_mesh(Lexer& text) {
  MeshFacts facts;
  text.expect('<');
  text.expect('[');
  text.items_until(']', [&] {
    facts.names.push_back(text.string());
    text.expect('=');
    facts.shape.push_back(text.integer());
  });
  if (text.take(',')) {
    if (text.keyword() != "device_ids") text.refuse_expected("device_ids=[...]");
    text.expect('[');
    text.items_until(']', [&] { facts.ids.push_back(text.integer()); });
  }
  text.expect('>');
  if (facts.shape.empty()) facts.shape.push_back(1);
  return facts.build();
}

Mesh parse_mesh(std::string_view text) {
  Lexer lexer(text, kMeshExample);
  if (const std::size_t axes = text.find("<["); axes != std::string_view::npos) {
    lexer = Lexer(text.substr(axes), kMeshExample);
    return read_sdy_mesh(lexer);
  }
  Lexer ahead = lexer;
  const bool is_object = ahead.word().empty() ? ahead.at("{") : ahead.at("(");
  Mesh mesh = is_object ? mesh_of(read_literal(lexer)) : read_plain_mesh(lexer);
  lexer.expect_end();
  return mesh;
}

const Mesh& agreeing_mesh(const Mesh& pasted, const Mesh& mesh) {
  const bool named = !pasted.dim_names().empty() && !mesh.dim_names().empty();
  if (pasted.shape() != mesh.shape() || (named && pasted.dim_names() != mesh.dim_names())) {
    refuse(ErrorCode::kInvalidLayout, {}, "This layout was printed for the mesh ", pasted,
           ", but the mesh here is ", mesh, ". Give the mesh that it came with.");
  }
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter)
  return mesh.dim_names().empty() ? pasted : mesh;
}

}  // namespace shardlens
