#include "shardlens/tune/layer_costs.hpp"

#include <algorithm>
#include <set>

#include "shardlens/core/shard.hpp"
#include "shardlens/estimate/peak.hpp"
#include "shardlens/planner/planner.hpp"
#include "shardlens/tune/abridge.hpp"

namespace shardlens {
namespace {

/// The mesh keeps that dim, so that the others lie over the nodes as they will.
void leave_pipeline_idle(Model& model) {
  Roles roles;
  for (const MeshDim dim : model.roles.dims() - model.roles.dims(Role::kPipeline)) {
    for (const Role role : model.roles.of(dim)) roles.add(dim, role);
  }
  model.roles = roles;
  model.train.value().virtual_stages = 1;
}

void add_passes(const Program& program, const Machine& machine, std::vector<LayerCost>& layers) {
  Workload workload = workload_of(program);
  for (Segment& segment : workload.segments) {
    segment.work.add(segment.recomputed, 1);
    const double factor = segment.phase == Phase::kOptimizer && !workload.fused
                              ? machine.reached.optimizer_passes
                              : 1;
    const double launching =
        std::exchange(segment.work.launches, 0) * machine.reached.launch_seconds;
    layers[segment.stage].passes.push_back(
        {segment.phase, segment.layer != kNoLayer,
         factor * seconds_of(machine, segment.work, workload.uses_cudnn), factor * launching,
         std::move(segment.traffic)});
  }
}

/// A tensor is sent on from each stage between the one that makes it and one that reads it.
void add_handovers(const Program& program, std::vector<LayerCost>& layers) {
  const Model& model = program.model;
  constexpr int kNowhere = -1;
  std::vector<int> made_in(model.tensors.size(), kNowhere);
  std::set<std::pair<TensorId, int>> sent;
  for (const Instruction& run : program.instructions) {
    if (run.kind != Instruction::Kind::kRun || run.phase == Phase::kOptimizer) continue;
    for (const CopyId copy : run.inputs) {
      const TensorId id = copy == kNoCopy ? kNoTensor : program.copies[copy].tensor;
      if (id == kNoTensor || made_in[id] == kNowhere) continue;
      const ModelTensor& tensor = model.tensors[id];
      // A stage has its own copy of a shared parameter.
      if (program.tensors[tensor.gradient_of == kNoTensor ? id : tensor.gradient_of].weight)
        continue;
      const auto [first, last] = std::minmax(made_in[id], run.stage);
      for (int stage = first; stage < last; ++stage) {
        if (!sent.emplace(id, stage).second) continue;
        Handover& handover = made_in[id] == first ? layers[stage].forward : layers[stage].backward;
        handover.bytes += static_cast<double>(
            local_bytes(tensor.shape, tensor.dtype, program.layout_of(id), program.mesh));
        handover.tensors += 1;
      }
    }
    for (const CopyId copy : run.outputs) {
      if (copy != kNoCopy) made_in[program.copies[copy].tensor] = run.stage;
    }
  }
}

class LayerMemoryFinder {
 public:
  LayerMemoryFinder(const Program& program, LayerPart part, std::vector<LayerCost>& layers)
      : program_(program),
        part_(part),
        layers_(layers),
        changes_(program.instructions.size() + 1) {}

  void run() {
    for (const Allocation& allocation : find_allocations(program_)) add(allocation);
    std::vector<double> live(layers_.size());
    double states = 0;
    for (int index = 0; index < length(program_.instructions); ++index) {
      for (const auto& [layer, bytes] : changes_[index]) live[layer] += bytes;
      const Instruction& instruction = program_.instructions[index];
      if (instruction.phase == Phase::kOptimizer) continue;
      LayerMemory& memory = layers_[instruction.stage].memory;
      double& peak =
          instruction.phase == Phase::kForward ? memory.forward_peak : memory.backward_peak;
      peak = std::max(peak, live[instruction.stage]);
    }
    for (const LayerCost& layer : layers_) states += layer.memory.state;
    for (LayerCost& layer : layers_) {
      if (states > 0)
        layer.memory.optimizer_peak += optimizer_scratch_ * layer.memory.state / states;
    }
  }

 private:
  [[nodiscard]] bool is_constant_source(const Allocation& allocation) const {
    return allocation.copy != kNoCopy &&
           program_.model.tensors[program_.copies[allocation.copy].tensor].role ==
               TensorRole::kConstant;
  }

  static double& resident_part(LayerMemory& memory, MemoryKind kind) {
    if (kind == MemoryKind::kParameters) return memory.parameters;
    if (kind == MemoryKind::kOptimizerState) return memory.state;
    return kind == MemoryKind::kGradients ? memory.gradient_buffers : memory.inputs;
  }

  void count_weights(const Allocation& allocation, LayerCost& layer) const {
    const Instruction& first = program_.instructions[allocation.first];
    LayerWeights& weights =
        program_.model.ops[first.op].layer == kNoLayer ? layer.outside : layer.inside;
    const auto bytes = static_cast<double>(allocation.bytes);
    if (first.phase == Phase::kOptimizer) return;
    if (allocation.kind == MemoryKind::kParameters) weights.stored += bytes;
    if (allocation.kind == MemoryKind::kGathered && first.phase == Phase::kForward) {
      weights.cast += bytes;
    }
    if (allocation.kind == MemoryKind::kGradients && allocation.keeper != Keeper::kReader) {
      weights.gradients += bytes;
    }
  }

  void add(const Allocation& allocation) {
    // Layers that share a stage share its constants.
    if (is_constant_source(allocation)) return;
    // A pipeline would send an activation to the layer that reads it last.
    const Instruction& reader = program_.instructions[allocation.reader];
    const int owner = reader.phase == Phase::kOptimizer ? allocation.stage : reader.stage;
    LayerMemory& memory = layers_[owner].memory;
    const auto bytes = static_cast<double>(allocation.bytes);
    count_weights(allocation, layers_[owner]);
    if (allocation.keeper == Keeper::kStep) {
      resident_part(memory, allocation.kind) += bytes;
      return;
    }
    if (program_.instructions[allocation.first].phase == Phase::kOptimizer) {
      if (allocation.keeper == Keeper::kScratch) optimizer_scratch_ += bytes;
      if (allocation.keeper == Keeper::kOptimizer) memory.optimizer_peak += bytes;
      return;
    }
    if (allocation.keeper == Keeper::kOptimizer) memory.gradients += bytes;
    const bool is_of_weight =
        allocation.kind == MemoryKind::kGathered || allocation.kind == MemoryKind::kGradients;
    if (part_ == LayerPart::kActivations && is_of_weight) return;
    if (waits_for_backward(program_, allocation)) {
      (is_shared_by_micro_batches(program_, allocation) ? memory.shared : memory.saved) += bytes;
    }
    changes_[allocation.first].emplace_back(owner, bytes);
    changes_[allocation.last + 1].emplace_back(owner, -bytes);
  }

  const Program& program_;
  LayerPart part_;
  std::vector<LayerCost>& layers_;
  /// By instruction: the layers whose bytes change just before it.
  std::vector<std::vector<std::pair<int, double>>> changes_;
  /// It is one block for the whole device.
  double optimizer_scratch_ = 0;
};

}  // namespace

LayerCosts solve_layers(const Job& job, const Setup& setup, LayerPart part) {
  AbridgedModel abridged = abridge(job.model_under(setup));
  const int last = abridged.stand_ins.back();
  if (setup.devices_in({Role::kPipeline}) > 1) {
    train_in_stages(abridged.model, [&](int stage) { return stage == last ? 1 : 0; });
  }
  leave_pipeline_idle(abridged.model);
  Program program = plan_step(std::move(abridged.model));
  std::vector<LayerCost> layers(last + 1);
  LayerMemoryFinder(program, part, layers).run();
  if (part == LayerPart::kActivations) {
    std::erase_if(program.collectives,
                  [&](const Collective& collective) { return moves_weights(program, collective); });
  }
  add_passes(program, job.machine, layers);
  add_handovers(program, layers);
  return {std::move(layers), std::make_shared<std::vector<int>>(std::move(abridged.stand_ins))};
}

}  // namespace shardlens
