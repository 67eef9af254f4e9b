#pragma once

#include <string>
#include <vector>

#include "command.hpp"

namespace shardlens::app {

/// What the arguments ask for.
struct Invocation {
  /// With its flags set; null if there is only `text` to print, as for `--help`.
  Command* command = nullptr;
  std::string text;
  Format format = Format::kText;
  bool verbose = false;
};

/// Throws an Error for bad usage. `arguments` leaves out the program's name.
Invocation parse_command_line(std::vector<std::string> arguments);

}  // namespace shardlens::app
