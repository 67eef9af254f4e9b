#pragma once

#include <optional>

#include "shardlens/verify/forward_view.hpp"
#include "shardlens/verify/sketch.hpp"
#include "shardlens/verify/verify.hpp"

namespace shardlens {

/// For layouts that are legal on the inputs.
ClaimedLayouts claimed_layouts(const ForwardView& view, const Layouts& layouts);

/// A small call and mesh with the same facts as a forward call whose sizes are all known; see
/// Sketch. At worst they are the real ones. Throws an Error if the sizes do not suit the operator.
Twin find_twin(const Call& forward, const Mesh& mesh, const ClaimedLayouts& layouts);

}  // namespace shardlens
