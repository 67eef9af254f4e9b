#pragma once

#include "shardlens/emit/emit.hpp"

namespace shardlens::emit {

Emitted for_torch(const Program& program);
Emitted for_jax(const Program& program);
Emitted for_paddle(const Program& program);
Emitted for_torchtitan(const Program& program);
Emitted for_megatron(const Program& program);

}  // namespace shardlens::emit
