#pragma once

#include "shardlens/rule/builder.hpp"

namespace shardlens {

/// Every pair of layouts that Paddle's kernel accepts is a permutation of the dims.
void describe_transfer_layout(RuleBuilder& rule, const Call& call);

}  // namespace shardlens
