#pragma once

#include "shardlens/planner/intent.hpp"

namespace shardlens {

/// For each forward operator, the first that it repeats and is to be split like, or else itself.
std::vector<OpId> find_original_ops(const Dataflow& flow, const Intent& intent);

}  // namespace shardlens
