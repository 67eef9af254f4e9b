#include "shardlens/estimate/allocations.hpp"

#include <algorithm>
#include <map>

#include "shardlens/core/shard.hpp"
#include "shardlens/estimate/fsdp_buffers.hpp"
#include "shardlens/estimate/kernels.hpp"
#include "shardlens/step/edit.hpp"
#include "shardlens/step/kinds.hpp"
#include "shardlens/step/stages.hpp"
#include "shardlens/step/update.hpp"

namespace shardlens {
namespace {

class AllocationFinder {
 public:
  explicit AllocationFinder(const Program& program)
      : program_(program),
        model_(program.model),
        options_(model_.train.value()),
        pipeline_(pipeline_of(model_)),
        kernels_(find_kernels(program)),
        is_fully_sharded_(program.devices_in({Role::kFsdp}) > 1),
        end_(length(program.instructions) - 1),
        held_in_(program.copies.size()),
        is_made_(program.copies.size()) {}

  std::vector<Allocation> run() && {
    for (int index = 0; index <= end_; ++index) add_instruction(index);
    add_unread_parameters();
    for (Allocation& allocation : allocations_) settle(allocation);
    if (is_fully_sharded_) add_fsdp_buffers(program_, allocations_);
    add_optimizer_scratch();
    return std::move(allocations_);
  }

 private:
  /// Past this many, a kernel's inputs are not worth keeping in place of one result.
  static constexpr int kMostKeptInputs = 8;

  [[nodiscard]] TensorId id_of(CopyId copy) const { return program_.copies[copy].tensor; }
  [[nodiscard]] const ModelTensor& tensor_of(CopyId copy) const {
    return model_.tensors[id_of(copy)];
  }
  [[nodiscard]] Phase phase_at(int index) const { return program_.instructions[index].phase; }
  [[nodiscard]] Size bytes_of(CopyId copy) const {
    const ModelTensor& tensor = tensor_of(copy);
    const DistAttr& layout = program_.layouts[program_.copies[copy].layout];
    return ceil_div(local_bytes(tensor.shape, tensor.dtype, layout, program_.mesh), tensor.packed);
  }

  int allocate(CopyId copy, int stage, int index) {
    allocations_.push_back({.bytes = bytes_of(copy),
                            .copy = copy,
                            .stage = stage,
                            .first = index,
                            .last = index,
                            .reader = index});
    return length(allocations_) - 1;
  }

  /// Each stage that reads an input or a constant has its own.
  int source_on(CopyId copy, int stage, int index) {
    const ModelTensor& tensor = tensor_of(copy);
    const bool is_constant = tensor.role == TensorRole::kConstant;
    const auto [entry, is_new] = sources_.try_emplace(
        {copy, is_constant ? stage : pipeline_.device_of(stage)}, length(allocations_));
    if (!is_new) return entry->second;
    Allocation& allocation = allocations_[allocate(copy, stage, index)];
    if (tensor.gradient_of != kNoTensor) {
      // The gradient of a summed output is one number, broadcast.
      allocation.bytes = 0;
    } else if (!is_constant) {
      allocation.keeper = Keeper::kStep;
      const bool is_data = tensor.role == TensorRole::kInput && tensor.part == StepPart::kModel;
      if (is_data) allocation.bytes = checked_mul(allocation.bytes, options_.micro_batches);
    }
    return entry->second;
  }

  SmallVector<int, 4> read(CopyId copy, int index) {
    const CopyId base = kernels_.bases[copy];
    SmallVector<int, 4> held = held_in_[base];
    if (!is_made_[base]) held = {source_on(base, program_.instructions[index].stage, index)};
    for (const int each : held) allocations_[each].last = allocations_[each].reader = index;
    return held;
  }

  /// FSDP casts a shard straight into the buffer that it gathers in.
  [[nodiscard]] bool takes_no_memory(CopyId copy, int position) const {
    const ModelTensor& tensor = tensor_of(copy);
    if (tensor.part == StepPart::kUpdated) return true;
    if (tensor.part == StepPart::kWorkingCopy && is_fully_sharded_) {
      const DistAttr& layout = program_.layouts[program_.copies[copy].layout];
      return !(layout.split_dims() & program_.roles.dims(Role::kFsdp)).empty();
    }
    return position > 0 && !kernels_.is_read[copy];
  }

  void add_instruction(int index) {
    const Instruction& instruction = program_.instructions[index];
    SmallVector<int, 4> inputs;
    for (int i = 0; i < instruction.inputs.size(); ++i) {
      if (!needs_input(program_, instruction, i)) continue;
      for (const int each : read(instruction.inputs[i], index)) {
        if (inputs.size() <= kMostKeptInputs && !inputs.contains(each)) inputs.push_back(each);
      }
    }
    for (int i = 0; i < instruction.outputs.size(); ++i) {
      const CopyId copy = instruction.outputs[i];
      if (copy == kNoCopy || kernels_.bases[copy] != copy) continue;
      is_made_[copy] = true;
      if (kernels_.in_registers[copy] && inputs.size() <= kMostKeptInputs) {
        held_in_[copy] = inputs;
      } else if (!takes_no_memory(copy, i)) {
        const bool is_sent = instruction.kind == Instruction::Kind::kSend;
        held_in_[copy] = {allocate(copy, is_sent ? instruction.how : instruction.stage, index)};
      }
    }
    if (instruction.kind != Instruction::Kind::kRun || options_.fused) return;
    for (const CopyId like : scratch_like(instruction)) {
      allocations_[allocate(like, instruction.stage, index)].keeper = Keeper::kScratch;
    }
  }

  /// What passes between the kernels that eager PyTorch runs for one of our gradients.
  [[nodiscard]] SmallVector<CopyId, 2> scratch_like(const Instruction& run) const {
    const ModelOp& op = model_.ops[run.op];
    SmallVector<CopyId, 2> like;
    if (is_op(op, "multiply_grad")) {
      // A broadcast factor's gradient is a product at full size, and then a sum.
      const CopyId arriving = run.inputs.back();
      const bool sums = std::any_of(run.outputs.begin(), run.outputs.end(), [&](CopyId copy) {
        return copy != kNoCopy && tensor_of(copy).shape != tensor_of(arriving).shape;
      });
      if (sums) like.push_back(arriving);
    }
    const CopyId leaving = run.outputs.empty() ? kNoCopy : run.outputs[0];
    if (leaving == kNoCopy) return like;
    // A power's derivative is a tensor of its own, and so is the gradient of the log-softmax
    // within a cross entropy. Over split classes, so is the softmax.
    const bool is_whole_loss = is_op(op, "cross_entropy_with_softmax_grad");
    if (is_whole_loss || is_op(op, "pow_grad") || is_op(op, "square_grad")) like.push_back(leaving);
    if (is_whole_loss || is_op(op, "log_softmax_grad")) {
      const DimsMapping& mapping = program_.layouts[program_.copies[leaving].layout].dims_mapping;
      if (!mapping.empty() && program_.mesh.shard_count(mapping.back()) > 1)
        like.push_back(leaving);
    }
    return like;
  }

  void add_unread_parameters() {
    for (TensorId id = 0; id < length(model_.tensors); ++id) {
      if (model_.tensors[id].role != TensorRole::kParameter) continue;
      const CopyId home = program_.tensors[id].home;
      const auto next = sources_.lower_bound({home, 0});
      if (next == sources_.end() || next->first.first != home) source_on(home, 0, 0);
    }
  }

  [[nodiscard]] MemoryKind kind_of(const Allocation& allocation) const {
    const ModelTensor& tensor = tensor_of(allocation.copy);
    if (allocation.keeper == Keeper::kScratch) return MemoryKind::kTemporaries;
    if (tensor.part == StepPart::kOptimizerState) return MemoryKind::kOptimizerState;
    if (allocation.keeper == Keeper::kStep) {
      return tensor.role == TensorRole::kParameter ? MemoryKind::kParameters
                                                   : MemoryKind::kActivations;
    }
    if (program_.tensors[id_of(allocation.copy)].weight) return MemoryKind::kGathered;
    const bool is_gradient = tensor.gradient_of != kNoTensor;
    if (tensor.part == StepPart::kWidenedGradient ||
        (is_gradient && program_.tensors[tensor.gradient_of].weight)) {
      return MemoryKind::kGradients;
    }
    const bool is_saved = phase_at(allocation.first) != Phase::kBackward &&
                          phase_at(allocation.last) != Phase::kForward;
    return is_saved && !is_gradient ? MemoryKind::kActivations : MemoryKind::kTemporaries;
  }

  /// Says what an allocation is, and keeps it for longer where a framework does.
  void settle(Allocation& allocation) const {
    if (allocation.keeper == Keeper::kScratch) return;
    allocation.kind = kind_of(allocation);
    if (allocation.keeper == Keeper::kStep) return;
    const ModelTensor& tensor = tensor_of(allocation.copy);
    const bool is_from_passes = phase_at(allocation.first) != Phase::kOptimizer;
    const bool reaches_optimizer = is_from_passes &&
                                   phase_at(allocation.last) == Phase::kOptimizer &&
                                   tensor.role != TensorRole::kConstant;
    if (reaches_optimizer) allocation.kind = MemoryKind::kGradients;
    if (reaches_optimizer && has_buffers_) {
      allocation.keeper = Keeper::kStep;
    } else if (reaches_optimizer || tensor.part == StepPart::kWidenedGradient) {
      allocation.keeper = Keeper::kOptimizer;
      allocation.last = end_;
    }
  }

  /// PyTorch's Adam works on all parameters at once, and holds every square root meanwhile.
  void add_optimizer_scratch() {
    if (options_.fused || options_.optimizer == Optimizer::kSgd) return;
    constexpr int kSecondMoment = 4;
    std::map<int, Allocation> by_device;
    for (int index = 0; index <= end_; ++index) {
      const Instruction& run = program_.instructions[index];
      const bool is_update = run.kind == Instruction::Kind::kRun &&
                             run.phase == Phase::kOptimizer && run.inputs.size() > kSecondMoment &&
                             !is_op(model_.ops[run.op], "add_n");
      if (!is_update) continue;
      const Allocation first{.keeper = Keeper::kScratch,
                             .stage = run.stage,
                             .first = index,
                             .last = end_,
                             .reader = index};
      Size& bytes =
          by_device.try_emplace(pipeline_.device_of(run.stage), first).first->second.bytes;
      bytes = checked_add(bytes, bytes_of(run.inputs[kSecondMoment]));
    }
    for (const auto& [device, allocation] : by_device) allocations_.push_back(allocation);
  }

  const Program& program_;
  const Model& model_;
  const TrainOptions& options_;
  const PipelineShape pipeline_;
  const RunKernels kernels_;
  const bool is_fully_sharded_;
  const bool has_buffers_ = has_gradient_buffers(model_);
  /// The last instruction.
  const int end_;
  std::vector<Allocation> allocations_;
  /// By copy: the allocations that have to be there for it to be read.
  std::vector<SmallVector<int, 4>> held_in_;
  std::vector<bool> is_made_;
  /// By copy, and stage or device.
  std::map<std::pair<CopyId, int>, int> sources_;
};

}  // namespace

std::vector<Allocation> find_allocations(const Program& program) {
  return AllocationFinder(program).run();
}

}  // namespace shardlens
