#pragma once

#include "shardlens/core/request.hpp"
#include "shardlens/rule/answer.hpp"

namespace shardlens {

/// Paddle's own answer, mistakes and refusals included. Refuses the operators not declared below.
Answer infer_as_paddle(const Request& request);

/// reshape, flatten and their gradients.
Answer paddle_view(const Request& request);
Answer paddle_conv3d(const Request& request);
Answer paddle_conv3d_grad(const Request& request);

}  // namespace shardlens
