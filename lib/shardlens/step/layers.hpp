#pragma once

#include "shardlens/model/model.hpp"

namespace shardlens {

/// Numbers the layers of a model that has only its forward pass. A layer is a run of operators that
/// reads at least two matrices of parameters. It is a numbered module, such as `model.layers.3`,
/// or, in a model that names no such modules, a run that repeats.
void mark_layers(Model& model);

/// For a model whose layers are marked.
int layer_count(const Model& model);

}  // namespace shardlens
