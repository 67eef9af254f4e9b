#pragma once

#include <string_view>

#include "shardlens/core/request.hpp"

namespace shardlens {

/// The request that is measured for `op`: reshape, matmul, conv3d or layer_norm.
Request measured_request(std::string_view op);

}  // namespace shardlens
