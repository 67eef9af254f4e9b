#pragma once

#include <string>

#include "shardlens/estimate/peak.hpp"
#include "shardlens/render/graph_page.hpp"

namespace shardlens {

/// One line on the batch, the optimiser and whatever else of `train` is not as usual.
std::string describe_training(const Program& program);

/// What each stage holds at its peak, by kind. Of a long pipeline, unless all is asked for, only
/// the stages at both ends and the fullest.
void render_step_memory(const GraphPage& page, const StepMemory& memory);

/// The largest tensors at the peak, and what keeps each.
void render_holdings(const GraphPage& page, const StepMemory& memory);

}  // namespace shardlens
