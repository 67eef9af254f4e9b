#pragma once

#include "shardlens/rule/builder.hpp"

namespace shardlens {

/// Describes an operator whose one output is `view` of input 0, which has shape `from`.
/// [4, 6] viewed as [2, 12] gets the factors `(a b) c -> a (b c)`, of sizes 2, 2 and 6.
void lower_view(RuleBuilder& rule, const Shape& from, View view);

/// Likewise for the view that `fill_reshape_view` makes of these shapes.
void lower_reshape(RuleBuilder& rule, const Shape& from, const Shape& to,
                   std::optional<int> inferred);

}  // namespace shardlens
