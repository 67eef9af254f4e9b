#include "shardlens/explain/graph/holdings.hpp"

#include <algorithm>
#include <map>

#include "shardlens/step/stages.hpp"

namespace shardlens {
namespace {

/// The operator as the model's author knows it: for a gradient or a repeat, the forward one.
const std::string& authors_op_name(const Program& program, int instruction) {
  const ModelOp& op = program.model.ops[program.instructions[instruction].op];
  return op.forward == kNoOp ? op.name : program.model.ops[op.forward].name;
}

std::string reason_of_reader(const Program& program, const Allocation& allocation, int now) {
  const Instruction& reader = program.instructions[allocation.reader];
  const std::string& name = authors_op_name(program, allocation.reader);
  if (reader.kind == Instruction::Kind::kSend) return "waits to be sent to another stage";
  if (allocation.first == now) return "being made";
  if (reader.kind == Instruction::Kind::kReshard) return "waits for a collective";
  if (reader.phase == Phase::kRecompute) return cat("kept to recompute ", name);
  if (reader.phase != Phase::kBackward || program.model.ops[reader.op].forward == kNoOp) {
    return cat("read by ", name);
  }
  const bool is_saved = program.instructions[allocation.first].phase != Phase::kBackward;
  return cat(is_saved ? "saved for" : "read by", " the gradient of ", name);
}

std::string reason_to_hold(const Program& program, const Allocation& allocation, int now) {
  switch (allocation.keeper) {
    case Keeper::kStep:
      if (allocation.kind == MemoryKind::kActivations) return "an input of the step";
      if (allocation.kind == MemoryKind::kGathered) return "FSDP keeps a pipeline's stage gathered";
      return allocation.kind == MemoryKind::kGradients ? "a buffer that gradients are added up in"
                                                       : "stays from step to step";
    case Keeper::kReader: return reason_of_reader(program, allocation, now);
    case Keeper::kOptimizer: return "waits for the optimiser";
    case Keeper::kUnit: return "gathered for as long as its layer, or its stage, runs";
    case Keeper::kGatherBuffer: return "FSDP frees it once the next layer is gathered";
    case Keeper::kPrefetch: return "FSDP gathers one layer ahead";
    case Keeper::kScatterBuffer: return "in FSDP's reduce-scatter buffer";
    case Keeper::kScratch: break;
  }
  return allocation.copy == kNoCopy ? "an Adam that is not fused holds them all at once"
                                    : "passes between the kernels of a gradient that is not fused";
}

std::string name_of_held(const Program& program, const Allocation& allocation) {
  if (allocation.copy != kNoCopy) return program.name_of(program.copies[allocation.copy].tensor);
  return allocation.keeper == Keeper::kScratch ? "(square roots)" : "(all-gather buffer)";
}

/// `text`, with a `*` for each number in which `other` differs. The two differ in nothing else.
std::string with_differing_numbers_starred(std::string_view text, std::string_view other) {
  constexpr std::string_view kOfNumber = "0123456789*";
  std::string merged;
  while (!text.empty() && !other.empty()) {
    const std::size_t ours = std::min(text.find_first_not_of(kOfNumber), text.size());
    const std::size_t theirs = std::min(other.find_first_not_of(kOfNumber), other.size());
    if (ours == 0) merged += text.front();
    merged += text.substr(0, ours) == other.substr(0, theirs) ? text.substr(0, ours) : "*";
    text.remove_prefix(std::max<std::size_t>(ours, 1));
    other.remove_prefix(std::max<std::size_t>(theirs, 1));
  }
  return merged;
}

std::string without_numbers(std::string_view text) {
  std::string bare;
  for (const char character : text) {
    const bool is_number = (character >= '0' && character <= '9') || character == '*';
    if (!is_number || !bare.ends_with('*')) bare += is_number ? '*' : character;
  }
  return bare;
}

}  // namespace

std::vector<HeldAtPeak> holdings_at_peak(const Program& program, const StepMemory& memory,
                                         std::optional<int> device) {
  const int holder = device.value_or(memory.fullest);
  const int now = memory.devices[holder].instruction;
  std::vector<HeldAtPeak> holdings;
  std::map<std::tuple<std::string, std::string, MemoryKind, Size>, std::size_t> positions;
  for (const auto& [allocation, count] : held_at_peak(program, memory, holder)) {
    HeldAtPeak held{name_of_held(program, *allocation), allocation->kind, count, allocation->bytes,
                    reason_to_hold(program, *allocation, now)};
    if (allocation->copy != kNoCopy) held.tensor = program.copies[allocation->copy].tensor;
    const auto [entry, is_new] = positions.try_emplace(
        {without_numbers(held.name), without_numbers(held.reason), held.kind, held.bytes},
        holdings.size());
    if (is_new) {
      holdings.push_back(std::move(held));
      continue;
    }
    HeldAtPeak& alike = holdings[entry->second];
    alike.count += count;
    alike.name = with_differing_numbers_starred(alike.name, held.name);
    alike.reason = with_differing_numbers_starred(alike.reason, held.reason);
  }
  std::sort(holdings.begin(), holdings.end(), [](const HeldAtPeak& a, const HeldAtPeak& b) {
    return a.total() != b.total() ? a.total() > b.total()
                                  : std::tie(a.name, a.reason) < std::tie(b.name, b.reason);
  });
  return holdings;
}

std::vector<int> layers_on(const Program& program, int device) {
  const PipelineShape pipeline = pipeline_of(program.model);
  std::vector<int> layers;
  for (const ModelOp& op : program.model.ops) {
    if (op.phase != Phase::kForward) break;
    if (op.layer == kNoLayer || pipeline.device_of(op.stage) != device) continue;
    if (layers.empty() || layers.back() < op.layer) layers.push_back(op.layer);
  }
  return layers;
}

}  // namespace shardlens
