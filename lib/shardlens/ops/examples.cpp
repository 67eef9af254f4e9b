#include "shardlens/ops/examples.hpp"

#include "shardlens/ops/infer.hpp"
#include "shardlens/ops/spec.hpp"

namespace shardlens {
namespace {

/// `2ab` with a=3 and b=4 is 24; `-1` stays -1. Nothing for any other text.
std::optional<Size> example_size(std::string_view text, const ExampleSizes& sizes) {
  const std::size_t digits = std::min(text.find_first_not_of("-0123456789"), text.size());
  if (text.empty() || text.find_first_not_of("abcdef", digits) != std::string_view::npos) {
    return std::nullopt;
  }
  Size size = digits == 0 ? 1 : std::get<Size>(parse_attribute_value(text.substr(0, digits)));
  for (const char letter : text.substr(digits)) size = checked_mul(size, sizes[letter - 'a']);
  return size;
}

std::optional<Shape> example_shape(std::string_view text, const ExampleSizes& sizes) {
  if (!text.starts_with('[')) return std::nullopt;
  Shape shape;
  for (const std::string_view item : split_outside_brackets(text.substr(1, text.size() - 2), ',')) {
    const auto size = example_size(item, sizes);
    if (!size) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

AttributeValue example_value(std::string_view text, const ExampleSizes& sizes) {
  if (text.starts_with('(')) return std::string(text.substr(1, text.size() - 2));
  if (const auto size = example_size(text, sizes)) return *size;
  if (const auto shape = example_shape(text, sizes)) return *shape;
  return parse_attribute_value(text);
}

Call example_call(const Signature& signature, std::string_view text, const ExampleSizes& sizes) {
  Tensors inputs;
  Attributes attributes;
  std::vector<GivenOutput> outputs;
  bool after_arrow = false;
  for (const std::string_view word : split_outside_brackets(text, ' ')) {
    if (word == "->") {
      after_arrow = true;
    } else if (after_arrow) {
      outputs.push_back({.shape = example_shape(word, sizes)});
    } else if (const std::size_t equals = word.find('='); equals != std::string_view::npos) {
      attributes.push_back(
          {std::string(word.substr(0, equals)), example_value(word.substr(equals + 1), sizes)});
    } else if (const std::size_t bracket = word.find('['); bracket != std::string_view::npos) {
      const DType dtype = bracket == 0 ? DType::kFloat32 : parse_dtype(word.substr(0, bracket));
      inputs.emplace_back(
          Tensor(example_shape(word.substr(bracket), sizes).value_or(Shape()), dtype));
    } else {
      inputs.emplace_back();
    }
  }
  return {signature, std::move(inputs), std::move(attributes), std::move(outputs)};
}

/// Splits one more dim of an input over `mesh_dim`, if the operator then leaves it so.
bool try_example_split(Request& request, int index, int dim, MeshDim mesh_dim) {
  const DistAttr before = request.call.input(index).dist;
  if (!before.dims_mapping[dim].empty() || request.call.shape(index)[dim] % 2 != 0) return false;
  DistAttr after = before;
  after.dims_mapping[dim] = {mesh_dim};
  request.call.set_layout(index, after);
  try {
    const Answer answer = infer(request);
    if (answer.losses.empty() &&
        std::any_of(answer.grants.begin(), answer.grants.end(),
                    [&](const Grant& grant) { return grant.mesh_dim == mesh_dim; })) {
      return true;
    }
  } catch (const Error& refusal) {
    if (refusal.code() != ErrorCode::kLayoutConflict) throw;
  }
  request.call.set_layout(index, before);
  return false;
}

void add_example_split(Request& request, MeshDim mesh_dim) {
  for (int index = 0; index < request.call.input_count(); ++index) {
    for (int dim = 0; request.call.has_input(index) && dim < request.call.rank(index); ++dim) {
      if (try_example_split(request, index, dim, mesh_dim)) return;
    }
  }
}

}  // namespace

std::vector<Call> example_calls(const Operator& op, const ExampleSizes& sizes) {
  const Signature& forward = op.is_gradient() ? *op.signature.forward : op.signature;
  std::vector<Call> calls;
  for (const std::string_view text : split_outside_brackets(op.spec->examples, '|')) {
    try {
      Call call = example_call(forward, text, sizes);
      if (op.is_gradient()) call = gradient_call_of(call);
      describe(call);
      calls.push_back(std::move(call));
    } catch (const Error&) {
      if (sizes == kEvenExampleSizes) throw;
    }
  }
  return calls;
}

Request example_request(const Operator& op) {
  Request request{Mesh({2, 2}, {"dp", "mp"}), example_calls(op).front()};
  for (const MeshDim mesh_dim : request.mesh.dims()) add_example_split(request, mesh_dim);
  return request;
}

Call gradient_call_of(const Call& forward) {
  const Signature& signature = forward.signature();
  const Signature& gradient = operator_of(signature).gradient->signature;
  const Rule rule = describe(forward);
  Tensors inputs;
  for (const Parameter& parameter : gradient.inputs) {
    const bool is_input = parameter.link.side == Side::kInput;
    const Parameters& parameters = is_input ? signature.inputs : signature.outputs;
    const int count = is_input ? rule.inputs.size() : rule.outputs.size();
    for (int position = 0; position < count; ++position) {
      if (parameters.place_of(position, count).parameter != parameter.link.parameter) continue;
      const Operand& operand = rule.operand({parameter.link.side, position});
      inputs.emplace_back();
      if (operand.present) inputs.back() = Tensor(operand.shape(), operand.dtype);
      if (!parameter.list) break;
    }
  }
  return {gradient, std::move(inputs), forward.attributes()};
}

}  // namespace shardlens
