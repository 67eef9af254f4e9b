#pragma once

#include "shardlens/rule/builder.hpp"

namespace shardlens {

/// An operator whose rule is in its attributes: `rule`, `whole`, `sizes` and `reduction`.
void describe_custom(RuleBuilder& rule, const Call& call);

}  // namespace shardlens
