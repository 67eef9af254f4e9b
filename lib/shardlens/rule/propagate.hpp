#pragma once

#include "shardlens/core/request.hpp"
#include "shardlens/rule/answer.hpp"

namespace shardlens {

/// Fills in the rest of an answer from its rule. The deciding tensors are visited in order, dim by
/// dim: a factor takes the first mesh dims offered to it, and a mesh dim goes to the first factor
/// that asks. Refuses a request whose layouts are illegal, or whose outputs disagree with the rule.
void propagate(const Request& request, Answer& answer);

}  // namespace shardlens
