#pragma once

#include "shardlens/emit/emit.hpp"
#include "shardlens/run/console.hpp"

namespace shardlens {

/// Prints a program as the target takes it. Returns whether that expresses all of it.
bool print_emitted(EmitTarget target, const Program& program, const Console& console);

}  // namespace shardlens
