#pragma once

#include "shardlens/estimate/peak.hpp"
#include "shardlens/estimate/step_time.hpp"

namespace shardlens {

/// What is sent along some mesh dims together.
struct Traffic {
  MeshDimSet mesh_dims;
  Size collectives = 0;
  Size bytes = 0;
};

/// Each figure is for the busiest device and one step, unless it says otherwise.
struct Totals {
  Size bytes = 0;
  std::vector<Traffic> traffic;
  /// The device of a pipeline that sends those.
  int busiest_sender = 0;
  /// Of the whole model, unsplit and with nothing recomputed.
  Size parameters = 0;
  double model_flops = 0;
  double flops = 0;
  Size parameter_bytes = 0;
  /// The gradients of parameters, after a backward pass.
  Size gradient_bytes = 0;
  /// The most that is alive at once of each, and of the two together.
  Size peak_activation_bytes = 0;
  Size peak_gathered_bytes = 0;
  Size peak_working_bytes = 0;
  OpId peak_op = kNoOp;
  /// With `train`: the most that any device has allocated.
  std::optional<Size> peak_bytes;

  [[nodiscard]] Size memory_bytes() const {
    if (peak_bytes) return *peak_bytes;
    return checked_add(checked_add(parameter_bytes, gradient_bytes), peak_working_bytes);
  }
};

/// A step on a machine.
struct StepTime {
  double seconds = 0;
  TimeSplit split;
  /// The share of the devices' peak rate that the model's FLOPs come to.
  double mfu = 0;
  /// Over all devices, for a model that reads a matrix of tokens.
  std::optional<double> tokens_per_second;
  /// The peak, with room for the allocator and the communication library.
  Size needed_bytes = 0;
  bool fits = false;
  /// With no runs if none that was measured is like this step.
  TimeCheck checked;
};

struct Estimate {
  Totals totals;
  /// By operator: the activation bytes that one device holds while it runs.
  std::vector<Size> live_bytes;
  /// With `train`: all that is allocated, and when. The peaks in `totals` are then those at the
  /// moment when the fullest device has most.
  std::optional<StepMemory> memory;
  /// With a machine.
  std::optional<StepTime> time;
};

Estimate estimate_of(const Program& program);

/// With room for the allocator and the communication library.
Size bytes_needed_for(Size peak_bytes);

}  // namespace shardlens
