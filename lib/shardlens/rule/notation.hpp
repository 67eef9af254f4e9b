#pragma once

#include <string>
#include <vector>

#include "shardlens/rule/rule.hpp"

namespace shardlens {

/// A name for each factor, as the notation has them: `m`, `k`, `n`.
std::vector<std::string> factor_names(const Rule& rule);

/// `m k, k n -> m n`. A merged dim is `(h d)`, a dim without a factor `1`, a scalar `()`.
std::string notation_of(const Rule& rule);
void append_notation(std::string& out, const Rule& rule, const std::vector<std::string>& names);

}  // namespace shardlens
