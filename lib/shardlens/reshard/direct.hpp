#pragma once

#include "shardlens/reshard/problem.hpp"

namespace shardlens {

/// Adds the steps from `start` to the goal that one would write by hand: each puts mesh dims
/// where the goal has them, or gets them out of the way. It always arrives, without any search.
void add_direct_steps(const ReshardProblem& problem, const DistAttr& start, ReshardPlan& plan);

}  // namespace shardlens
