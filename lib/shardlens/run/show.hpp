#pragma once

#include <optional>
#include <string>

#include "shardlens/ops/infer.hpp"
#include "shardlens/run/pipeline.hpp"

namespace shardlens {

namespace limits {
/// Requests in one SVG file.
inline constexpr int kSvgRequests = 64;
}  // namespace limits

struct ShowSettings {
  RuleSet rules = RuleSet::kDefault;
  /// A process id.
  std::optional<Size> device;
  /// Where to write the picture. `-` prints it in place of the results.
  std::optional<std::string> svg_path;
  int width = 80;
};

/// Shows each request, or the inputs of a document that has no `op`. The SVG file is written only
/// if none is refused.
Status run_show(const BatchInput& input, const Console& console, const ShowSettings& settings);

}  // namespace shardlens
