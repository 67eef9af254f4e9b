#include "shardlens/explain/graph/account.hpp"

#include <map>

#include "shardlens/model/key.hpp"

namespace shardlens {
namespace {

/// Operators get equal marks if they run the same way, with the same collectives around them.
/// What passes between stages is left out, or a pipeline would end the run at each of its cuts.
std::vector<Repeat> find_repeated_layers(const Wiring& wiring) {
  const Program& program = wiring.program;
  const std::vector<ModelOp>& ops = program.model.ops;
  std::vector<std::string> keys(ops.size());
  for (const Collective& collective : program.collectives) {
    const Instruction& instruction = program.instruction_of(collective);
    if (instruction.kind == Instruction::Kind::kSend) continue;
    append_keys(keys[instruction.op], collective.kind, collective.mesh_dims.as_set(),
                collective.bytes, instruction.moment, instruction.phase, instruction.times);
  }
  KeyNumbers numbers;
  std::vector<std::uint64_t> marks;
  for (OpId op = 0; op < length(ops); ++op) {
    marks.push_back(static_cast<std::uint64_t>(numbers(keys[op])) << 32U |
                    static_cast<std::uint32_t>(wiring.launch_number(op)));
  }
  const int forward_count = static_cast<int>(std::count_if(
      ops.begin(), ops.end(), [](const ModelOp& op) { return op.phase == Phase::kForward; }));
  std::vector<Repeat> repeats = find_repeats(std::span(marks).first(forward_count));
  for (Repeat repeat : find_repeats(std::span(marks).subspan(forward_count))) {
    repeat.first += forward_count;
    repeats.push_back(repeat);
  }
  return repeats;
}

}  // namespace

GraphAccount::GraphAccount(Program planned)
    : program(std::move(planned)),
      estimate(estimate_of(program)),
      wiring(program),
      provenance(wiring),
      warnings(find_warnings(wiring)),
      repeats(find_repeated_layers(wiring)) {
  for (OpId op = 0; op < length(program.model.ops); ++op) {
    if (program.model.ops[op].signature == nullptr) unsupported.push_back(op);
  }
}

std::vector<FoldedCollective> fold_collectives(const GraphAccount& account) {
  const Program& program = account.program;
  std::vector<FoldedCollective> folded;
  std::vector<int> seen_at_op(program.model.ops.size());
  std::map<std::pair<OpId, int>, int> rows;
  for (const Collective& collective : program.collectives) {
    const Instruction& instruction = program.instruction_of(collective);
    OpId op = instruction.op;
    const bool is_send = instruction.kind == Instruction::Kind::kSend;
    const int nth = is_send ? -length(folded) - 1 : seen_at_op[op]++;
    const auto repeat = std::partition_point(account.repeats.begin(), account.repeats.end(),
                                             [&](const Repeat& each) { return each.end() <= op; });
    if (repeat != account.repeats.end() && op >= repeat->first) {
      op = repeat->first + (op - repeat->first) % repeat->length;
    }
    const auto [row, is_new] = rows.try_emplace({op, nth}, length(folded));
    if (is_new) folded.push_back({&collective, nullptr, 0});
    folded[row->second].last = &collective;
    ++folded[row->second].count;
  }
  return folded;
}

}  // namespace shardlens
