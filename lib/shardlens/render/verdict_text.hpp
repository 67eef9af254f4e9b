#pragma once

#include "shardlens/render/style.hpp"
#include "shardlens/verify/verify.hpp"

namespace shardlens {

/// `x [0, -1], y [-1, 1] -> out [0, 1] sum(mp)`, leaving out absent tensors.
std::string describe_layouts(const Call& call, const Mesh& mesh, const Layouts& layouts);

/// The verdict and its subject on one line; under it the layouts, if given, and the reason.
void render_verdict(std::string& out, const Style& style, const Verdict& verdict,
                    std::string_view subject, std::string_view layouts = {});

}  // namespace shardlens
