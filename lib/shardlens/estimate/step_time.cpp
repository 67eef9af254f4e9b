#include "shardlens/estimate/step_time.hpp"

namespace shardlens {
namespace {

constexpr double kNotYet = -1;

class StepClock {
 public:
  StepClock(const Workload& workload, const Machine& machine, Timeline* timeline)
      : workload_(workload),
        machine_(machine),
        pipeline_(workload.pipeline),
        timeline_(timeline),
        passes_(pipeline_.stages()),
        devices_(pipeline_.devices) {}

  TimeSplit run() {
    for (const Segment& segment : workload_.segments) add(segment);
    take_turns();
    double reduced = 0;
    double optimizing = 0;
    for (const Device& device : devices_) {
      reduced = std::max(reduced, device.clock + device.reducing.total());
      optimizing = std::max(optimizing, device.optimizing.total());
    }
    TimeSplit busiest;
    for (int index = 0; index < pipeline_.devices; ++index) {
      const Device& device = devices_[index];
      TimeSplit busy = device.reducing;
      busy.add(device.optimizing);
      for (int stage = index; stage < pipeline_.stages(); stage += pipeline_.devices) {
        for (const TimeSplit& pass : passes_[stage]) {
          busy.add(pass, static_cast<double>(workload_.micro_batches));
        }
      }
      if (busy.total() > busiest.total()) busiest = busy;
      if (timeline_ == nullptr) continue;
      timeline_->endings.push_back(
          {device.clock, device.reducing.total(), reduced, device.optimizing.total()});
    }
    if (pipeline_.devices > 1)
      busiest.bubble = std::max(0.0, reduced + optimizing - busiest.total());
    return busiest;
  }

 private:
  struct Device {
    double clock = 0;
    /// Of one micro-batch's forward pass, which can hide the gathering of updated parameters.
    double forward_compute = 0;
    TimeSplit reducing;
    TimeSplit optimizing;
  };

  void expose(const Segment& segment, bool once_a_step, double& room, TimeSplit& split) const {
    for (const Segment::Traffic& traffic : segment.traffic) {
      if (traffic.once_a_step != once_a_step) continue;
      split.exposed[traffic.sending.mesh_dims.as_set()] +=
          exposed_seconds(traffic, workload_.mesh, machine_, room);
    }
  }

  void add(const Segment& segment) {
    Device& device = devices_[pipeline_.device_of(segment.stage)];
    const double seconds = seconds_of(machine_, segment.work, workload_.uses_cudnn);
    TimeSplit split;
    if (segment.phase == Phase::kOptimizer) {
      split.optimizer = seconds * (workload_.fused ? 1 : machine_.reached.optimizer_passes);
      expose(segment, true, device.forward_compute, split);
      device.optimizing.add(split);
    } else {
      split.compute = seconds;
      split.recompute = seconds_of(machine_, segment.recomputed, workload_.uses_cudnn);
      double room = split.compute + split.recompute;
      expose(segment, false, room, split);
      expose(segment, true, room, device.reducing);
      const bool is_forward = segment.phase == Phase::kForward;
      passes_[segment.stage][is_forward ? 0 : 1].add(split);
      if (is_forward) device.forward_compute += seconds;
    }
    if (timeline_ != nullptr) timeline_->segments.push_back(std::move(split));
  }

  void take_turns() {
    std::vector<TurnSeconds> by_stage;
    for (const auto& [forward, backward] : passes_) {
      by_stage.push_back({forward.total(), backward.total()});
    }
    const std::vector<double> ends =
        play_schedule(pipeline_, workload_.micro_batches, by_stage, timeline_);
    for (int device = 0; device < pipeline_.devices; ++device)
      devices_[device].clock = ends[device];
  }

  const Workload& workload_;
  const Machine& machine_;
  const PipelineShape& pipeline_;
  Timeline* timeline_;
  /// By stage: one micro-batch's forward pass, and its backward pass.
  std::vector<std::array<TimeSplit, 2>> passes_;
  std::vector<Device> devices_;
};

}  // namespace

double TimeSplit::communication() const {
  double sum = 0;
  for (const auto& [dims, seconds] : exposed) sum += seconds;
  return sum;
}

void TimeSplit::add(const TimeSplit& other, double times) {
  compute += other.compute * times;
  recompute += other.recompute * times;
  for (const auto& [dims, seconds] : other.exposed) exposed[dims] += seconds * times;
  bubble += other.bubble * times;
  optimizer += other.optimizer * times;
}

double exposed_seconds(const Segment::Traffic& traffic, const Mesh& mesh, const Machine& machine,
                       double& room) {
  const double seconds = seconds_of(machine, mesh, traffic.sending);
  const double hidden = traffic.overlaps ? std::min(seconds, room) : 0;
  room -= hidden;
  return seconds - hidden * (1 - machine.reached.overlap_loss);
}

std::vector<double> play_schedule(const PipelineShape& pipeline, Size micro_batches,
                                  const std::vector<TurnSeconds>& by_stage, Timeline* timeline) {
  const int stages = pipeline.stages();
  if (stages == 1 && timeline == nullptr) {
    return {(by_stage[0].forward + by_stage[0].backward) * static_cast<double>(micro_batches)};
  }
  std::vector<std::array<double, 2>> ends(static_cast<std::size_t>(stages * micro_batches),
                                          {kNotYet, kNotYet});
  const auto end_of = [&](int stage, Size micro_batch, bool backward) -> double& {
    return ends[micro_batch * stages + stage][backward ? 1 : 0];
  };
  const auto ready_at = [&](const StageTurn& turn) {
    if (!turn.backward)
      return turn.stage == 0 ? 0 : end_of(turn.stage - 1, turn.micro_batch, false);
    const bool is_last = turn.stage == stages - 1;
    return end_of(is_last ? turn.stage : turn.stage + 1, turn.micro_batch, !is_last);
  };
  std::vector<std::vector<StageTurn>> schedules;
  for (int device = 0; device < pipeline.devices; ++device) {
    schedules.push_back(schedule_of(pipeline, device, micro_batches));
  }
  if (timeline != nullptr) timeline->turns.resize(schedules.size());
  std::vector<double> clocks(schedules.size());
  std::vector<std::size_t> done(schedules.size());
  for (bool moved = true; std::exchange(moved, false);) {
    for (int device = 0; device < pipeline.devices; ++device) {
      for (std::size_t& next = done[device]; next < schedules[device].size(); ++next) {
        const StageTurn& turn = schedules[device][next];
        if (ready_at(turn) == kNotYet) break;
        const double start = std::max(clocks[device], ready_at(turn));
        const TurnSeconds& stage = by_stage[turn.stage];
        const double taken = turn.backward ? stage.backward : stage.forward;
        end_of(turn.stage, turn.micro_batch, turn.backward) = clocks[device] = start + taken;
        if (timeline != nullptr) timeline->turns[device].push_back({turn, start, taken});
        moved = true;
      }
    }
  }
  return clocks;
}

TimeSplit time_step(const Workload& workload, const Machine& machine, Timeline* timeline) {
  return StepClock(workload, machine, timeline).run();
}

}  // namespace shardlens
