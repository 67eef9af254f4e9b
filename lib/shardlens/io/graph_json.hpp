#pragma once

#include "shardlens/graph/plan.hpp"
#include "shardlens/io/json_value.hpp"
#include "shardlens/io/model_import.hpp"

namespace shardlens {

/// Reads a native graph, whose operators may come in any order. Of `plan` it takes the sizes, and
/// the mesh in place of the graph's own. An error about a binding has a path that starts with
/// `sizes` or `shapes`.
Model read_graph(JsonValue root, const Plan& plan = {},
                 UnfixedSizes unfixed = UnfixedSizes::kRefuse);

}  // namespace shardlens
