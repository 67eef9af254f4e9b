#pragma once

#include "shardlens/emit/script.hpp"

namespace shardlens::emit {

/// A program's mesh as PyTorch uses it. Each mesh dim of several devices is in at most one set.
class TorchMesh {
 public:
  explicit TorchMesh(const Program& program);

  [[nodiscard]] MeshDimSet pipeline() const { return pipeline_; }
  /// Along these two each device runs the model on its own inputs, and gradients are averaged.
  [[nodiscard]] MeshDimSet replicated() const { return replicated_; }
  [[nodiscard]] MeshDimSet sharded() const { return sharded_; }
  /// Along these, parameters and activations are DTensors.
  [[nodiscard]] MeshDimSet tensor() const { return tensor_; }
  /// Otherwise DistributedDataParallel will do, or nothing.
  [[nodiscard]] bool uses_fully_shard() const { return uses_fully_shard_; }

  /// Defines `make_mesh`.
  void write(Script& script) const;
  [[nodiscard]] std::string_view imports() const;

  /// Code for the part of `mesh` along these dims, and for them as one dim.
  [[nodiscard]] std::string slice(MeshDimSet dims) const;
  [[nodiscard]] std::string flattened(MeshDimSet dims, std::string_view name) const;
  /// Lines that leave the mesh for `fully_shard` in `replicas`.
  void write_replicas(Script& script) const;

 private:
  [[nodiscard]] bool is_as_given() const;
  [[nodiscard]] std::string unused_name(std::string name) const;

  const Mesh& mesh_;
  std::vector<std::string> names_;
  MeshDimSet pipeline_;
  MeshDimSet replicated_;
  MeshDimSet sharded_;
  MeshDimSet tensor_;
  bool uses_fully_shard_ = false;
  /// PyTorch slices a mesh only in the order of its dims, so they may have to be put in another.
  std::vector<MeshDim> order_;
};

}  // namespace shardlens::emit
