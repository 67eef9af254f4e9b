#pragma once

#include <string>
#include <vector>

#include "shardlens/core/request.hpp"
#include "shardlens/rule/answer.hpp"

namespace shardlens {

/// One sentence on why a tensor's layout changed, or why it is partial.
struct Reason {
  Slot tensor;
  std::string text;
};

struct Explanation {
  /// For a view, `out[1] = Flatten(InputDim(0), InputDim(1))` for each dim. For other operators,
  /// the einsum notation and then which tensor gave each factor its mesh dims.
  std::vector<std::string> trace;
  std::vector<Reason> reasons;
};

Explanation explain(const Request& request, const Answer& answer);

/// The user's name for an input or output, or else the signature's.
std::string name_at(const Call& call, const Rule& rule, Slot slot);

/// The layout that the request gave a tensor. An output has one only in reverse.
std::optional<DistAttr> given_layout(const Request& request, const Rule& rule, Slot slot);

/// A name for each factor, as the notation has them: `m`, `k`, `n`.
std::vector<std::string> factor_names(const Rule& rule);

/// `m k, k n -> m n`. A merged dim is `(h d)`, a dim without a factor `1`, a scalar `()`.
std::string notation_of(const Rule& rule);

}  // namespace shardlens
