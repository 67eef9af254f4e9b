#pragma once

#include "shardlens/planner/intent.hpp"

namespace shardlens {

/// For each forward operator, the mesh dims on which all that it reads and makes is pinned whole.
/// No framework shares out such work, and in a `shard_map` none could. Operators that an importer
/// made from one of the file's count as one.
std::vector<MeshDimSet> find_ops_pinned_whole(const Dataflow& flow, const Intent& intent);

}  // namespace shardlens
