#include "shardlens/planner/emit.hpp"

#include <map>

#include "shardlens/core/shard.hpp"
#include "shardlens/model/op_call.hpp"
#include "shardlens/planner/folding.hpp"
#include "shardlens/step/stages.hpp"

namespace shardlens {
namespace {

class Emitter {
 public:
  Emitter(Workbench& bench, const Intent& intent, const Promises& promises, Prices& prices,
          const Decisions& decisions, CopySharing sharing)
      : bench_(bench),
        flow_(bench.flow),
        intent_(intent),
        promises_(promises),
        prices_(prices),
        decisions_(decisions),
        sharing_(sharing),
        pipeline_(pipeline_of(flow_.model)),
        states_(flow_.tensors.size()) {}

  Program run() && {
    program_.mesh = bench_.mesh;
    program_.roles = intent_.roles;
    program_.used_dims = intent_.used_dims;
    for (TensorId id = 0; id < length(states_); ++id) add_tensor(id);
    for (OpId op = 0; op < length(flow_.kinds); ++op) {
      const Phase phase = flow_.model.ops[op].phase;
      if (std::exchange(phase_, phase) == Phase::kForward && phase != Phase::kForward) {
        free_gathered_weights();
      }
      stage_ = flow_.model.ops[op].stage;
      run_op(op);
    }
    program_.layouts = bench_.layouts.all();
    return std::move(program_);
  }

 private:
  static constexpr int kEveryStage = -1;

  struct TensorState {
    /// The copies that later operators may read.
    SmallVector<CopyId, 2> copies;
    /// As its operator made it, which that operator's gradient may read.
    CopyId produced = kNoCopy;
  };

  void add_tensor(TensorId id) {
    const TensorFacts& facts = flow_.tensors[id];
    const Pin& pin = intent_.pins[id];
    const bool is_pinned = flow_.model.tensors[id].pinned.has_value();
    program_.tensors.push_back(
        {.reached = intent_.spread.reached[id],
         .pinned_on = is_pinned ? bench_.mesh.dims() - pin.open - pin.by_role : MeshDimSet(),
         .by_role_on = pin.by_role,
         .weight = facts.weight,
         .constant = facts.constant});
    if (!facts.is_source()) return;
    program_.tensors[id].home = add_copy(id, decisions_.homes[id], false);
    stages_.back() = kEveryStage;
    states_[id].copies.push_back(program_.tensors[id].home);
  }

  CopyId add_copy(TensorId id, LayoutId layout, bool is_gathered) {
    program_.copies.push_back({id, layout});
    is_gathered_.push_back(is_gathered);
    stages_.push_back(stage_);
    return length(program_.copies) - 1;
  }

  void free_gathered_weights() {
    for (TensorState& state : states_) {
      for (int i = state.copies.size() - 1; i >= 0; --i) {
        if (is_gathered_[state.copies[i]]) state.copies.erase_at(i);
      }
      if (state.produced != kNoCopy && is_gathered_[state.produced]) state.produced = kNoCopy;
    }
  }

  [[nodiscard]] LayoutId layout_at(Port port) const {
    return decisions_.ways[port.op]->layout(port.slot);
  }

  [[nodiscard]] bool reads_as_made(TensorId id, Port use) const {
    const Port producer = flow_.tensors[id].producer;
    return producer.op != kNoOp && layout_at(use) == layout_at(producer) &&
           flow_.leader_of(use.op) == flow_.leader_of(producer.op);
  }

  /// The layout from which a tensor's route makes `wanted`.
  LayoutId layout_before(TensorId id, LayoutId wanted) {
    const LayoutId home = decisions_.homes[id];
    if (sharing_ == CopySharing::kPerOperator) return home;
    const auto [entry, is_new] = routes_.try_emplace(id);
    if (is_new) {
      SmallVector<LayoutId, 4> all;
      for (const Port& use : flow_.tensors[id].uses) {
        if (!reads_as_made(id, use) && !all.contains(layout_at(use))) all.push_back(layout_at(use));
      }
      entry->second = prices_.route(id, home, all);
    }
    for (const Route::Leg& leg : entry->second.legs) {
      if (leg.to == wanted) return leg.from;
    }
    return home;
  }

  CopyId copy_in(TensorId id, LayoutId wanted, OpId reader) {
    // A view of a gathered weight has been freed with it.
    if (states_[id].copies.empty()) run_op(flow_.tensors[id].producer.op);
    for (const CopyId copy : states_[id].copies) {
      if (program_.copies[copy].layout == wanted && is_here(copy)) return copy;
    }
    if (wanted == decisions_.homes[id]) return fetch(id, reader);
    const CopyId from = copy_in(id, layout_before(id, wanted), reader);
    const CopyId copy = reshard(
        from, wanted,
        {.moment = Moment::kBefore, .op = reader, .times = reshard_times(flow_, id, reader)},
        first_reader(id, wanted, reader));
    if (sharing_ == CopySharing::kShared || flow_.tensors[id].weight) {
      states_[id].copies.push_back(copy);
    }
    return copy;
  }

  [[nodiscard]] bool is_here(CopyId copy) const {
    return stages_[copy] == kEveryStage ||
           pipeline_.device_of(stages_[copy]) == pipeline_.device_of(stage_);
  }

  /// Brings a tensor from the nearest stage that has it, by way of those between.
  CopyId fetch(TensorId id, OpId reader) {
    CopyId copy = states_[id].copies.front();
    for (const CopyId other : states_[id].copies) {
      const bool is_nearer = std::abs(stages_[other] - stage_) < std::abs(stages_[copy] - stage_);
      if (is_nearer && program_.copies[other].layout == decisions_.homes[id]) copy = other;
    }
    while (!is_here(copy)) {
      const int next = stages_[copy] + (stages_[copy] < stage_ ? 1 : -1);
      // Stages that share a parameter have a link of their own for its gradient.
      copy = send(copy, phase_ == Phase::kOptimizer ? stage_ : next, reader);
      states_[id].copies.push_back(copy);
    }
    return copy;
  }

  CopyId send(CopyId from, int stage, OpId reader) {
    const auto [id, layout] = program_.copies[from];
    const ModelTensor& tensor = flow_.model.tensors[id];
    program_.collectives.push_back(
        {StepKind::kCollectivePermute, MeshDims(intent_.roles.dims(Role::kPipeline)),
         local_bytes(tensor.shape, tensor.dtype, bench_.layouts[layout], bench_.mesh),
         length(program_.instructions), 0, id, layout, layout, reader, std::nullopt});
    const CopyId copy = add_copy(id, layout, false);
    stages_.back() = stage;
    program_.instructions.push_back({.kind = Instruction::Kind::kSend,
                                     .phase = phase_,
                                     .moment = Moment::kBefore,
                                     .op = reader,
                                     .how = stage,
                                     .inputs = {from},
                                     .outputs = {copy},
                                     .times = reshard_times(flow_, id, reader),
                                     .stage = stages_[from]});
    return copy;
  }

  /// Fused layers keep their input split by sequence, and gather it again for their gradients.
  [[nodiscard]] bool gathers_sequence_for_now(TensorId id, Moment moment,
                                              const ReshardStep& step) const {
    return flow_.model.train && flow_.model.train->fused && phase_ == Phase::kForward &&
           moment == Moment::kBefore && !flow_.tensors[id].weight &&
           step.kind == StepKind::kAllGather &&
           !(step.mesh_dims.as_set() & intent_.roles.dims(Role::kSequence)).empty();
  }

  /// Takes what an operator made to the tensor's own layout. A parameter's gradient is reduced
  /// once a step, but scattered for every micro-batch, as there is no room for all of it.
  CopyId take_home(CopyId made, OpId op) {
    const TensorId id = program_.copies[made].tensor;
    const ModelTensor& tensor = flow_.model.tensors[id];
    const LayoutId home = decisions_.homes[id];
    const OpId consumer = first_reader(id, home, op);
    Instruction when{.moment = Moment::kAfter, .op = op, .times = reshard_times(flow_, id, op)};
    if (tensor.part == StepPart::kAccumulatedGradient) when.times = 1;
    if (tensor.part == StepPart::kScatteredGradient && when.times > 1) {
      DistAttr scattered = bench_.layouts[decisions_.homes[tensor.gradient_of]];
      const PartialStatus owed = bench_.layouts[program_.copies[made].layout].partial;
      for (const MeshDim dim : owed.dims() - scattered.split_dims())
        scattered.partial.set(dim, owed[dim]);
      if (const LayoutId layout = bench_.layouts.add(scattered); layout != home) {
        if (layout != program_.copies[made].layout) made = reshard(made, layout, when, consumer);
        when.times = 1;
      }
    }
    return reshard(made, home, when, consumer);
  }

  /// From `op` on, the first operator that reads the tensor in this layout, or else in any.
  [[nodiscard]] OpId first_reader(TensorId id, LayoutId layout, OpId op) const {
    const auto& uses = flow_.tensors[id].uses;
    const Port* waiting = std::partition_point(uses.begin(), uses.end(),
                                               [&](const Port& use) { return use.op < op; });
    if (waiting == uses.end()) return kNoOp;
    const Port* reading = std::find_if(waiting, uses.end(),
                                       [&](const Port& use) { return layout_at(use) == layout; });
    return reading == uses.end() ? waiting->op : reading->op;
  }

  int steps_between(TensorId id, LayoutId from, LayoutId to) {
    const auto [entry, is_new] = reshards_.try_emplace(
        {prices_.class_of(id), layout_pair_key(from, to)}, length(program_.reshards));
    if (is_new) program_.reshards.push_back(prices_.steps(id, from, to));
    return entry->second;
  }

  /// `instruction` says when, and how often.
  CopyId reshard(CopyId from, LayoutId to, Instruction instruction, OpId consumer) {
    const auto [id, before] = program_.copies[from];
    instruction.kind = Instruction::Kind::kReshard;
    instruction.phase = phase_;
    instruction.how = steps_between(id, before, to);
    instruction.stage = stage_;
    const ReshardPlan& plan = program_.reshards[instruction.how];
    bool is_gathered = is_gathered_[from];
    for (int i = 0; i < plan.steps.size(); ++i) {
      const ReshardStep& step = plan.steps[i];
      if (step.bytes == 0) continue;
      // Only the first forward pass finds a stage that no backward pass has left gathered.
      if (flow_.model.keeps_stages_whole && phase_ == Phase::kForward && flow_.tensors[id].weight &&
          prices_.unshards(step.kind, step.mesh_dims)) {
        instruction.times = 1;
      }
      is_gathered = is_gathered ||
                    (prices_.is_regathered(id) && prices_.unshards(step.kind, step.mesh_dims)) ||
                    gathers_sequence_for_now(id, instruction.moment, step);
      program_.collectives.push_back(
          {step.kind, step.mesh_dims, step.bytes, length(program_.instructions), i, id, before, to,
           consumer, promises_.broken_by(promises_.cargo_of(id), step.kind, step.mesh_dims)});
    }
    instruction.inputs = {from};
    instruction.outputs = {add_copy(id, to, is_gathered)};
    return program_.instructions.emplace_back(std::move(instruction)).outputs[0];
  }

  int launch_of(const Candidate& way) {
    const auto [entry, is_new] = launches_.try_emplace(way.id, length(program_.launches));
    if (is_new) program_.launches.push_back(way.launch);
    return entry->second;
  }

  void list_exchanges(OpId op) {
    const ExchangeSteps& steps = decisions_.ways[op]->launch.exchanges;
    const ModelOp& node = flow_.model.ops[op];
    for (int i = 0; i < length(steps); ++i) {
      if (steps[i].bytes == 0) continue;
      // An output that the model leaves off has no name to go by.
      Slot slot = steps[i].operand;
      if (tensor_at(slot.side == Side::kInput ? node.inputs : node.outputs, slot.index) ==
              kNoTensor ||
          layout_at({op, slot}) == kNoLayout) {
        flow_.for_each_input(op, [&](Slot input, TensorId) { slot = input; });
      }
      const LayoutId layout = layout_at({op, slot});
      program_.collectives.push_back({steps[i].kind, steps[i].mesh_dims, steps[i].bytes,
                                      length(program_.instructions), i, flow_.tensor_at({op, slot}),
                                      layout, layout, op, std::nullopt});
    }
  }

  void run_op(OpId op) {
    const ModelOp& node = flow_.model.ops[op];
    const Candidate& way = *decisions_.ways[op];
    Instruction run{
        .phase = phase_, .op = op, .how = launch_of(way), .times = node.times, .stage = stage_};
    run.inputs.resize(length(node.inputs), kNoCopy);
    run.outputs.resize(length(node.outputs), kNoCopy);
    bool is_gathered = false;
    flow_.for_each_input(op, [&](Slot slot, TensorId id) {
      const bool is_saved = states_[id].produced != kNoCopy && reads_as_made(id, {op, slot});
      run.inputs[slot.index] = is_saved ? states_[id].produced : copy_in(id, way.layout(slot), op);
      is_gathered = is_gathered || is_gathered_[run.inputs[slot.index]];
    });
    flow_.for_each_output(op, [&](Slot slot, TensorId id) {
      run.outputs[slot.index] = states_[id].produced =
          add_copy(id, way.layout(slot), is_gathered && flow_.tensors[id].weight);
    });
    list_exchanges(op);
    program_.instructions.push_back(std::move(run));
    flow_.for_each_output(op, [&](Slot slot, TensorId id) {
      CopyId home = states_[id].produced;
      if (decisions_.homes[id] != way.layout(slot)) home = take_home(home, op);
      states_[id].copies = {home};
      if (program_.tensors[id].home == kNoCopy) program_.tensors[id].home = home;
    });
  }

  Workbench& bench_;
  const Dataflow& flow_;
  const Intent& intent_;
  const Promises& promises_;
  Prices& prices_;
  const Decisions& decisions_;
  CopySharing sharing_;
  PipelineShape pipeline_;
  Program program_;
  Phase phase_ = Phase::kForward;
  int stage_ = 0;
  std::vector<TensorState> states_;
  /// By copy: it is gathered, or made from a gathered weight, and is freed after the forward pass.
  std::vector<bool> is_gathered_;
  /// By copy: the stage that has it, or kEveryStage for one that is there from the start.
  std::vector<int> stages_;
  std::unordered_map<TensorId, Route> routes_;
  /// Positions in the program's lists.
  std::unordered_map<int, int> launches_;
  std::map<std::pair<int, std::uint64_t>, int> reshards_;
};

}  // namespace

Program emit_program(Workbench& bench, const Intent& intent, const Promises& promises,
                     Prices& prices, const Decisions& decisions, CopySharing sharing) {
  return Emitter(bench, intent, promises, prices, decisions, sharing).run();
}

}  // namespace shardlens
