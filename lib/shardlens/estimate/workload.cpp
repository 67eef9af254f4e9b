#include "shardlens/estimate/workload.hpp"

#include "shardlens/core/shard.hpp"
#include "shardlens/estimate/kernels.hpp"

namespace shardlens {
namespace {

class WorkloadBuilder {
 public:
  explicit WorkloadBuilder(const Program& program)
      : program_(program),
        model_(program.model),
        train_(model_.train.value_or(TrainOptions())),
        kernels_(find_kernels(program)),
        read_by_(program.copies.size(), -1) {}

  Workload run() && {
    workload_.mesh = program_.mesh;
    workload_.pipeline_dims = program_.roles.dims(Role::kPipeline);
    workload_.pipeline = pipeline_of(model_);
    workload_.micro_batches = train_.micro_batches;
    workload_.fused = train_.fused;
    workload_.uses_cudnn = train_.attention == AttentionKernel::kCudnn;
    auto collective = program_.collectives.begin();
    for (int index = 0; index < length(program_.instructions); ++index) {
      const Instruction& instruction = program_.instructions[index];
      Segment& segment = segment_of(instruction);
      if (instruction.kind == Instruction::Kind::kRun) {
        (instruction.phase == Phase::kRecompute ? segment.recomputed : segment.work)
            .add(work_of(index), times_in_turn(instruction));
      }
      for (; collective != program_.collectives.end() && collective->instruction == index;
           ++collective) {
        add_traffic(segment, *collective);
      }
    }
    return std::move(workload_);
  }

 private:
  Segment& segment_of(const Instruction& instruction) {
    const Phase phase =
        instruction.phase == Phase::kRecompute ? Phase::kBackward : instruction.phase;
    const int layer = phase == Phase::kOptimizer ? kNoLayer : model_.ops[instruction.op].layer;
    // A gradient's cast or a send may stand a little apart from the layer that it belongs to.
    constexpr int kMostLookedBack = 2;
    std::vector<Segment>& all = workload_.segments;
    for (int i = length(all) - 1; i >= std::max(0, length(all) - kMostLookedBack); --i) {
      if (all[i].stage == instruction.stage && all[i].phase == phase && all[i].layer == layer) {
        return all[i];
      }
    }
    return all.emplace_back(Segment{.stage = instruction.stage, .phase = phase, .layer = layer});
  }

  [[nodiscard]] bool is_once_a_step(const Instruction& instruction) const {
    return instruction.phase == Phase::kOptimizer || instruction.times < workload_.micro_batches;
  }

  [[nodiscard]] double times_in_turn(const Instruction& instruction) const {
    const Size turns = instruction.phase == Phase::kOptimizer ? 1 : workload_.micro_batches;
    return static_cast<double>(instruction.times) / static_cast<double>(turns);
  }

  [[nodiscard]] double bytes_of(CopyId copy) const {
    const auto [id, layout] = program_.copies[copy];
    const ModelTensor& tensor = model_.tensors[id];
    return static_cast<double>(
               local_bytes(tensor.shape, tensor.dtype, program_.layouts[layout], program_.mesh)) /
           tensor.packed;
  }

  /// What an operator reads and writes, but for what stays inside its kernel.
  double memory_traffic(int index) {
    const Instruction& instruction = program_.instructions[index];
    double written = 0;
    bool computes = false;
    for (const CopyId copy : instruction.outputs) {
      if (copy == kNoCopy || kernels_.bases[copy] != copy) continue;
      computes = true;
      if (!kernels_.in_registers[copy]) written += bytes_of(copy);
    }
    if (!computes) return 0;
    const ModelOp& op = model_.ops[instruction.op];
    const bool looks_up = op.signature != nullptr && op.signature->name == "embedding";
    double read = 0;
    for (int i = 0; i < instruction.inputs.size(); ++i) {
      if (!needs_input(program_, instruction, i)) continue;
      const CopyId base = kernels_.bases[instruction.inputs[i]];
      const int kernel = kernels_.leaders[index];
      if (kernels_.in_registers[base] || std::exchange(read_by_[base], kernel) == kernel) continue;
      read += std::min(bytes_of(instruction.inputs[i]), bytes_of(base));
    }
    return written + (looks_up ? std::min(read, written) : read);
  }

  Work work_of(int index) {
    const Instruction& instruction = program_.instructions[index];
    const Launch& launch = program_.launches[instruction.how];
    const ModelOp& op = model_.ops[instruction.op];
    // A fused matmul adds a weight's gradient to its buffer as it goes.
    if (train_.fused && op.outputs.size() == 1 && op.outputs[0] != kNoTensor &&
        model_.tensors[op.outputs[0]].part == StepPart::kAccumulatedGradient) {
      return {};
    }
    const double bytes = memory_traffic(index);
    if (launch.products.empty()) {
      return {.bytes = bytes,
              .launches = bytes > 0 && kernels_.leaders[index] == index ? 1.0 : 0.0};
    }
    const CopyId first = *std::find_if(instruction.inputs.begin(), instruction.inputs.end(),
                                       [](CopyId copy) { return copy != kNoCopy; });
    return Work::of(launch.products,
                    precision_of(model_.tensors[program_.copies[first].tensor].dtype), bytes,
                    op.signature->forward != nullptr);
  }

  [[nodiscard]] bool overlaps(const Collective& collective, bool of_weights) const {
    const auto is_listed = [&](Role role) {
      return std::find(train_.overlap.begin(), train_.overlap.end(), role) != train_.overlap.end();
    };
    return std::all_of(collective.mesh_dims.begin(), collective.mesh_dims.end(), [&](MeshDim dim) {
      const SmallVector<Role, 2> roles = program_.roles.of(dim);
      return std::any_of(roles.begin(), roles.end(), [&](Role role) {
        return is_listed(role) && (of_weights || role != Role::kFsdp);
      });
    });
  }

  /// Replicas agree on the loss only to report it, which frameworks do once a step.
  [[nodiscard]] bool reports_loss(const Collective& collective) const {
    const Instruction& instruction = program_.instruction_of(collective);
    const MeshDimSet of_tokens =
        program_.roles.dims({Role::kData, Role::kFsdp, Role::kContext, Role::kExpert});
    return model_.train && instruction.phase == Phase::kForward &&
           model_.ops[instruction.op].layer == kNoLayer &&
           !(collective.mesh_dims.as_set() & of_tokens).empty() &&
           std::all_of(instruction.outputs.begin(), instruction.outputs.end(), [&](CopyId copy) {
             return copy == kNoCopy ||
                    element_count(model_.tensors[program_.copies[copy].tensor].shape) == 1;
           });
  }

  void add_traffic(Segment& segment, const Collective& collective) {
    const Instruction& instruction = program_.instruction_of(collective);
    const bool of_weights = moves_weights(program_, collective);
    const bool is_report = reports_loss(collective);
    const Segment::Traffic added{{collective.kind, collective.mesh_dims},
                                 overlaps(collective, of_weights),
                                 is_report || is_once_a_step(instruction)};
    auto* traffic =
        std::find_if(segment.traffic.begin(), segment.traffic.end(), [&](const auto& each) {
          return each.sending.kind == collective.kind &&
                 each.sending.mesh_dims == collective.mesh_dims &&
                 each.overlaps == added.overlaps && each.once_a_step == added.once_a_step;
        });
    if (traffic == segment.traffic.end()) traffic = &segment.traffic.emplace_back(added);
    const double times = is_report           ? 1
                         : added.once_a_step ? static_cast<double>(instruction.times)
                                             : times_in_turn(instruction);
    traffic->sending.bytes += static_cast<double>(collective.bytes) * times;
    const bool is_fsdp =
        !(collective.mesh_dims.as_set() & program_.roles.dims(Role::kFsdp)).empty();
    if (of_weights && is_fsdp && !added.once_a_step) {
      segment.work.bytes += kFsdpPassesOverMemory * static_cast<double>(collective.bytes) * times;
    }
    // Frameworks send a layer's parameters, or their gradients, as one message.
    traffic->sending.count =
        of_weights ? std::max(traffic->sending.count, times) : traffic->sending.count + times;
  }

  const Program& program_;
  const Model& model_;
  TrainOptions train_;
  RunKernels kernels_;
  /// By copy: the kernel that last read it.
  std::vector<int> read_by_;
  Workload workload_;
};

}  // namespace

bool moves_weights(const Program& program, const Collective& collective) {
  const TensorId of = program.model.tensors[collective.tensor].gradient_of;
  return program.instruction_of(collective).phase == Phase::kOptimizer ||
         program.tensors[of == kNoTensor ? collective.tensor : of].weight;
}

Workload workload_of(const Program& program) { return WorkloadBuilder(program).run(); }

}  // namespace shardlens
