#include "shardlens/verify/wiring.hpp"

#include <algorithm>

#include "shardlens/core/mapping_text.hpp"
#include "shardlens/core/shard.hpp"
#include "shardlens/model/op_call.hpp"
#include "shardlens/verify/trial.hpp"

namespace shardlens {
namespace {

using LooseEnd = std::optional<std::string>;

/// What a reshard's step and an exchange have in common with a collective.
struct Transmission {
  StepKind kind;
  MeshDimSet mesh_dims;
  Size bytes;

  template <typename Step>
  explicit Transmission(const Step& step)
      : kind(step.kind), mesh_dims(step.mesh_dims.as_set()), bytes(step.bytes) {}
  bool operator==(const Transmission&) const = default;
};

class Wiring {
 public:
  explicit Wiring(const Program& program)
      : program_(program),
        model_(program.model),
        there_(program.copies.size()),
        stages_(program.copies.size()) {}

  LooseEnd check() {
    if (LooseEnd fault = find_what_is_there_at_first()) return fault;
    for (const Instruction& instruction : program_.instructions) {
      LooseEnd fault = instruction.kind == Instruction::Kind::kRun ? follow_run(instruction)
                                                                   : follow_move(instruction);
      if (!fault) fault = follow_stages(instruction);
      if (fault) return fault;
    }
    if (LooseEnd fault = check_homes()) return fault;
    return check_collectives();
  }

 private:
  [[nodiscard]] std::string name(TensorId id) const { return in_quotes(program_.name_of(id)); }
  [[nodiscard]] std::string text(LayoutId id) const { return describe_copy_layout(program_, id); }

  /// A tensor that no operator makes starts at home. A constant is made wherever it is wanted.
  LooseEnd find_what_is_there_at_first() {
    std::vector<bool> made(model_.tensors.size());
    std::vector<bool> constant(model_.tensors.size());
    for (TensorId id = 0; id < length(constant); ++id) {
      constant[id] = model_.tensors[id].role == TensorRole::kConstant;
    }
    for (const ModelOp& op : model_.ops) {
      const bool of_constants = std::all_of(op.inputs.begin(), op.inputs.end(), [&](TensorId id) {
        return id == kNoTensor || constant[id];
      });
      for (const TensorId id : op.outputs) {
        if (id == kNoTensor) continue;
        made[id] = true;
        constant[id] = constant[id] || of_constants;
      }
    }
    for (CopyId id = 0; id < length(there_); ++id) {
      const auto [tensor, layout] = program_.copies[id];
      const int rank = model_.tensors[tensor].shape.size();
      if (auto why =
              illegality(program_.layouts[layout], rank, program_.mesh, program_.name_of(tensor))) {
        return why;
      }
      there_[id] = constant[tensor] || (!made[tensor] && program_.tensors[tensor].home == id);
    }
    return std::nullopt;
  }

  [[nodiscard]] LooseEnd check_is_there(CopyId id, OpId reader) const {
    if (there_[id]) return std::nullopt;
    const Copy& copy = program_.copies[id];
    return cat("Nothing has laid ", name(copy.tensor), " out as ", text(copy.layout),
               reader == kNoOp ? "" : cat(" by the time of ", in_quotes(model_.ops[reader].name)),
               '.');
  }

  [[nodiscard]] LooseEnd check_operand(const ModelOp& op, std::string_view verb, TensorId tensor,
                                       LayoutId layout, CopyId id) const {
    if (id == kNoCopy || program_.copies[id].tensor != tensor) {
      return cat(in_quotes(op.name), ' ', verb, ' ', name(tensor), ", but the program has ",
                 id == kNoCopy ? "nothing" : name(program_.copies[id].tensor), " in its place.");
    }
    const LayoutId held = program_.copies[id].layout;
    if (program_.layouts[held] == program_.layouts[layout]) return std::nullopt;
    return cat(in_quotes(op.name), ' ', verb, ' ', name(tensor), " as ", text(layout),
               ", but the program has it as ", text(held), " there.");
  }

  static bool reads_values(const ModelOp& op, int position, int count) {
    return op.signature == nullptr ||
           !op.signature->inputs.parameter_at(position, count).shape_only;
  }

  LooseEnd follow_run(const Instruction& instruction) {
    const ModelOp& op = model_.ops[instruction.op];
    const Launch& launch = program_.launches[instruction.how];
    const auto at = [](const auto& ids, int i) { return i < ids.size() ? ids[i] : kNoCopy; };
    for (int i = 0; i < length(op.inputs); ++i) {
      if (op.inputs[i] == kNoTensor) continue;
      const LayoutId layout = at(launch.inputs, i);
      if (layout == kNoLayout) {
        if (!reads_values(op, i, std::max(length(op.inputs), launch.inputs.size()))) continue;
        return cat(in_quotes(op.name), " reads ", name(op.inputs[i]),
                   ", but has no layout for it.");
      }
      const CopyId copy = at(instruction.inputs, i);
      if (LooseEnd fault = check_operand(op, "reads", op.inputs[i], layout, copy)) return fault;
      if (LooseEnd fault = check_is_there(copy, instruction.op)) return fault;
    }
    for (int i = 0; i < length(op.outputs); ++i) {
      const CopyId copy = at(instruction.outputs, i);
      if (op.outputs[i] == kNoTensor || copy == kNoCopy) continue;
      const LayoutId layout = at(launch.outputs, i);
      if (layout == kNoLayout) {
        return cat(in_quotes(op.name), " makes ", name(op.outputs[i]),
                   ", but has no layout for it.");
      }
      if (LooseEnd fault = check_operand(op, "makes", op.outputs[i], layout, copy)) return fault;
      there_[copy] = true;
    }
    return std::nullopt;
  }

  LooseEnd follow_move(const Instruction& instruction) {
    const CopyId from = instruction.inputs[0];
    const CopyId to = instruction.outputs[0];
    if (program_.copies[from].tensor != program_.copies[to].tensor) {
      return cat("A reshard turns ", name(program_.copies[from].tensor), " into ",
                 name(program_.copies[to].tensor), '.');
    }
    LooseEnd fault = check_is_there(from, instruction.op);
    there_[to] = true;
    return fault;
  }

  /// Only a send takes a copy to another device of the pipeline. Inputs and constants are on all.
  LooseEnd follow_stages(const Instruction& instruction) {
    const Size devices = program_.devices_in({Role::kPipeline});
    for (const CopyId copy : instruction.inputs) {
      if (copy == kNoCopy) continue;
      const TensorId id = program_.copies[copy].tensor;
      std::optional<int>& stage = stages_[copy];
      if (!stage && model_.train && model_.tensors[id].role == TensorRole::kParameter)
        stage = instruction.stage;
      if (!stage || (*stage - instruction.stage) % devices == 0) continue;
      return cat("Stage ", instruction.stage, " reads ", name(id), ", which stage ", *stage,
                 " has and does not send.");
    }
    const bool is_send = instruction.kind == Instruction::Kind::kSend;
    if (is_send && program_.copies[instruction.inputs[0]].layout !=
                       program_.copies[instruction.outputs[0]].layout) {
      return cat("A send changes the layout of ",
                 name(program_.copies[instruction.inputs[0]].tensor), '.');
    }
    for (const CopyId copy : instruction.outputs) {
      if (copy != kNoCopy) stages_[copy] = is_send ? instruction.how : instruction.stage;
    }
    return std::nullopt;
  }

  [[nodiscard]] LooseEnd check_homes() const {
    for (const ProgramTensor& tensor : program_.tensors) {
      if (tensor.home == kNoCopy) continue;
      if (LooseEnd fault = check_is_there(tensor.home, kNoOp)) return fault;
    }
    for (const TensorId id : model_.outputs) {
      const PartialStatus& owed = program_.layout_of(id).partial;
      if (model_.tensors[id].pinned || program_.mesh.shard_count(owed.dims()) == 1) continue;
      return cat("The output ", name(id), " still owes ", describe_partial(owed, program_.mesh),
                 '.');
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<Transmission> steps_of(const Instruction& instruction) const {
    std::vector<Transmission> steps;
    if (instruction.kind == Instruction::Kind::kRun) {
      for (const auto& step : program_.launches[instruction.how].exchanges)
        steps.emplace_back(step);
    } else if (instruction.kind == Instruction::Kind::kSend) {
      const auto [id, layout] = program_.copies[instruction.inputs[0]];
      const ModelTensor& tensor = model_.tensors[id];
      steps.emplace_back(ExchangeStep{
          StepKind::kCollectivePermute, MeshDims(program_.roles.dims(Role::kPipeline)),
          local_bytes(tensor.shape, tensor.dtype, program_.layouts[layout], program_.mesh)});
    } else {
      for (const auto& step : program_.reshards[instruction.how].steps) steps.emplace_back(step);
    }
    return steps;
  }

  [[nodiscard]] std::string describe(const Transmission& step) const {
    return cat(name_of(step.kind), " of ", counted(step.bytes, "byte"), " over ",
               program_.mesh.label(MeshDims(step.mesh_dims)));
  }

  [[nodiscard]] std::string subject_of(const Instruction& instruction) const {
    return instruction.kind == Instruction::Kind::kRun
               ? in_quotes(model_.ops[instruction.op].name)
               : cat("The reshard of ", name(program_.copies[instruction.inputs[0]].tensor));
  }

  [[nodiscard]] LooseEnd check_collectives() const {
    std::vector<std::vector<const Collective*>> listed(program_.instructions.size());
    for (const Collective& collective : program_.collectives) {
      listed[collective.instruction].push_back(&collective);
    }
    for (int i = 0; i < length(listed); ++i) {
      const Instruction& instruction = program_.instructions[i];
      std::vector<Transmission> unlisted = steps_of(instruction);
      for (const Collective* collective : listed[i]) {
        const auto step = std::find(unlisted.begin(), unlisted.end(), Transmission(*collective));
        if (step == unlisted.end()) {
          return cat(subject_of(instruction), " has no ", describe(Transmission(*collective)),
                     ", but one is listed.");
        }
        unlisted.erase(step);
      }
      for (const Transmission& step : unlisted) {
        if (step.bytes == 0) continue;
        return cat(subject_of(instruction), " runs one ", describe(step), " that is not listed.");
      }
    }
    return std::nullopt;
  }

  const Program& program_;
  const Model& model_;
  /// By copy: the devices hold it by now.
  std::vector<bool> there_;
  /// By copy: the stage that made it, or that first read a parameter.
  std::vector<std::optional<int>> stages_;
};

}  // namespace

std::optional<std::string> first_loose_end(const Program& program) {
  return Wiring(program).check();
}

std::string describe_copy_layout(const Program& program, LayoutId id) {
  const DistAttr& dist = program.layouts[id];
  return cat(named_mapping(dist.dims_mapping, program.mesh),
             dist.sections.empty() ? "" : " in sections",
             dist.partial.empty() ? "" : " owing " + describe_partial(dist.partial, program.mesh));
}

}  // namespace shardlens
