#pragma once

#include "shardlens/model/model.hpp"

namespace shardlens {

/// A forward pass without the layers that only repeat the one before.
struct AbridgedModel {
  /// Each layer that is left is a stage, with what comes after it; the first has what comes before.
  Model model;
  /// By layer of the whole model, the stage that stands for it. A model with no layers has one.
  std::vector<int> stand_ins;
};

/// Of each run of like layers, the first two and the last are left, since those at the ends have
/// other neighbours.
AbridgedModel abridge(Model model);

}  // namespace shardlens
