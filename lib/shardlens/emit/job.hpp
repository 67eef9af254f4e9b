#pragma once

#include "shardlens/emit/facts.hpp"
#include "shardlens/emit/script.hpp"

// For trainers that bring their own model and take only degrees of parallelism.

namespace shardlens::emit {

/// How attention gets at the rest of a split sequence.
enum class ContextMethod : std::uint8_t { kRing, kGather, kByHeads };

/// The training of a language model, in the terms that such trainers share.
struct Job {
  /// Refuses what is no training step on tokens, and a mesh dim with no role.
  Job(const Program& planned, std::string_view trainer_name);

  [[nodiscard]] Size size(MeshDimSet dims) const { return program.mesh.shard_count(dims); }
  [[nodiscard]] bool overlaps(Role role) const;
  [[nodiscard]] ContextMethod context_method() const;

  /// Whether the mesh has these groups of dims in this order, outermost first.
  [[nodiscard]] bool is_in_order(std::initializer_list<MeshDimSet> groups) const;
  /// Says so unless it has. `order` is the trainer's, in its own words.
  void compare_order(Script& script, std::initializer_list<MeshDimSet> groups,
                     std::string_view order) const;
  /// Says where the plan does not split as Megatron does, or moves what its roles would not.
  void compare_layouts(Script& script) const;
  /// Refuses a sequence that the devices of these dims, `times` over, do not divide.
  void require_sequence_to_divide(MeshDimSet dims, Size times) const;

  const Program& program;
  std::string_view trainer;
  TrainOptions train;
  Precision types;
  MeshDimSet pipeline;
  MeshDimSet tensor;
  MeshDimSet context;
  /// Those that split the batch, and of them those that store parameters in shards.
  MeshDimSet batch;
  MeshDimSet sharded;
  /// Those that share out the experts, and those that split each expert's matrices.
  MeshDimSet experts;
  MeshDimSet within_experts;
  bool has_experts = false;
  bool splits_sequence = false;
  /// In sequences: one replica's micro-batch, and the step of all replicas.
  Size micro_batch = 1;
  Size global_batch = 1;
  Size sequence = 1;
};

}  // namespace shardlens::emit
