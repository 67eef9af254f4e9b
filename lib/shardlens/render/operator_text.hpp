#pragma once

#include "shardlens/ops/registry.hpp"
#include "shardlens/render/style.hpp"

namespace shardlens {

/// The names of all operators, family by family.
void render_operator_list(std::string& out, const Style& style);

/// An operator's signature and attributes, and a command line that runs it, with its output.
void render_operator(std::string& out, const Style& style, const Operator& op);

}  // namespace shardlens
