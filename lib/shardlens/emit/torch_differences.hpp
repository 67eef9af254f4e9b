#pragma once

#include <optional>

#include "shardlens/emit/torch_mesh.hpp"

namespace shardlens::emit {

/// The dim of a parameter that the plan cuts over all of the sharded mesh dims, if `fully_shard`
/// can.
std::optional<int> fully_shard_dim(const Program& program, const TorchMesh& mesh, TensorId id);

/// Whether the loss works on logits that are split by class, as `loss_parallel` can have it do.
bool uses_loss_parallel(const Program& program, const TorchMesh& mesh);

/// Tells `script` where PyTorch's operators, replicas, stages and training step are not the plan's.
void list_torch_differences(const Program& program, const TorchMesh& mesh, Script& script);

}  // namespace shardlens::emit
