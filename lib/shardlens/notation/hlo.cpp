// XLA's HloSharding: an array of devices with a dim for each of the tensor's.

#include <algorithm>
#include <numeric>

#include "shardlens/notation/tiling.hpp"

namespace shardlens {
namespace {

/// `size` devices, `stride` apart.
struct DeviceRun {
  Size size = 1;
  Size stride = 1;
};

/// Minor first.
using DeviceRuns = std::vector<DeviceRun>;

[[noreturn]] void refuse_device_order(const Lexer& text, const Mesh& mesh) {
  text.refuse(ErrorCode::kUnsupported, "The sharding puts its devices in an order that follows no ",
              "dims of the mesh ", mesh,
              ", nor parts of them. Give the mesh that it was made for.");
}

Shape read_hlo_numbers(Lexer& text, char open, char close, Size least) {
  Shape numbers;
  text.expect(open);
  text.items_until(close, [&] {
    const Lexer start = text;
    numbers.push_back(text.integer());
    if (numbers.back() < least) start.refuse_expected(cat(least, " or more"));
  });
  return numbers;
}

/// `[2,4]T(1,0)`: the devices in order, reshaped and transposed, then shared among the tiles' dims.
std::vector<DeviceRuns> read_iota_devices(Lexer& text, const Shape& tiles, const Mesh& mesh) {
  const Lexer start = text;
  const Shape sizes = read_hlo_numbers(text, '[', ']', 1);
  Shape unmoved(sizes.size());
  std::iota(unmoved.begin(), unmoved.end(), 0);
  const Shape order = text.take('T') ? read_hlo_numbers(text, '(', ')', 0) : unmoved;
  if (sizes.size() > limits::kTensorRank || element_count(sizes) != mesh.device_count() ||
      !std::is_permutation(order.begin(), order.end(), unmoved.begin(), unmoved.end())) {
    start.refuse_expected(cat("a transpose of ", mesh.device_count(), " devices"));
  }
  DeviceRuns runs;
  for (int i = order.size() - 1; i >= 0; --i) {
    const int dim = static_cast<int>(order[i]);
    const DeviceRun run{sizes[dim], element_count(sizes.slice(dim + 1, sizes.size()))};
    if (!runs.empty() && runs.back().size * runs.back().stride == run.stride) {
      runs.back().size *= run.size;
    } else if (run.size > 1) {
      runs.push_back(run);
    }
  }
  std::vector<DeviceRuns> by_dim(tiles.size());
  auto run = runs.begin();
  for (int dim = tiles.size() - 1; dim >= 0; --dim) {
    for (Size left = tiles[dim]; left > 1;) {
      const Size taken = std::min(left, run->size);
      if (left % taken != 0 || run->size % taken != 0) refuse_device_order(start, mesh);
      by_dim[dim].push_back({taken, run->stride});
      left /= taken;
      *run = {run->size / taken, run->stride * taken};
      if (run->size == 1) ++run;
    }
  }
  return by_dim;
}

/// `0,4,1,5`. The `copies` devices that hold one tile may come in any order.
std::vector<DeviceRuns> runs_of_listed(std::vector<Size> devices, const Shape& tiles, Size copies,
                                       const Lexer& place, const Mesh& mesh) {
  for (auto group = devices.begin(); group != devices.end(); group += copies) {
    std::sort(group, group + copies);
  }
  std::vector<DeviceRuns> by_dim(tiles.size());
  // Each run found repeats all the devices before it, so `known` grows until it is the list.
  std::vector<Size> known{0};
  for (int dim = tiles.size() - 1; dim >= 0; --dim) {
    for (Size left = tiles[dim]; left > 1;) {
      const Size step = length(known);
      DeviceRun run{2, devices[step]};
      while (run.size < left && devices[run.size * step] == run.size * run.stride) ++run.size;
      if (left % run.size != 0 || run.stride == 0) refuse_device_order(place, mesh);
      for (Size i = step; i < step * run.size; ++i) known.push_back(known[i - step] + run.stride);
      by_dim[dim].push_back(run);
      left /= run.size;
    }
  }
  const bool follows = known == devices;
  std::sort(known.begin(), known.end());
  if (!follows || std::adjacent_find(known.begin(), known.end()) != known.end()) {
    refuse_device_order(place, mesh);
  }
  return by_dim;
}

std::vector<Size> read_listed_devices(Lexer& text, const Mesh& mesh) {
  const Lexer start = text;
  std::vector<Size> devices;
  do {
    devices.push_back(text.integer());
  } while (text.take(','));
  const auto [lowest, highest] = std::minmax_element(devices.begin(), devices.end());
  if (length(devices) != mesh.device_count() || *lowest < 0 || *highest >= mesh.device_count()) {
    start.refuse_expected(cat("the devices 0 to ", mesh.device_count() - 1, " in some order"));
  }
  return devices;
}

AxisParts parts_of_runs(const DeviceRuns& runs, const Lexer& place, const Mesh& mesh) {
  AxisParts parts;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    Size span = mesh.device_count();
    for (const MeshDim dim : mesh.dims()) {
      const Size stride = span / mesh.size(dim);
      const Size low = std::max(stride, run->stride);
      const Size high = std::min(span, run->stride * run->size);
      if (low < high) {
        if (low % stride != 0 || high % low != 0 || span % high != 0)
          refuse_device_order(place, mesh);
        parts.push_back({dim, span / high, high / low});
      }
      span = stride;
    }
  }
  return parts;
}

/// What the dims of the device array after the tensor's own stand for: true for unreduced.
std::vector<bool> read_last_tile_dims(Lexer& text) {
  std::vector<bool> unreduced;
  if (text.take_word("last_tile_dim_replicate")) unreduced.push_back(false);
  if (!text.take("last_tile_dims=")) return unreduced;
  text.expect('{');
  text.items_until('}', [&] {
    unreduced.push_back(text.take_word("unreduced"));
    if (!unreduced.back() && !text.take_word("replicated")) {
      text.refuse_expected("replicated or unreduced, and not the sharding of a manual shard,");
    }
  });
  return unreduced;
}

Tiling read_hlo_tiles(Lexer& text, const Mesh& mesh) {
  const Lexer start = text;
  const Shape tiles = read_hlo_numbers(text, '[', ']', 1);
  if (!is_legal(tiles) || element_count(tiles) != mesh.device_count()) {
    start.refuse(ErrorCode::kInvalidLayout, "The sharding is over an array ", tiles,
                 " of devices, but the mesh ", mesh, " has ", mesh.device_count(), '.');
  }
  const bool iota = text.take("<=");
  std::vector<DeviceRuns> runs =
      iota ? read_iota_devices(text, tiles, mesh) : std::vector<DeviceRuns>();
  std::vector<Size> listed = iota ? std::vector<Size>() : read_listed_devices(text, mesh);
  const std::vector<bool> unreduced = read_last_tile_dims(text);
  const int rank = tiles.size() - length(unreduced);
  if (rank < 0) start.refuse_expected("a dim for each of the last tile dims");
  if (!iota) {
    runs =
        runs_of_listed(std::move(listed), tiles, unreduced.empty() ? 1 : tiles.back(), start, mesh);
  }
  Tiling tiling;
  for (int dim = 0; dim < tiles.size(); ++dim) {
    if (dim >= rank && !unreduced[dim - rank]) continue;
    const AxisParts parts = parts_of_runs(runs[dim], start, mesh);
    AxisParts& into = dim < rank ? tiling.dims.emplace_back() : tiling.unreduced;
    into.insert(into.end(), parts.begin(), parts.end());
  }
  return tiling;
}

}  // namespace

Tiling read_hlo_sharding(Lexer& text, const Mesh& mesh) {
  text.expect('{');
  Tiling tiling;
  if (text.take("devices=")) {
    tiling = read_hlo_tiles(text, mesh);
  } else if (text.take_word("unreduced")) {
    for (const MeshDim dim : mesh.dims()) tiling.unreduced.push_back({dim, 1, mesh.size(dim)});
  } else if (text.take_word("unknown")) {
    for (int dim = 0; dim < limits::kTensorRank; ++dim) tiling.open_dims.push_back(dim);
  } else if (text.take("maximal device=")) {
    if (mesh.device_count() > 1) {
      text.refuse(ErrorCode::kUnsupported, "A maximal sharding puts a tensor on one device, and a ",
                  "layout spreads it over the whole mesh. Give {replicated}, or a mesh of one.");
    }
    text.integer();
  } else if (!text.take_word("replicated")) {
    text.refuse_expected("devices=[...] or replicated");
  }
  if (text.take("metadata=")) text.bracketed();
  text.expect('}');
  return tiling;
}

}  // namespace shardlens
