#pragma once

#include <string>

#include "shardlens/core/dist_attr.hpp"

// A dims_mapping for people: by the names of the mesh dims, or by index where they have none.

namespace shardlens {

/// `-1`, `dp` or `[dp, mp]`
std::string named_mapping(const MeshDims& dims, const Mesh& mesh);

/// `[dp, -1, [mp, sp]]`
std::string named_mapping(const DimsMapping& mapping, const Mesh& mesh);

}  // namespace shardlens
