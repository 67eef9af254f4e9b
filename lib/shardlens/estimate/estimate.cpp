#include "shardlens/estimate/estimate.hpp"

#include "shardlens/estimate/memory.hpp"
#include "shardlens/step/batch.hpp"
#include "shardlens/step/stages.hpp"

namespace shardlens {
namespace {

int find_busiest_sender(const Program& program, const PipelineShape& pipeline) {
  std::vector<Size> sent(pipeline.devices);
  for (const Collective& collective : program.collectives) {
    Size& bytes = sent[pipeline.device_of(program.instruction_of(collective).stage)];
    bytes = checked_add(bytes, program.bytes_in_step(collective));
  }
  return static_cast<int>(std::max_element(sent.begin(), sent.end()) - sent.begin());
}

void add_up_traffic(const Program& program, const PipelineShape& pipeline, Totals& totals) {
  totals.busiest_sender = find_busiest_sender(program, pipeline);
  for (const Collective& collective : program.collectives) {
    if (pipeline.device_of(program.instruction_of(collective).stage) != totals.busiest_sender)
      continue;
    const MeshDimSet dims = collective.mesh_dims.as_set();
    auto traffic = std::find_if(totals.traffic.begin(), totals.traffic.end(),
                                [&](const Traffic& each) { return each.mesh_dims >= dims; });
    if (traffic == totals.traffic.end() || traffic->mesh_dims != dims) {
      traffic = totals.traffic.insert(traffic, {.mesh_dims = dims});
    }
    traffic->collectives += program.instruction_of(collective).times;
    traffic->bytes = checked_add(traffic->bytes, program.bytes_in_step(collective));
    totals.bytes = checked_add(totals.bytes, program.bytes_in_step(collective));
  }
}

void add_up_work(const Program& program, const PipelineShape& pipeline, Totals& totals) {
  std::vector<double> flops(pipeline.devices);
  for (const ModelTensor& tensor : program.model.tensors) {
    if (tensor.role != TensorRole::kParameter || tensor.tied_to != kNoTensor) continue;
    totals.parameters = checked_add(totals.parameters, element_count(tensor.shape));
  }
  for (const Instruction& instruction : program.instructions) {
    if (instruction.kind != Instruction::Kind::kRun) continue;
    const Launch& launch = program.launches[instruction.how];
    const auto times = static_cast<double>(instruction.times);
    flops[pipeline.device_of(instruction.stage)] += launch.flops * times;
    const Phase phase = program.model.ops[instruction.op].phase;
    if (phase == instruction.phase && phase != Phase::kRecompute) {
      totals.model_flops += launch.model_flops * times;
    }
  }
  totals.flops = *std::max_element(flops.begin(), flops.end());
}

void add_up_step_memory(const Program& program, const PipelineShape& pipeline, Estimate& estimate) {
  const StepMemory& memory = estimate.memory.emplace(measure_step_memory(program));
  const DevicePeak& peak = memory.devices[memory.fullest];
  Totals& totals = estimate.totals;
  totals.peak_bytes = peak.bytes;
  totals.peak_op = program.instructions[peak.instruction].op;
  totals.parameter_bytes = peak.of(MemoryKind::kParameters);
  totals.peak_gathered_bytes = peak.of(MemoryKind::kGathered);
  totals.peak_activation_bytes =
      peak.of(MemoryKind::kActivations) + peak.of(MemoryKind::kTemporaries);
  totals.peak_working_bytes = totals.peak_activation_bytes + totals.peak_gathered_bytes;
  for (const Allocation& allocation : memory.allocations) {
    const bool is_final = allocation.kind == MemoryKind::kGradients &&
                          allocation.keeper != Keeper::kReader &&
                          program.instructions[allocation.first].phase != Phase::kOptimizer;
    if (is_final && pipeline.device_of(allocation.stage) == memory.fullest) {
      totals.gradient_bytes = checked_add(totals.gradient_bytes, allocation.bytes);
    }
  }
  estimate.live_bytes.resize(program.model.ops.size());
  for (int index = 0; index < length(program.instructions); ++index) {
    Size& live = estimate.live_bytes[program.instructions[index].op];
    live = std::max(live, memory.working_bytes[index]);
  }
}

/// What a caching allocator loses to fragments, and what the driver and NCCL take for themselves.
constexpr Size kAllocatorLosesOneIn = 32;
constexpr Size kLibraryBytes = Size{1} << 30;

/// One device's peak rate, in the mix of precisions that the products have.
double peak_rate_for(const Workload& workload, const Machine& machine) {
  double flops = 0;
  double seconds = 0;
  for (const Segment& segment : workload.segments) {
    for (const auto& [kernel, count] : segment.work.products) {
      flops += kernel.flops * count;
      seconds += kernel.flops * count / machine.flops[static_cast<std::size_t>(kernel.precision)];
    }
  }
  return flops == 0 ? machine.flops[static_cast<std::size_t>(Precision::kFloat16)]
                    : flops / seconds;
}

bool has_experts(const Program& program) {
  return program.devices_in({Role::kExpert}) > 1 ||
         std::any_of(program.model.ops.begin(), program.model.ops.end(), [](const ModelOp& op) {
           return op.signature != nullptr && op.signature->name == "moe_combine";
         });
}

StepTime time_on(const Machine& machine, const Program& program, const Totals& totals) {
  const Workload workload = workload_of(program);
  StepTime time{.split = time_step(workload, machine)};
  time.seconds = time.split.total();
  const auto length = sequence_length(program.model, program.roles);
  if (time.seconds > 0) {
    time.mfu = totals.model_flops / time.seconds / peak_rate_for(workload, machine) /
               static_cast<double>(program.mesh.device_count());
  }
  if (time.seconds > 0 && length) {
    time.tokens_per_second = static_cast<double>(batch_size(program.model, program.roles)) *
                             static_cast<double>(*length * workload.micro_batches) / time.seconds;
  }
  time.needed_bytes = bytes_needed_for(totals.memory_bytes());
  time.fits = static_cast<double>(time.needed_bytes) <= machine.memory;
  if (program.model.train && !has_experts(program)) time.checked = machine.checked;
  return time;
}

}  // namespace

Size bytes_needed_for(Size peak_bytes) {
  return checked_add(checked_add(peak_bytes, peak_bytes / kAllocatorLosesOneIn), kLibraryBytes);
}

Estimate estimate_of(const Program& program) {
  Estimate estimate;
  const PipelineShape pipeline = pipeline_of(program.model);
  add_up_traffic(program, pipeline, estimate.totals);
  add_up_work(program, pipeline, estimate.totals);
  program.model.train ? add_up_step_memory(program, pipeline, estimate)
                      : measure_memory(program, estimate);
  if (const auto& machine = program.model.machine) {
    estimate.time = time_on(*machine, program, estimate.totals);
  }
  return estimate;
}

}  // namespace shardlens
