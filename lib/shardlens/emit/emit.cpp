#include "shardlens/emit/emit.hpp"

#include "shardlens/emit/targets.hpp"

namespace shardlens {

Emitted emit_plan(EmitTarget target, const Program& program) {
  constexpr std::array kWriters{emit::for_torch, emit::for_jax, emit::for_paddle,
                                emit::for_torchtitan, emit::for_megatron};
  static_assert(kWriters.size() == kEmitTargetNames.size());
  return kWriters[static_cast<std::size_t>(target)](program);
}

}  // namespace shardlens
