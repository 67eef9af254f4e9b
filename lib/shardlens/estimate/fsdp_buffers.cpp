#include "shardlens/estimate/fsdp_buffers.hpp"

#include <algorithm>
#include <map>

namespace shardlens {
namespace {

/// Instructions, both included.
struct Stretch {
  int first = -1;
  int last = -1;

  [[nodiscard]] bool empty() const { return first < 0; }
  void reach(int index) {
    if (empty()) first = index;
    last = index;
  }
};

struct FsdpUnit {
  Stretch forward;
  Stretch backward;
  /// Where its gradients are copied together and scattered.
  Stretch scatter;
  Size gathered_forward = 0;
  Size gathered_backward = 0;
  int scatter_buffer_freed = 0;
};

/// By layer, so that the stage's own unit comes first.
using FsdpUnits = std::map<int, FsdpUnit>;

class FsdpBuffers {
 public:
  FsdpBuffers(const Program& program, std::vector<Allocation>& allocations)
      : program_(program), model_(program.model), allocations_(allocations) {}

  void run() {
    for (int index = 0; index < length(program_.instructions); ++index) place(index);
    for (auto& [stage, units] : stages_) time_scatter_buffers(units);
    for (Allocation& allocation : allocations_) {
      if (allocation.copy == kNoCopy || allocation.keeper != Keeper::kReader) continue;
      const Instruction& maker = program_.instructions[allocation.first];
      if (allocation.kind == MemoryKind::kGathered && gathers(maker)) keep_for_unit(allocation);
      if (maker.kind == Instruction::Kind::kRun &&
          part_of(allocation.copy) == StepPart::kScatteredGradient) {
        keep_in_scatter_buffer(allocation);
      }
    }
    for (const auto& [stage, units] : stages_) add_gather_buffers(stage, units);
  }

 private:
  [[nodiscard]] StepPart part_of(CopyId copy) const {
    return copy == kNoCopy ? StepPart::kModel : model_.tensors[program_.copies[copy].tensor].part;
  }

  FsdpUnit& unit_at(int index) {
    const Instruction& instruction = program_.instructions[index];
    return stages_[instruction.stage][model_.ops[instruction.op].layer];
  }

  void place(int index) {
    const Instruction& instruction = program_.instructions[index];
    if (instruction.phase == Phase::kOptimizer || instruction.kind == Instruction::Kind::kSend)
      return;
    const StepPart part = part_of(instruction.outputs.empty() ? kNoCopy : instruction.outputs[0]);
    if (part == StepPart::kScatteredGradient || part == StepPart::kAccumulatedGradient) {
      unit_at(index).scatter.reach(index);
      return;
    }
    for (FsdpUnit* unit : {&unit_at(index), &stages_[instruction.stage][kNoLayer]}) {
      (instruction.phase == Phase::kForward ? unit->forward : unit->backward).reach(index);
    }
  }

  [[nodiscard]] bool gathers(const Instruction& instruction) const {
    if (instruction.kind != Instruction::Kind::kReshard || instruction.phase == Phase::kOptimizer) {
      return false;
    }
    const auto& steps = program_.reshards[instruction.how].steps;
    return std::any_of(steps.begin(), steps.end(), [&](const ReshardStep& step) {
      return step.kind == StepKind::kAllGather &&
             !(step.mesh_dims.as_set() & program_.roles.dims(Role::kFsdp)).empty();
    });
  }

  void keep_for_unit(Allocation& allocation) {
    const Instruction& gather = program_.instructions[allocation.first];
    FsdpUnit& unit = unit_at(allocation.first);
    const bool is_forward = gather.phase == Phase::kForward;
    const Stretch& pass = is_forward ? unit.forward : unit.backward;
    const bool stays = !model_.train.value().regather || (model_.ops[gather.op].layer == kNoLayer &&
                                                          stages_[gather.stage].size() > 1);
    if (model_.keeps_stages_whole && is_forward) {
      allocation.keeper = Keeper::kStep;
      return;
    }
    Size& gathered = is_forward ? unit.gathered_forward : unit.gathered_backward;
    gathered = checked_add(gathered, allocation.bytes);
    // It is gathered again into the room that is counted for the whole step.
    if (model_.keeps_stages_whole) allocation.bytes = 0;
    allocation.keeper = Keeper::kUnit;
    allocation.first = pass.first;
    allocation.last = std::max({allocation.last, pass.last, stays ? unit.backward.last : 0});
  }

  static void time_scatter_buffers(FsdpUnits& units) {
    FsdpUnit* before = nullptr;
    for (auto entry = units.rbegin(); entry != units.rend(); ++entry) {
      FsdpUnit& unit = entry->second;
      if (unit.scatter.empty()) continue;
      unit.scatter_buffer_freed = unit.scatter.last;
      if (before != nullptr) {
        before->scatter_buffer_freed = std::max(before->scatter.last, unit.scatter.first - 1);
      }
      before = &unit;
    }
  }

  void keep_in_scatter_buffer(Allocation& allocation) {
    const FsdpUnit& unit = unit_at(allocation.first);
    allocation.kind = MemoryKind::kTemporaries;
    allocation.keeper = Keeper::kScatterBuffer;
    allocation.first = unit.scatter.first;
    allocation.last = std::max(allocation.last, unit.scatter_buffer_freed);
  }

  void add_buffer(Keeper keeper, Size bytes, int stage, Stretch stretch, int reader) {
    if (bytes == 0) return;
    allocations_.push_back({MemoryKind::kGathered, keeper, bytes, kNoCopy, stage,
                            std::min(stretch.first, stretch.last), stretch.last, reader});
  }

  void add_gather_buffers(int stage, const FsdpUnits& units) {
    const FsdpUnit& whole = units.begin()->second;
    for (auto entry = units.begin(); entry != units.end(); ++entry) {
      const FsdpUnit& unit = entry->second;
      const auto next = std::next(entry);
      const bool is_last = next == units.end();
      const int freed = is_last ? whole.forward.last : next->second.forward.first;
      add_buffer(Keeper::kGatherBuffer, unit.gathered_forward, stage,
                 {unit.forward.first, std::max(freed, unit.forward.first)}, unit.forward.first);
      const Stretch& earlier =
          is_last || next->second.backward.empty() ? whole.backward : next->second.backward;
      add_buffer(Keeper::kPrefetch, unit.gathered_backward, stage,
                 {earlier.first + 1, unit.backward.first}, unit.backward.first);
    }
  }

  const Program& program_;
  const Model& model_;
  std::vector<Allocation>& allocations_;
  std::map<int, FsdpUnits> stages_;
};

}  // namespace

void add_fsdp_buffers(const Program& program, std::vector<Allocation>& allocations) {
  FsdpBuffers(program, allocations).run();
}

}  // namespace shardlens
