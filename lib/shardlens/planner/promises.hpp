#pragma once

#include "shardlens/planner/intent.hpp"

namespace shardlens {

/// What a tensor is, as far as the roles' promises go.
enum class Cargo : std::uint8_t { kActivation, kWeight, kWeightGradient, kOptimiserState };

/// What the roles allow: which ways an operator may run, and what may move along a mesh dim.
class Promises {
 public:
  Promises(const Dataflow& flow, const Intent& intent);

  /// Whether an operator that leads its unit may have `mesh_dim` do what it does in `way`.
  [[nodiscard]] bool allows(OpId op, const Way& way, MeshDim mesh_dim) const;
  /// The mesh dims along which this operator's gradient, or this operator of the backward pass,
  /// lets a partial sum through, so that a parameter's gradient is reduced once, at the end.
  [[nodiscard]] MeshDimSet passes_gradient_on(OpId op) const;

  [[nodiscard]] Cargo cargo_of(TensorId id) const;
  /// The role whose promise such a collective breaks, if any.
  [[nodiscard]] std::optional<Role> broken_by(Cargo cargo, StepKind kind,
                                              const MeshDims& mesh_dims) const;

 private:
  [[nodiscard]] bool allows_on_tokens(OpId op, const Way& way, MeshDim mesh_dim) const;
  [[nodiscard]] bool allows_on_weights(OpId op, const Way& way, MeshDim mesh_dim) const;
  [[nodiscard]] bool reads_experts(OpId op, MeshDim mesh_dim) const;
  [[nodiscard]] bool reads_stack(OpId op) const;

  const Dataflow& flow_;
  const Intent& intent_;
  const Roles& roles_;
  /// By operator.
  std::vector<MeshDimSet> whole_on_;
  /// For each weight: the mesh dims on which a pin decides it, and those on which its gradient is a
  /// sum over the devices' tokens.
  std::vector<MeshDimSet> decided_on_;
  std::vector<MeshDimSet> summed_on_;
};

}  // namespace shardlens
