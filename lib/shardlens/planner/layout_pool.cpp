#include "shardlens/planner/layout_pool.hpp"

namespace shardlens {
namespace {

/// Keeps the first `count` splits of a dim.
void keep_major_splits(DistAttr& dist, int dim, int count) {
  for (MeshDims& dims = dist.dims_mapping[dim]; dims.size() > count; dims.pop_back()) {
    dist.sections.erase(dims.back());
  }
}

/// How many of a dim's splits, from the major one, the two have in common.
int count_common_splits(const DistAttr& a, const DistAttr& b, int dim) {
  const MeshDims& ours = a.dims_mapping[dim];
  const MeshDims& theirs = b.dims_mapping[dim];
  int count = 0;
  while (count < std::min(ours.size(), theirs.size()) && ours[count] == theirs[count] &&
         a.sections[ours[count]] == b.sections[ours[count]]) {
    ++count;
  }
  return count;
}

}  // namespace

LayoutId LayoutPool::add(const DistAttr& dist) {
  const auto [entry, is_new] = ids_.try_emplace(dist, length(layouts_));
  if (is_new) {
    layouts_.push_back(dist);
    split_dims_.push_back(dist.split_dims());
  }
  return entry->second;
}

LayoutId LayoutPool::replicated(int rank) {
  while (length(replicated_) <= rank) {
    replicated_.push_back(add(DistAttr::replicated(length(replicated_))));
  }
  return replicated_[rank];
}

template <typename Change>
LayoutId LayoutPool::changed(Answers& answers, LayoutId id, int other, const Change& change) {
  const auto [entry, is_new] = answers.try_emplace(layout_pair_key(id, other));
  if (is_new) {
    DistAttr dist = layouts_[id];
    change(dist);
    entry->second = add(dist);
  }
  return entry->second;
}

LayoutId LayoutPool::restricted(LayoutId id, MeshDimSet kept) {
  const MeshDimSet dropped = split_dims_[id] - kept;
  if (dropped.empty() && layouts_[id].partial.empty()) return id;
  int bits = 0;
  for (const MeshDim dim : dropped) bits |= 1 << dim.index();
  return changed(restricted_, id, bits, [&](DistAttr& dist) {
    dist.partial = {};
    for (MeshDims& dims : dist.dims_mapping) {
      for (const MeshDim dim : std::exchange(dims, MeshDims())) {
        kept.contains(dim) ? dims.push_back(dim) : dist.sections.erase(dim);
      }
    }
  });
}

LayoutId LayoutPool::coarsened(LayoutId id, MeshDimSet kept) {
  if (layouts_[id].partial.empty() && (split_dims_[id] - kept).empty()) return id;
  DistAttr dist = layouts_[id];
  dist.partial = {};
  for (int dim = 0; dim < dist.dims_mapping.size(); ++dim) {
    const MeshDims& dims = dist.dims_mapping[dim];
    int count = 0;
    while (count < dims.size() && kept.contains(dims[count])) ++count;
    keep_major_splits(dist, dim, count);
  }
  return add(dist);
}

LayoutId LayoutPool::shared(LayoutId a, LayoutId b) {
  if (a == b && layouts_[a].partial.empty()) return a;
  return changed(shared_, a, b, [&](DistAttr& dist) {
    dist.partial = {};
    for (int dim = 0; dim < dist.dims_mapping.size(); ++dim) {
      keep_major_splits(dist, dim, count_common_splits(dist, layouts_[b], dim));
    }
  });
}

bool LayoutPool::agree_on(LayoutId a, LayoutId b, MeshDim mesh_dim) const {
  if (a == b || !(split_dims_[a] | split_dims_[b]).contains(mesh_dim)) return true;
  for (int dim = 0; dim < layouts_[a].dims_mapping.size(); ++dim) {
    if (count_common_splits(layouts_[a], layouts_[b], dim) > 0 &&
        layouts_[a].dims_mapping[dim][0] == mesh_dim) {
      return true;
    }
  }
  return false;
}

LayoutId LayoutPool::refined(LayoutId held, LayoutId offered) {
  const MeshDimSet unused = split_dims_[offered] - split_dims_[held];
  if (unused.empty()) return held;
  return changed(refined_, held, offered, [&](DistAttr& dist) {
    const DistAttr& more = layouts_[offered];
    for (int dim = 0; dim < dist.dims_mapping.size(); ++dim) {
      MeshDims& own = dist.dims_mapping[dim];
      if (count_common_splits(dist, more, dim) < own.size()) continue;
      while (own.size() < more.dims_mapping[dim].size() &&
             unused.contains(more.dims_mapping[dim][own.size()])) {
        own.push_back(more.dims_mapping[dim][own.size()]);
        dist.sections.set(own.back(), more.sections[own.back()]);
      }
    }
  });
}

}  // namespace shardlens
