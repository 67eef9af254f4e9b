#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardlens/emit/emit.hpp"
#include "shardlens/formats/plan_stack.hpp"
#include "shardlens/render/graph_page.hpp"
#include "shardlens/run/console.hpp"

namespace shardlens {

/// What the `graph` command is asked; each member is the flag of that name.
struct GraphRun {
  std::optional<std::string> model;
  std::optional<std::string> plan;
  PlanFlags plan_flags;
  std::optional<std::string> against;
  /// As a share: 0.05 for 5%.
  std::optional<double> max_growth;
  std::optional<EmitTarget> emit;
  bool backward = false;
  bool list = false;
  bool all = false;
  bool eager = false;
  bool program = false;
  bool strict = false;
  bool by_module = false;
  bool why_memory = false;
  GraphLook look;
  std::vector<std::string> tensors;
  std::vector<std::string> why;
  std::optional<Size> max_bytes;
  std::optional<Size> max_memory;
  std::optional<std::string> html;
  std::optional<std::string> trace;
  std::optional<std::string> observed;
};

/// Fails if a budget is exceeded or, under `strict`, anything is warned of,
/// and throws an Error for bad input.
Status run_graph(const GraphRun& run, const Console& console);

/// `4096`, `192MiB` or `1.5 GB`. Refuses anything else.
Size parse_byte_count(std::string_view text);

}  // namespace shardlens
