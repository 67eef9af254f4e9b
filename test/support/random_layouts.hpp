#pragma once

#include <vector>

#include "shardlens/core/dist_attr.hpp"
#include "shardlens/verify/random.hpp"

namespace shardlens {

/// A legal layout in which each mesh dim is idle, splits a dim in any order, or owes one of
/// `reductions`.
inline DistAttr draw_any_layout(Random& random, int rank, const Mesh& mesh,
                                const std::vector<Reduction>& reductions) {
  DistAttr dist = DistAttr::replicated(rank);
  MeshDimSet rest = mesh.dims();
  while (!rest.empty()) {
    const MeshDim dim = MeshDims(rest)[static_cast<int>(random.below(rest.size()))];
    rest.erase(dim);
    const int role = static_cast<int>(random.below(rank + 2));
    if (role < rank) dist.dims_mapping[role].push_back(dim);
    if (role == rank && !reductions.empty())
      dist.partial.set(dim, reductions[random.below(length(reductions))]);
  }
  return dist;
}

}  // namespace shardlens
