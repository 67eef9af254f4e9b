#pragma once

#include "shardlens/core/request.hpp"
#include "shardlens/rule/answer.hpp"

namespace shardlens {

enum class RuleSet : std::uint8_t {
  kDefault,  ///< Never computes the wrong numbers, and is otherwise Paddle's.
  kPaddle,   ///< Paddle's own answers, right or wrong, for the few operators that have them.
};

/// The layouts that the request's operator must run with. Throws an Error to refuse.
Answer infer(const Request& request, RuleSet rules = RuleSet::kDefault);

}  // namespace shardlens
