#pragma once

#include <functional>

#include "shardlens/explain/explain.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens {

/// `heads-split: reshape, forward, on mesh dp=2 mp=3`, as a whole line. The name may be empty.
void render_title(std::string& out, const Style& style, std::string_view name,
                  const Request& request);

/// A row for each tensor. A layout that had to change is shown as `given -> needed`.
void render_operands(std::string& out, const Style& style, const Request& request,
                     const Answer& answer);

/// The trace, the reasons and any warning, each after a blank line.
void render_explanation(std::string& out, const Style& style, const Request& request,
                        const Answer& answer);

}  // namespace shardlens
