#pragma once

#include "shardlens/formats/layout_json.hpp"
#include "shardlens/model/plan.hpp"

namespace shardlens {

/// The layout that `value` gives a tensor, validated. It is an object with such members, or what
/// one of them would hold. A dims_mapping that is too short leaves the last dims whole.
LayoutPin read_pin(JsonValue value, const ModelTensor& tensor, const Mesh& mesh);

}  // namespace shardlens
