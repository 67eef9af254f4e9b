#include "shardlens/core/call.hpp"

namespace shardlens {
namespace {

int forward_input_count(const Call& gradient) {
  const Parameters& forward = gradient.signature().forward->inputs;
  const int extra_items = gradient.input_count() - length(gradient.signature().inputs);
  return length(forward) + (forward.has_list() ? extra_items : 0);
}

}  // namespace

std::optional<int> forward_position_of(const Call& gradient, int index) {
  const Signature& signature = gradient.signature();
  const Parameters::Place place = signature.inputs.place_of(index, gradient.input_count());
  const ForwardLink link = signature.inputs[place.parameter].link;
  if (link.side != Side::kInput) return std::nullopt;
  return signature.forward->inputs.position_of({link.parameter, place.item},
                                               forward_input_count(gradient));
}

Call forward_call_of(const Call& gradient) {
  const Signature& signature = gradient.signature();
  const Signature& forward = *signature.forward;
  Tensors inputs(forward_input_count(gradient));
  const Tensor* first_out_grad = nullptr;
  for (int i = 0; i < gradient.input_count(); ++i) {
    if (!gradient.has_input(i)) continue;
    if (const auto position = forward_position_of(gradient, i)) {
      inputs[*position] = gradient.input(i);
    } else if (first_out_grad == nullptr &&
               signature.inputs.parameter_at(i, gradient.input_count()).link.is_gradient) {
      first_out_grad = &gradient.input(i);
    }
  }
  Attributes attributes = gradient.attributes();
  if (signature.recover_forward != nullptr) signature.recover_forward(gradient, inputs, attributes);
  for (int i = 0; i < length(inputs) && first_out_grad != nullptr; ++i) {
    if (inputs[i] || forward.inputs.parameter_at(i, length(inputs)).optional) continue;
    inputs[i] = Tensor(first_out_grad->shape, first_out_grad->dtype);
  }
  return {forward, std::move(inputs), std::move(attributes)};
}

}  // namespace shardlens
