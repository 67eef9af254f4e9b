#pragma once

#include "shardlens/core/request.hpp"

namespace shardlens {

/// Refuses a convolution whose input and filter split the input channels differently.
void check_channels_split_alike(const Request& request);

}  // namespace shardlens
