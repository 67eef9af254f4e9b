#include "shardlens/explain/graph/compiler_advice.hpp"

#include <set>

#include "shardlens/model/op_call.hpp"
#include "shardlens/model/repeats.hpp"

namespace shardlens {
namespace {

StepKind family_of_collective(StepKind kind) {
  return kind == StepKind::kReduceScatter ? StepKind::kAllReduce : kind;
}

/// The bytes of a program's collectives that have not yet answered for an observed one.
class UnclaimedBytes {
 public:
  explicit UnclaimedBytes(const Program& program) {
    for (const Collective& collective : program.collectives) {
      const Size devices = collective.kind == StepKind::kCollectivePermute
                               ? 2
                               : program.mesh.shard_count(collective.mesh_dims);
      by_kind_[{family_of_collective(collective.kind), devices}].push_back(left_.size());
      std::set<std::string_view> lines;
      for (const OpId op : {program.instruction_of(collective).op, collective.consumer}) {
        if (op != kNoOp && !program.model.ops[op].source.empty())
          lines.insert(program.model.ops[op].source);
      }
      for (const std::string_view line : lines) by_line_[line].push_back(left_.size());
      left_.push_back(program.bytes_in_step(collective));
    }
  }

  bool claim_on_line(const ObservedCollective& observed) {
    return claim(by_line_[observed.source], observed);
  }
  bool claim_of_kind(const ObservedCollective& observed) {
    return claim(by_kind_[{family_of_collective(observed.kind), observed.devices}], observed);
  }

 private:
  bool claim(const std::vector<std::size_t>& among, const ObservedCollective& observed) {
    Size wanted = observed.bytes_in_step();
    Size there = 0;
    for (const std::size_t index : among) there = add_bytes(there, left_[index]);
    if (there < ceil_div(wanted, 2)) return false;
    for (const std::size_t index : among) {
      const Size taken = std::min(wanted, left_[index]);
      left_[index] -= taken;
      wanted -= taken;
    }
    return true;
  }

  std::vector<Size> left_;
  std::map<std::string_view, std::vector<std::size_t>> by_line_;
  std::map<std::pair<StepKind, Size>, std::vector<std::size_t>> by_kind_;
};

/// One that names lines, but none of the model's, was compiled from other code.
void check_observed_lines(const Model& model, const std::vector<ObservedCollective>& observed) {
  std::set<std::string_view> lines;
  for (const ObservedCollective& collective : observed) lines.insert(collective.source);
  lines.erase("");
  bool has_lines = false;
  for (const ModelOp& op : model.ops) {
    if (lines.contains(op.source)) return;
    has_lines = has_lines || !op.source.empty();
  }
  if (!has_lines || lines.empty()) return;
  refuse(ErrorCode::kInvalidRequest, {}, "The observed collectives are at lines that the model ",
         "does not have, such as ", *lines.begin(), ". Compile the very program that was lowered.");
}

/// Layers that run the same lines get the same constraints, so those of the many hold for the few
/// that are laid out otherwise, such as the first.
class CommonLayers {
 public:
  explicit CommonLayers(const Program& program)
      : model_(program.model), is_common_(model_.ops.size()) {
    constexpr int kFewestLayers = 3;
    std::vector<std::uint64_t> launches(model_.ops.size());
    for (const Instruction& instruction : program.instructions) {
      if (instruction.kind != Instruction::Kind::kRun) continue;
      launches[instruction.op] = static_cast<std::uint64_t>(instruction.how);
    }
    for (const Repeat& repeat : find_repeats(launches)) {
      if (repeat.count < kFewestLayers) continue;
      std::fill(is_common_.begin() + repeat.first, is_common_.begin() + repeat.end(), true);
      for (int i = 0; i < repeat.length; ++i) places_.insert(place_of(repeat.first + i));
    }
  }

  [[nodiscard]] bool overrule(OpId op) const {
    return !is_common_[op] && !model_.ops[op].source.empty() && places_.contains(place_of(op));
  }

 private:
  [[nodiscard]] std::string place_of(OpId op) const {
    const ModelOp& node = model_.ops[op];
    const TensorId made = tensor_at(node.outputs, 0);
    return cat(node.source, ' ', node.type,
               made == kNoTensor ? Shape() : model_.tensors[made].shape);
  }

  const Model& model_;
  std::vector<bool> is_common_;
  std::set<std::string> places_;
};

}  // namespace

std::vector<JudgedCollective> judge_observed(const Program& program,
                                             const std::vector<ObservedCollective>& observed) {
  check_observed_lines(program.model, observed);
  Size ours = 0;
  for (const Collective& collective : program.collectives)
    ours = add_bytes(ours, program.bytes_in_step(collective));
  Size theirs = 0;
  std::vector<JudgedCollective> judged;
  for (const ObservedCollective& collective : observed) {
    theirs = add_bytes(theirs, collective.bytes_in_step());
    judged.push_back({collective});
  }
  if (ours >= theirs) return judged;
  UnclaimedBytes unclaimed(program);
  for (auto& [collective, needed] : judged) needed = unclaimed.claim_on_line(collective);
  for (auto& [collective, needed] : judged) needed = needed || unclaimed.claim_of_kind(collective);
  return judged;
}

std::vector<Constraint> constraints_for(const Program& program) {
  const Model& model = program.model;
  const CommonLayers layers(program);
  std::vector<Constraint> constraints;
  std::set<std::tuple<std::string_view, LayoutId, bool, std::string>> said;
  const auto add = [&](const Constraint& constraint) {
    const ModelTensor& tensor = model.tensors[constraint.tensor];
    const ModelOp& op = model.ops[constraint.op];
    const DistAttr& layout = program.layouts[constraint.layout];
    if (tensor.internal || tensor.shape.empty() || !layout.partial.empty() ||
        layers.overrule(constraint.op) ||
        (tensor.pinned && (!constraint.is_operand || *tensor.pinned == layout))) {
      return;
    }
    if (said.emplace(op.source.empty() ? op.name : op.source, constraint.layout,
                     constraint.is_operand, cat(tensor.shape))
            .second) {
      constraints.push_back(constraint);
    }
  };
  for (const Instruction& instruction : program.instructions) {
    if (instruction.kind == Instruction::Kind::kRun) {
      const TensorId id = model.ops[instruction.op].outputs.front();
      if (program.launches[instruction.how].model_flops > 0 && id != kNoTensor) {
        add({id, program.layout_id_of(id), instruction.op});
      }
    } else if (program.reshards[instruction.how].bytes > 0) {
      const Copy& copy = program.copies[instruction.outputs[0]];
      const bool is_operand = instruction.moment == Moment::kBefore;
      // The operator that makes a pinned copy is a constraint already.
      const TensorId made = model.ops[instruction.op].outputs.front();
      if (is_operand && made != kNoTensor &&
          model.tensors[made].pinned == program.layouts[copy.layout] &&
          model.tensors[made].shape == model.tensors[copy.tensor].shape) {
        continue;
      }
      add({copy.tensor, copy.layout, instruction.op, is_operand});
    }
  }
  return constraints;
}

}  // namespace shardlens
