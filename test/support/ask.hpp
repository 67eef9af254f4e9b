#pragma once

#include <string>
#include <string_view>

#include "shardlens/ops/infer.hpp"

namespace shardlens {

/// A request in one line, in the syntax of the flags: the operator, the mesh, the inputs, then
/// attributes, and after `<-` the outputs of a reverse request.
/// `sum 2,3 8,12:0,1 axis=1`; `_` stands for a space inside `rule=`.
Request request_in_line(std::string_view line);

/// The answer's layouts in brief: `[0, 1] -> [0] sum(1)`. An absent tensor is `none`.
std::string layouts_for(std::string_view line, RuleSet rules = RuleSet::kDefault);

/// The shapes of the outputs: `[8] [8]`.
std::string shapes_for(std::string_view line);

/// The trace and the reasons, a line each.
std::string explanation_for(std::string_view line, RuleSet rules = RuleSet::kDefault);

/// `<code> at <pointer>: <message>`, or `accepted`.
std::string refusal_for(std::string_view line, RuleSet rules = RuleSet::kDefault);

}  // namespace shardlens
