#pragma once

#include <map>

#include "shardlens/estimate/workload.hpp"
#include "shardlens/step/schedule.hpp"

namespace shardlens {

/// Where some seconds go.
struct TimeSplit {
  double compute = 0;
  double recompute = 0;
  /// What compute does not hide, by the mesh dims that it is sent along.
  std::map<MeshDimSet, double> exposed;
  /// Waiting for the other stages of a pipeline.
  double bubble = 0;
  double optimizer = 0;

  [[nodiscard]] double communication() const;
  [[nodiscard]] double total() const {
    return compute + recompute + communication() + bubble + optimizer;
  }
  void add(const TimeSplit& other, double times = 1);
};

/// What the devices of a pipeline do when, in seconds from the start of the step.
struct Timeline {
  struct Turn {
    StageTurn turn;
    double start = 0;
    double seconds = 0;
  };
  /// What follows the last backward pass.
  struct Ending {
    double start = 0;
    double reducing = 0;
    double optimizer_start = 0;
    double optimizing = 0;
  };

  /// Both by device.
  std::vector<std::vector<Turn>> turns;
  std::vector<Ending> endings;
  /// By segment of the workload, for one micro-batch.
  std::vector<TimeSplit> segments;
};

/// What is left of a collective once `room` seconds of compute have hidden what they can. Takes
/// what they hid off `room`.
double exposed_seconds(const Segment::Traffic& traffic, const Mesh& mesh, const Machine& machine,
                       double& room);

/// What one stage takes for a micro-batch.
struct TurnSeconds {
  double forward = 0;
  double backward = 0;
};

/// By device, when its last turn ends. Each turn starts once its device is free and the stage
/// before it has handed on.
std::vector<double> play_schedule(const PipelineShape& pipeline, Size micro_batches,
                                  const std::vector<TurnSeconds>& by_stage,
                                  Timeline* timeline = nullptr);

/// The step of the device that is busy for longest. Its total is the time of the whole step.
TimeSplit time_step(const Workload& workload, const Machine& machine, Timeline* timeline = nullptr);

}  // namespace shardlens
