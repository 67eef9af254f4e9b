#include "shardlens/explain/graph/purpose.hpp"

#include <algorithm>

#include "shardlens/explain/graph/questions.hpp"

namespace shardlens {
namespace {

bool is_gradient_of_weight(const Program& program, const ModelTensor& tensor) {
  return tensor.gradient_of != kNoTensor && program.tensors[tensor.gradient_of].weight;
}

}  // namespace

std::string_view nature_of(const Program& program, TensorId id) {
  const ModelTensor& tensor = program.model.tensors[id];
  switch (tensor.part) {
    case StepPart::kWorkingCopy: return "working copy of a parameter";
    case StepPart::kOptimizerState: return "optimiser state";
    case StepPart::kUpdated: return "updated value";
    case StepPart::kScatteredGradient:
    case StepPart::kAccumulatedGradient:
    case StepPart::kWidenedGradient: return "gradient of a parameter";
    case StepPart::kModel: break;
  }
  if (is_gradient_of_weight(program, tensor)) return "gradient of a parameter";
  if (tensor.gradient_of != kNoTensor) {
    return program.model.tensors[tensor.gradient_of].role == TensorRole::kInput
               ? "gradient of an input"
               : "gradient of an activation";
  }
  if (tensor.role != TensorRole::kActivation) return name_of(tensor.role);
  if (program.tensors[id].constant) return "constant";
  return program.tensors[id].weight ? "made from parameters" : "activation";
}

std::string_view purpose_of(const Program& program, const Collective& collective) {
  const ModelTensor& tensor = program.model.tensors[collective.tensor];
  if (program.instruction_of(collective).phase == Phase::kOptimizer) return "the next step";
  if (is_gradient_of_weight(program, tensor)) return "the parameter's update";
  if (tensor.gradient_of != kNoTensor) return "the gradient that is handed back";
  const std::vector<TensorId>& outputs = program.model.outputs;
  return std::find(outputs.begin(), outputs.end(), collective.tensor) != outputs.end()
             ? "the model's output"
             : "its own layout";
}

}  // namespace shardlens
