#include "shardlens/explain/graph/memory_curve.hpp"

#include <algorithm>
#include <numeric>

#include "shardlens/step/schedule.hpp"

namespace shardlens {
namespace {

using BytesByKind = decltype(MemoryMoment::by_kind);

Size total_of(const BytesByKind& bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), Size{0});
}

void add_times(BytesByKind& to, const BytesByKind& bytes, Size times) {
  for (std::size_t kind = 0; kind < to.size(); ++kind) to[kind] += bytes[kind] * times;
}

class CurveTracer {
 public:
  CurveTracer(const Program& program, const StepMemory& memory)
      : program_(program),
        pipeline_(pipeline_of(program.model)),
        lasting_(pipeline_.devices),
        stages_(pipeline_.stages()) {
    for (const Allocation& allocation : memory.allocations) note(allocation);
    std::sort(changes_.begin(), changes_.end(),
              [](const Change& a, const Change& b) { return a.instruction < b.instruction; });
    for (int device = 0; device < pipeline_.devices; ++device) find_fullest_turns(device);
  }

  std::vector<std::vector<MemoryMoment>> run() && {
    std::vector<std::vector<MemoryMoment>> curves(pipeline_.devices);
    auto change = changes_.begin();
    for (int index = 0; index < length(program_.instructions); ++index) {
      for (; change != changes_.end() && change->instruction == index; ++change) {
        stages_[change->stage].running[change->kind] += change->bytes;
      }
      const Instruction& instruction = program_.instructions[index];
      const MemoryMoment now{instruction.op, instruction.phase, held_during(instruction)};
      std::vector<MemoryMoment>& curve = curves[pipeline_.device_of(instruction.stage)];
      if (curve.empty() || curve.back().op != now.op) curve.push_back(now);
      if (now.bytes() > curve.back().bytes()) curve.back() = now;
    }
    return curves;
  }

 private:
  struct Change {
    int instruction = 0;
    int stage = 0;
    std::size_t kind = 0;
    Size bytes = 0;
  };

  struct Stage {
    /// What waits for the backward pass: of each micro-batch, and once for them all.
    BytesByKind saved{};
    BytesByKind shared{};
    /// The most that other micro-batches keep on the device during a forward and a backward pass.
    std::array<BytesByKind, 2> others{};
    BytesByKind running{};
  };

  void note(const Allocation& allocation) {
    const auto kind = static_cast<std::size_t>(allocation.kind);
    if (allocation.keeper == Keeper::kStep) {
      lasting_[pipeline_.device_of(allocation.stage)][kind] += allocation.bytes;
      return;
    }
    changes_.push_back({allocation.first, allocation.stage, kind, allocation.bytes});
    changes_.push_back({allocation.last + 1, allocation.stage, kind, -allocation.bytes});
    if (!waits_for_backward(program_, allocation)) return;
    Stage& stage = stages_[allocation.stage];
    (is_shared_by_micro_batches(program_, allocation) ? stage.shared : stage.saved)[kind] +=
        allocation.bytes;
  }

  void find_fullest_turns(int device) {
    // Past its third round a schedule only repeats itself.
    const Size micro_batches =
        std::min(program_.model.train.value().micro_batches, Size{4} * pipeline_.devices);
    std::vector<Size> waiting(pipeline_.virtual_stages);
    BytesByKind held{};
    for (const StageTurn& turn : schedule_of(pipeline_, device, micro_batches)) {
      Stage& stage = stages_[turn.stage];
      Size& count = waiting[turn.stage / pipeline_.devices];
      if (turn.backward) {
        add_times(held, stage.saved, -1);
        if (--count == 0) add_times(held, stage.shared, -1);
      }
      BytesByKind others = held;
      if (count > 0) add_times(others, stage.shared, -1);
      BytesByKind& most = stage.others[turn.backward ? 1 : 0];
      if (total_of(others) > total_of(most)) most = others;
      if (!turn.backward) {
        add_times(held, stage.saved, 1);
        if (count++ == 0) add_times(held, stage.shared, 1);
      }
    }
  }

  [[nodiscard]] BytesByKind held_during(const Instruction& instruction) const {
    const int device = pipeline_.device_of(instruction.stage);
    BytesByKind held = lasting_[device];
    if (instruction.phase == Phase::kOptimizer) {
      for (int stage = device; stage < pipeline_.stages(); stage += pipeline_.devices) {
        add_times(held, stages_[stage].running, 1);
      }
      return held;
    }
    const Stage& stage = stages_[instruction.stage];
    add_times(held, stage.running, 1);
    add_times(held, stage.others[instruction.phase == Phase::kForward ? 0 : 1], 1);
    return held;
  }

  const Program& program_;
  const PipelineShape pipeline_;
  /// By device: what stays from step to step.
  std::vector<BytesByKind> lasting_;
  std::vector<Stage> stages_;
  std::vector<Change> changes_;
};

}  // namespace

Size MemoryMoment::bytes() const { return total_of(by_kind); }

std::vector<std::vector<MemoryMoment>> memory_curves(const Program& program,
                                                     const StepMemory& memory) {
  return CurveTracer(program, memory).run();
}

}  // namespace shardlens
