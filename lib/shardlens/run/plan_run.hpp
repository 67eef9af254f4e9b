#pragma once

#include <optional>
#include <string>

#include "shardlens/emit/emit.hpp"
#include "shardlens/formats/job_files.hpp"
#include "shardlens/run/console.hpp"

namespace shardlens {

namespace limits {
inline constexpr int kPlansShown = 1000;
}  // namespace limits

/// What the `plan` command is asked; each member is the flag of that name.
struct PlanRun {
  std::string model;
  std::optional<std::string> plan;
  JobTerms terms;
  int top = 5;
  std::optional<int> pick;
  std::optional<EmitTarget> emit;
  std::optional<std::string> html;
  bool exhaustive = false;
  int jobs = 0;
  /// The columns of the window, if there is one.
  std::optional<int> width;
};

/// Fails if no plan fits, and throws an Error for bad input.
Status run_plan(const PlanRun& run, const Console& console);

}  // namespace shardlens
