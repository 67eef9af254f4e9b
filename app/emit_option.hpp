#pragma once

#include "option_values.hpp"
#include "shardlens/emit/emit.hpp"

namespace shardlens::app {

/// `--emit`
inline CLI::Option* declare_emit(CLI::App& parser, std::optional<EmitTarget>& target) {
  return parser.add_option("--emit", target, "Print the plan as a framework's code or settings")
      ->type_name("WORD")
      ->transform(one_of({kEmitTargetNames.begin(), kEmitTargetNames.end()}));
}

}  // namespace shardlens::app
