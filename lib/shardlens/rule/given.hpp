#pragma once

#include <optional>
#include <string>

#include "shardlens/core/request.hpp"
#include "shardlens/rule/rule.hpp"

namespace shardlens {

/// The user's name for an input or output, or else the signature's.
std::string name_at(const Call& call, const Rule& rule, Slot slot);

/// The layout that the request gave a tensor. An output has one only in reverse.
std::optional<DistAttr> given_layout(const Request& request, const Rule& rule, Slot slot);

/// Refuses an illegal layout, and outputs whose number or shapes are not the operator's.
void validate_given(const Request& request, const Rule& rule);

}  // namespace shardlens
