#pragma once

#include "shardlens/core/request.hpp"
#include "shardlens/rule/answer.hpp"

// How the default rules' answer differs from Paddle's.

namespace shardlens {

/// For `Answer::warning`. Mesh dims go by index, as they do in the rest of a JSON result. Golden
/// files may have stored these words.
std::string paddle_warning(const Request& request, const Answer& ours, const Answer& theirs);

/// An answer's warning, if it has one, with mesh dims by name.
std::optional<std::string> warning_for_people(const Request& request, const Answer& answer);

}  // namespace shardlens
