#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardlens/rule/assignment.hpp"

namespace shardlens {

/// One dim of one input or output.
struct SlotDim {
  Slot slot;
  int dim = 0;
};

/// A factor took a mesh dim because this tensor dim offered it.
struct Grant {
  SlotDim from;
  FactorId factor = 0;
  MeshDim mesh_dim;
};

/// A tensor dim offered a mesh dim, and its factor did not take it.
struct Loss {
  enum class Cause : std::uint8_t {
    kNoFactor,      ///< The dim has size 1 and is broadcast, made or dropped.
    kWhole,         ///< The factor cannot be split.
    kMinor,         ///< The factor is not the first of a merged dim.
    kIndivisible,   ///< The factor needs an even split, and this one is not.
    kMeshDimTaken,  ///< Another factor asked for the mesh dim first.
    kFactorTaken,   ///< The factor was offered other mesh dims first.
  };

  SlotDim from;
  MeshDim mesh_dim;
  Cause cause = Cause::kWhole;
};

/// The layouts that a call must run with, and the decisions behind them as data.
/// Shapes and dtypes, of outputs too, are in `rule`. `explain` puts the decisions into words.
struct Answer {
  Rule rule;
  Assignment assignment;
  Layouts layouts;
  SmallVector<Grant, 4> grants;
  SmallVector<Loss, 4> losses;
  /// Set when the layouts are a framework's own, and differ from the default's.
  std::optional<std::string> warning;
};

}  // namespace shardlens
