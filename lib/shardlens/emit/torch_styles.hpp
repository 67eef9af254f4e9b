#pragma once

#include <set>

#include "shardlens/emit/script.hpp"

namespace shardlens::emit {

/// What makes DTensor follow a program along some mesh dims. Every tensor is a DTensor there, so
/// the model sees whole shapes and computes the right numbers whatever is laid out wrongly. The
/// tables only decide what moves.
struct TorchStyles {
  /// By module: a style for `parallelize_module`.
  NameTable styles;
  /// The classes that those use.
  std::set<std::string_view> style_classes;
  /// The rest give placements. By parameter, for those that no style splits.
  NameTable parameters;
  /// By module: its output is redistributed, and so is that output's gradient.
  NameTable outputs;
  NameTable inputs;
  /// By tensor: those that are no module's output.
  NameTable activations;
};

/// Tells `script` what DTensor will do otherwise.
TorchStyles torch_styles_of(const Program& program, MeshDimSet dims, Script& script);

}  // namespace shardlens::emit
