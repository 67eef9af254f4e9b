#pragma once

#include "shardlens/graph/plan.hpp"
#include "shardlens/io/json_value.hpp"

namespace shardlens {

/// Layouts are read on the plan's own mesh or, if it has none, on the model's.
Plan read_plan(JsonValue root, const std::optional<Mesh>& model_mesh = {});

}  // namespace shardlens
