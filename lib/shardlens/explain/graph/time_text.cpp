#include "shardlens/explain/graph/time_text.hpp"

#include <cmath>

namespace shardlens {

std::vector<TimePart> parts_of(const TimeSplit& split, const Mesh& mesh) {
  std::vector<TimePart> parts{{"compute", split.compute}};
  const auto add = [&](std::string name, double seconds, TimeUse use) {
    if (seconds > 0) parts.push_back({std::move(name), seconds, use});
  };
  add("recomputation", split.recompute, TimeUse::kRecompute);
  for (const auto& [dims, seconds] : split.exposed) {
    add("communication over " + mesh.label(MeshDims(dims)), seconds, TimeUse::kCommunication);
  }
  add("the pipeline's bubble", split.bubble, TimeUse::kBubble);
  add("the optimiser", split.optimizer, TimeUse::kOptimizer);
  return parts;
}

TimePart limit_of(const TimeSplit& split, const Mesh& mesh) {
  constexpr double kLeastShareThatLimits = 0.1;
  const std::vector<TimePart> parts = parts_of(split, mesh);
  const auto largest =
      std::max_element(parts.begin() + 1, parts.end(),
                       [](const TimePart& a, const TimePart& b) { return a.seconds < b.seconds; });
  const bool limits =
      largest != parts.end() && largest->seconds >= kLeastShareThatLimits * split.total();
  return limits ? *largest : parts.front();
}

std::string trust_text(const Program& program, const StepTime& time) {
  const Machine& machine = *program.model.machine;
  if (time.checked.runs > 0) {
    return cat("This is an estimate. On ", counted(time.checked.runs, "measured run"),
               " of dense transformers on ", machine.name, ", such estimates were off by ",
               percent_text(time.checked.median_error), " at the median, and by at most ",
               percent_text(time.checked.error_of_nine_in_ten), " for nine in ten.");
  }
  return cat("This is an estimate, and unchecked: no measured run ",
             machine.checked.runs == 0 ? cat("was on ", machine.name)
             : program.model.train     ? "had experts"
                                       : "was less than a whole training step",
             '.');
}

std::string percent_text(double share) { return cat(std::round(share * 1000) / 10, '%'); }

}  // namespace shardlens
