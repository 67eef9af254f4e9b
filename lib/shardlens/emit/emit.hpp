#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "shardlens/model/program.hpp"

namespace shardlens {

enum class EmitTarget : std::uint8_t { kTorch, kJax, kPaddle, kTorchtitan, kMegatron };

inline constexpr std::array<std::string_view, 5> kEmitTargetNames{"torch", "jax", "paddle",
                                                                  "torchtitan", "megatron"};

inline std::string_view name_of(EmitTarget target) {
  return kEmitTargetNames[static_cast<std::size_t>(target)];
}

/// A plan as a framework takes it.
struct Emitted {
  /// A whole file: Python, TOML for torchtitan, or bash for Megatron.
  std::string text;
  /// Where that runs something other than the plan, in whole sentences. The text has them too.
  std::vector<std::string> unexpressed;
};

/// Refuses a plan that the target cannot start at all, and says what to change.
Emitted emit_plan(EmitTarget target, const Program& program);

}  // namespace shardlens
