#pragma once

#include "shardlens/rule/builder.hpp"

namespace shardlens {

/// NumPy's einsum: `...`, an implicit output, diagonals and broadcast dims of size 1.
void describe_einsum(RuleBuilder& rule, const Call& call);

}  // namespace shardlens
