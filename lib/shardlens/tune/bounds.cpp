#include "shardlens/tune/bounds.hpp"

#include <algorithm>

#include "shardlens/estimate/estimate.hpp"

namespace shardlens {

void LayerStack::Times::add(const Times& other) {
  forward += other.forward;
  backward += other.backward;
  reducing += other.reducing;
  optimizing += other.optimizing;
  gathering += other.gathering;
  forward_compute += other.forward_compute;
}

LayerStack::Times LayerStack::Times::less(const Times& other) const {
  return {forward - other.forward,     backward - other.backward,
          reducing - other.reducing,   optimizing - other.optimizing,
          gathering - other.gathering, forward_compute - other.forward_compute};
}

LayerStack::LayerStack(const LayerCosts& costs, const Setup& setup, const Machine& machine)
    : kind_of_(costs.kind_of),
      devices_(static_cast<int>(setup.devices_in({Role::kPipeline}))),
      micro_batches_(setup.train.micro_batches),
      overlap_loss_(machine.reached.overlap_loss) {
  for (const LayerCost& layer : costs.kinds) {
    times_.push_back(times_of(layer, setup, machine));
    memory_.push_back(layer.memory);
  }
  before_.reserve(kind_of_->size() + 1);
  Times sum;
  before_.push_back(sum);
  for (const int kind : *kind_of_) {
    sum.add(times_[kind].own);
    before_.push_back(sum);
  }
}

LayerStack::LayerTimes LayerStack::times_of(const LayerCost& layer, const Setup& setup,
                                            const Machine& machine) const {
  Times own;
  for (const LayerPass& pass : layer.passes) {
    const double compute = pass.seconds + pass.launching;
    if (pass.phase == Phase::kOptimizer) {
      own.optimizing += compute;
      for (Segment::Traffic traffic : pass.traffic) {
        // A stage's parameters are one message, however many layers it has.
        traffic.sending.count = 0;
        (traffic.overlaps ? own.gathering : own.optimizing) +=
            seconds_of(machine, setup.mesh, traffic.sending);
      }
      continue;
    }
    double& turn = pass.phase == Phase::kForward ? own.forward : own.backward;
    turn += compute;
    if (pass.phase == Phase::kForward) own.forward_compute += compute;
    double room = compute;
    for (const bool once_a_step : {false, true}) {
      for (Segment::Traffic traffic : pass.traffic) {
        if (traffic.once_a_step != once_a_step) continue;
        // On one device, the gradients of all that is outside the layers are one message.
        if (!pass.is_layer && pass.phase == Phase::kBackward && devices_ == 1) {
          traffic.sending.count = 0;
        }
        (once_a_step ? own.reducing : turn) += exposed_seconds(traffic, setup.mesh, machine, room);
      }
    }
  }
  const auto sending = [&](const Handover& handover) {
    const MeshDims over(setup.roles.dims(Role::kPipeline));
    return seconds_of(machine, setup.mesh,
                      {StepKind::kCollectivePermute, over, handover.bytes, handover.tensors});
  };
  if (devices_ == 1) return {own};
  return {own, sending(layer.forward), sending(layer.backward)};
}

PipelineShape LayerStack::pipeline(Size virtual_stages) const {
  return {devices_, static_cast<int>(virtual_stages)};
}

LayerStack::Times LayerStack::stage_times(int stage, int stages) const {
  const std::vector<int>& kinds = *kind_of_;
  const int first = first_layer_of(stage, stages, length(kinds));
  const int last = first_layer_of(stage + 1, stages, length(kinds));
  Times times = before_[last].less(before_[first]);
  if (stage + 1 < stages) times.forward += times_[kinds[last - 1]].sending_forward;
  if (stage > 0) times.backward += times_[kinds[first - 1]].sending_backward;
  return times;
}

double LayerStack::optimizer_seconds(const Times& device) const {
  return device.optimizing + device.gathering -
         std::min(device.gathering, device.forward_compute) * (1 - overlap_loss_);
}

double LayerStack::least_seconds(Size virtual_stages) const {
  const int stages = pipeline(virtual_stages).stages();
  double filling = 0;
  double draining = 0;
  double first_reducing = 0;
  double reduced = 0;
  double optimizing = 0;
  for (int device = 0; device < devices_; ++device) {
    const Times first = stage_times(device, stages);
    Times all = first;
    for (int stage = device + devices_; stage < stages; stage += devices_) {
      all.add(stage_times(stage, stages));
    }
    if (device == 0) first_reducing = all.reducing;
    const double done =
        filling + (all.forward + all.backward) * static_cast<double>(micro_batches_);
    reduced = std::max(reduced, done + std::max(all.reducing, draining + first_reducing));
    optimizing = std::max(optimizing, optimizer_seconds(all));
    filling += first.forward;
    draining += first.backward;
  }
  return reduced + optimizing;
}

double LayerStack::played_seconds(Size virtual_stages) const {
  if (devices_ == 1) return least_seconds(virtual_stages);
  const PipelineShape shape = pipeline(virtual_stages);
  std::vector<TurnSeconds> turns;
  std::vector<Times> by_device(devices_);
  for (int stage = 0; stage < shape.stages(); ++stage) {
    const Times times = stage_times(stage, shape.stages());
    turns.push_back({times.forward, times.backward});
    by_device[shape.device_of(stage)].add(times);
  }
  const std::vector<double> ends = play_schedule(shape, micro_batches_, turns);
  double reduced = 0;
  double optimizing = 0;
  for (int device = 0; device < devices_; ++device) {
    reduced = std::max(reduced, ends[device] + by_device[device].reducing);
    optimizing = std::max(optimizing, optimizer_seconds(by_device[device]));
  }
  return reduced + optimizing;
}

/// All that is resident counts as `parameters`.
LayerMemory LayerStack::stage_memory(int stage, int stages) const {
  const std::vector<int>& kinds = *kind_of_;
  LayerMemory sum;
  const int last = first_layer_of(stage + 1, stages, length(kinds));
  for (int index = first_layer_of(stage, stages, length(kinds)); index < last; ++index) {
    const LayerMemory& layer = memory_[kinds[index]];
    const double held = sum.saved + sum.shared;
    sum.forward_peak = std::max(sum.forward_peak, held + layer.forward_peak);
    sum.backward_peak = std::max(sum.backward_peak + layer.gradients, held + layer.backward_peak);
    sum.parameters += layer.resident();
    sum.saved += layer.saved;
    sum.shared += layer.shared;
    sum.gradients += layer.gradients;
    sum.optimizer_peak += layer.optimizer_peak;
  }
  return sum;
}

/// Of all the moments of a step, it looks at the first backward turn, the last, and the optimiser.
Size LayerStack::needed_bytes(Size virtual_stages) const {
  const PipelineShape shape = pipeline(virtual_stages);
  double most = 0;
  for (int device = 0; device < devices_; ++device) {
    const Size begun =
        std::min(warm_up_turns(shape, device, micro_batches_) + 1, micro_batches_ * virtual_stages);
    const Size round = Size{devices_} * virtual_stages;
    double resident = 0;
    double at_first = 0;
    double at_last = 0;
    double at_optimizer = 0;
    for (int chunk = 0; chunk < shape.virtual_stages; ++chunk) {
      const LayerMemory stage = stage_memory(chunk * devices_ + device, shape.stages());
      const Size in_last_round =
          std::clamp<Size>(begun % round - Size{chunk} * devices_, 0, devices_);
      const Size in_whole_rounds = begun / round * devices_;
      const auto waiting = static_cast<double>(in_whole_rounds + in_last_round);
      resident += stage.parameters;
      at_first +=
          chunk + 1 < shape.virtual_stages
              ? waiting * stage.saved + stage.shared
              : (waiting - 1) * stage.saved + std::max(stage.forward_peak, stage.backward_peak);
      if (chunk == 0) at_last = stage.backward_peak;
      at_optimizer += stage.gradients + stage.optimizer_peak;
    }
    most = std::max(most, resident + std::max({at_first, at_last, at_optimizer}));
  }
  constexpr double kMostCounted = 0x1p61;
  return bytes_needed_for(static_cast<Size>(std::min(most, kMostCounted)));
}

}  // namespace shardlens
