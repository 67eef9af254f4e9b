#pragma once

#include <functional>

#include "shardlens/cost/machine.hpp"
#include "shardlens/model/model.hpp"

namespace shardlens {

/// All that the search decides about one plan.
struct Setup {
  Mesh mesh;
  Roles roles;
  TrainOptions train;

  [[nodiscard]] Size devices_in(std::initializer_list<Role> some) const {
    return mesh.shard_count(roles.dims(some));
  }
  bool operator==(const Setup& other) const {
    return mesh.shape() == other.mesh.shape() && roles == other.roles && train == other.train;
  }
};

/// A mesh dim that a plan may have.
struct MeshSlot {
  std::string name;
  SmallVector<Role, 2> roles;
  /// Left out, it is searched.
  std::optional<Size> size;
  /// Its role is tensor, and it is tried with and without sequence.
  bool may_split_sequence = false;
  /// Something refers to it, so it is in the mesh even at a size of 1.
  bool kept = false;
};

/// The members of `train` that are the search's to decide.
struct OpenOptions {
  bool micro_batches = true;
  bool virtual_stages = true;
  bool recompute = true;
  bool shard_optimizer = true;
  bool regather = true;

  bool operator==(const OpenOptions&) const = default;
};

/// What a model has that a role could share out.
struct ModelOutline {
  int layers = 0;
  /// Each is 0 where the model has no such thing, or does not say.
  Size sequence = 0;
  Size experts = 0;
  Size heads = 0;
  Size key_value_heads = 0;
  /// `sequence` counts tokens, and is not the height of an image.
  bool takes_tokens = false;
  /// Its attention is not one kernel, and so keeps its scores.
  bool stores_scores = false;
};

/// A model to train on some devices, with what the user has fixed of its plan.
struct Job {
  Size devices = 1;
  Size batch = 1;
  Machine machine;
  ModelOutline outline;
  /// In the customary order, which decides between plans that are otherwise alike.
  std::vector<MeshSlot> slots;
  /// The slots may not change places.
  bool keeps_order = false;
  /// The user has laid out some tensors, so the roles alone do not say what moves.
  bool has_pins = false;
  TrainOptions train;
  OpenOptions open;
  /// The forward pass as `graph` loads it under that plan. It is called from several threads.
  std::function<Model(const Setup&)> model_under;
};

}  // namespace shardlens
