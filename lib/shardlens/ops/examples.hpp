#pragma once

#include <array>
#include <vector>

#include "shardlens/core/request.hpp"
#include "shardlens/ops/registry.hpp"

namespace shardlens {

/// Values for the free sizes `a` to `f` of an operator's examples.
using ExampleSizes = std::array<Size, 6>;

inline constexpr ExampleSizes kEvenExampleSizes{4, 6, 8, 2, 4, 6};

/// Small valid calls of an operator, gradients too, that between them reach each branch of its
/// rule. All inputs are replicated. An example that these sizes do not suit is left out.
std::vector<Call> example_calls(const Operator& op, const ExampleSizes& sizes = kEvenExampleSizes);

/// The first example on the mesh dp=2, mp=2, with a split that shows something.
Request example_request(const Operator& op);

/// The call of `forward`'s gradient operator, which must exist, with all inputs replicated.
Call gradient_call_of(const Call& forward);

}  // namespace shardlens
