#pragma once

#include <vector>

#include "shardlens/core/call.hpp"

namespace shardlens {

bool has_run_time_sizes(const Call& call);

/// Calls with a number in place of each -1, likeliest first; the operator may refuse any of them.
/// A size that nothing else decides becomes a multiple of `unit`, plus `excess`.
std::vector<Call> with_sizes_chosen(const Call& call, Size unit, Size excess);

}  // namespace shardlens
