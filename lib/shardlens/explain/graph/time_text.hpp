#pragma once

#include <string>

#include "shardlens/estimate/estimate.hpp"

namespace shardlens {

enum class TimeUse : std::uint8_t { kCompute, kRecompute, kCommunication, kBubble, kOptimizer };

struct TimePart {
  /// `compute`, `communication over tp`, `the pipeline's bubble`
  std::string name;
  double seconds = 0;
  TimeUse use = TimeUse::kCompute;
};

/// Those that take any time, compute first.
std::vector<TimePart> parts_of(const TimeSplit& split, const Mesh& mesh);

/// The largest part that a plan could shrink, if it is a tenth of the step; otherwise compute.
TimePart limit_of(const TimeSplit& split, const Mesh& mesh);

/// That the time is an estimate, and how far off such estimates have been.
std::string trust_text(const Program& program, const StepTime& time);

/// `3.4%`
std::string percent_text(double share);

}  // namespace shardlens
