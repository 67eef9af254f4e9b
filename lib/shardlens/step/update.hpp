#pragma once

#include "shardlens/step/precision.hpp"

namespace shardlens {

/// Whether gradients are added up in buffers that stay from one step to the next, as they are over
/// micro-batches, in DDP's buckets and beside Megatron's master copy.
bool has_gradient_buffers(const TrainOptions& options, const Mesh& mesh, const Roles& roles);
bool has_gradient_buffers(const Model& model);

/// For a model with its backward pass: takes each parameter's gradient to where it is reduced, in
/// the type that it is reduced in, and adds the optimiser with its state. `types` are by tensor.
void add_update(Model& model, const std::vector<ParameterTypes>& types);

}  // namespace shardlens
