#pragma once

#include <functional>

#include "shardlens/model/model.hpp"
#include "shardlens/model/names.hpp"

namespace shardlens {

/// After a tensor's name, it names the tensor's gradient.
inline constexpr std::string_view kGradientSuffix = "@GRAD";

/// A layout, and how much of it is left to the planner; see ModelTensor.
struct LayoutPin {
  DistAttr layout;
  MeshDimSet open_mesh_dims;
  Axes closed_dims;

  /// `open` are the mesh dims that may split `open_dims` further.
  static LayoutPin with_open_dims(DistAttr layout, MeshDimSet open, const Axes& open_dims);
  /// In place of any pin that the tensor has.
  void apply_to(ModelTensor& tensor) const;

  bool operator==(const LayoutPin&) const = default;
};

/// The layout of a tensor's gradient. Refuses a pin that leaves any of it open.
DistAttr gradient_layout(const LayoutPin& pin, const ModelTensor& tensor);

/// A layout as a plan gives it. Most spellings leave the rank to the tensor.
using Pin = std::function<LayoutPin(const ModelTensor&)>;

/// What one plan says about a model's tensors.
struct Plan {
  template <typename Value>
  struct Entry {
    /// A name or a glob.
    std::string pattern;
    Value value;
  };

  /// The order of entries means nothing: the narrowest that matches a tensor wins.
  std::vector<Entry<Pin>> shard;
  std::vector<Entry<bool>> requires_grad;
};

/// Pins the tensors that the plan names, in place of any pins that they have. One that splits only
/// over mesh dims that a style left open is added to the style's. Refuses, with the path
/// within the plan, a pattern that matches nothing, two that disagree where neither is the
/// narrower, and a layout that does not fit its tensor.
void apply_plan(const Plan& plan, Model& model);

/// Adds what `other` does over some mesh dims to `dist`, as splits within those that it has.
void add_minor_splits(DistAttr& dist, const DistAttr& other, MeshDimSet over);

/// Moves a model to a mesh. Its own pins and roles follow their mesh dims' names or, where either
/// mesh has none, their positions. A split over a mesh dim that is gone is refused.
void place_on_mesh(Model& model, const Mesh& mesh);

}  // namespace shardlens
