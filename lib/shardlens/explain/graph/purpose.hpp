#pragma once

#include <string_view>

#include "shardlens/model/program.hpp"

namespace shardlens {

/// What a tensor is to the step: `parameter`, `gradient of an activation`, `optimiser state`.
std::string_view nature_of(const Program& program, TensorId id);

/// What a collective is for, where no operator waits for it: `the model's output`.
std::string_view purpose_of(const Program& program, const Collective& collective);

}  // namespace shardlens
