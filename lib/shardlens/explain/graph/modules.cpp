#include "shardlens/explain/graph/modules.hpp"

#include "shardlens/core/shard.hpp"
#include "shardlens/model/key.hpp"

namespace shardlens {
namespace {

/// With `*` for the first part that is a number.
std::string without_layer_number(std::string_view path) {
  std::vector<std::string_view> parts = split_outside_brackets(path, '.');
  const auto number = std::find_if(parts.begin(), parts.end(), [](std::string_view part) {
    return !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos;
  });
  if (number != parts.end()) *number = "*";
  return join(parts, ".");
}

}  // namespace

std::string module_of_all_layers(const ModelOp& op) {
  return op.layer == kNoLayer ? op.module : without_layer_number(op.module);
}

std::vector<ModuleShare> shares_by_module(const Program& program) {
  const Model& model = program.model;
  KeyNumbers numbers;
  std::vector<ModuleShare> shares;
  std::vector<int> share_of;
  std::vector<bool> counted(model.tensors.size());
  for (const ModelOp& op : model.ops) {
    std::string path = module_of_all_layers(op);
    share_of.push_back(numbers(path));
    if (numbers.size() > length(shares)) shares.push_back({std::move(path)});
    for (const TensorId id : op.inputs) {
      if (id == kNoTensor || model.tensors[id].role != TensorRole::kParameter || counted[id])
        continue;
      counted[id] = true;
      shares[share_of.back()].parameter_bytes += local_bytes(
          model.tensors[id].shape, model.tensors[id].dtype, program.layout_of(id), program.mesh);
    }
  }
  for (const Instruction& instruction : program.instructions) {
    if (instruction.kind != Instruction::Kind::kRun) continue;
    shares[share_of[instruction.op]].flops +=
        program.launches[instruction.how].flops * static_cast<double>(instruction.times);
  }
  for (const Collective& collective : program.collectives) {
    const Instruction& instruction = program.instruction_of(collective);
    shares[share_of[instruction.op]].bytes += program.bytes_in_step(collective);
    shares[share_of[instruction.op]].collectives += instruction.times;
  }
  std::erase_if(shares, [](const ModuleShare& share) {
    return share.bytes == 0 && share.flops == 0 && share.parameter_bytes == 0;
  });
  return shares;
}

}  // namespace shardlens
