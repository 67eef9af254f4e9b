#pragma once

#include <optional>

#include "shardlens/emit/torch_mesh.hpp"

namespace shardlens::emit {

/// The dim of a parameter that the plan cuts over all of the sharded mesh dims, if `fully_shard`
/// can.
std::optional<int> fully_shard_dim(const Program& program, const TorchMesh& mesh, TensorId id);

/// Tells `script` where PyTorch's replicas, stages and training step are not the plan's.
void list_torch_differences(const Program& program, const TorchMesh& mesh, Script& script);

}  // namespace shardlens::emit
