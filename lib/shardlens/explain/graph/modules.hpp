#pragma once

#include <string>

#include "shardlens/model/program.hpp"

namespace shardlens {

/// One device's share of a module, summed over the layers that repeat it.
struct ModuleShare {
  /// `model.layers.*.mlp`, or empty for what is in no module.
  std::string path;
  Size bytes = 0;
  Size collectives = 0;
  double flops = 0;
  Size parameter_bytes = 0;
};

/// The path of an operator's module, with `*` for the number of a repeated layer.
std::string module_of_all_layers(const ModelOp& op);

/// The modules that send, multiply or hold anything themselves, in the order in which they first
/// run. A collective counts for the operator that it stands beside, a parameter for its first
/// reader.
std::vector<ModuleShare> shares_by_module(const Program& program);

}  // namespace shardlens
