#include "shardlens/planner/tariff.hpp"

#include <numeric>

#include "shardlens/model/key.hpp"

namespace shardlens {
namespace {

/// A reshard parks mesh dims on dims that neither layout splits. More of those are no help.
constexpr int kMostSpareDims = 2;

/// The smallest tensor that takes the same steps as another, whose bytes are `scale` times its own.
struct Miniature {
  struct Dim {
    Size size = 1;
    /// In the real tensor.
    int index = 0;
  };

  SmallVector<Dim, 6> dims;
  Size scale = 1;
};

/// Some dim of `shape` is a multiple of `devices`, so that no count of bytes is ever rounded.
Miniature miniature_of(const Shape& shape, const DimsMapping& from, const DimsMapping& to,
                       Size devices) {
  Miniature small;
  int spare_dims = 0;
  for (int dim = 0; dim < shape.size(); ++dim) {
    const bool is_spare = from[dim].empty() && to[dim].empty();
    Size size = is_spare || shape[dim] % devices == 0 ? std::gcd(shape[dim], devices) : shape[dim];
    if (is_spare && size == devices && ++spare_dims > kMostSpareDims) size = 1;
    small.scale = checked_mul(small.scale, shape[dim] / size);
    if (!is_spare || size > 1) small.dims.push_back({size, dim});
  }
  std::sort(small.dims.begin(), small.dims.end(), [&](const auto& a, const auto& b) {
    if (a.size != b.size) return a.size < b.size;
    return from[a.index] == from[b.index] ? to[a.index] < to[b.index]
                                          : from[a.index] < from[b.index];
  });
  return small;
}

void append_mesh_dims_key(std::string& key, const MeshDims& dims) {
  key += static_cast<char>(dims.size());
  for (const MeshDim dim : dims) key += static_cast<char>(dim.index());
}

}  // namespace

Tariff::Transfers Tariff::transfers_of(const ReshardPlan& plan) {
  Transfers transfers;
  for (const ReshardStep& step : plan.steps) {
    if (step.bytes > 0) transfers.push_back({step.kind, step.mesh_dims, step.bytes});
  }
  return transfers;
}

Tariff::Transfers Tariff::transfers(const ModelTensor& tensor, LayoutId from, LayoutId to,
                                    const ReshardOptions& options) {
  const DistAttr& start = layouts_[from];
  const DistAttr& goal = layouts_[to];
  const Size devices = mesh_.shard_count(layouts_.split_dims(from) | layouts_.split_dims(to) |
                                         start.partial.dims() | goal.partial.dims());
  const Shape& shape = tensor.shape;
  if (!start.sections.empty() || !goal.sections.empty() || shape.contains(0) ||
      std::none_of(shape.begin(), shape.end(), [&](Size size) { return size % devices == 0; })) {
    return transfers_of(plan_reshard(mesh_, shape, tensor.dtype, start, goal, options));
  }
  const Miniature small = miniature_of(shape, start.dims_mapping, goal.dims_mapping, devices);
  key_.clear();
  for (const PartialStatus* owed : {&start.partial, &goal.partial}) {
    append_key(key_, owed->dims());
    for (const MeshDim dim : owed->dims()) append_key(key_, (*owed)[dim]);
  }
  for (const auto [size, dim] : small.dims) {
    append_key(key_, size);
    append_mesh_dims_key(key_, start.dims_mapping[dim]);
    append_mesh_dims_key(key_, goal.dims_mapping[dim]);
  }
  const auto [entry, is_new] = known_.try_emplace(key_);
  if (is_new) {
    Shape sizes;
    DistAttr small_start({}, start.partial);
    DistAttr small_goal({}, goal.partial);
    for (const auto [size, dim] : small.dims) {
      sizes.push_back(size);
      small_start.dims_mapping.push_back(start.dims_mapping[dim]);
      small_goal.dims_mapping.push_back(goal.dims_mapping[dim]);
    }
    entry->second =
        transfers_of(plan_reshard(mesh_, sizes, DType::kUint8, small_start, small_goal, options));
  }
  const Size scale = checked_mul(small.scale, element_bytes(tensor.dtype));
  Transfers scaled = entry->second;
  for (Transfer& transfer : scaled) {
    if (__builtin_mul_overflow(transfer.bytes, scale, &transfer.bytes)) {
      transfer.bytes = kTooManyBytes;
    }
  }
  return scaled;
}

}  // namespace shardlens
