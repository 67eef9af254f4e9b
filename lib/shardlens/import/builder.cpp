#include "shardlens/import/builder.hpp"

#include <functional>
#include <unordered_map>

#include "shardlens/import/fold.hpp"
#include "shardlens/model/key.hpp"
#include "shardlens/ops/registry.hpp"

namespace shardlens {
namespace {

/// An operator's name is copied to each of its helpers, so an absurd one is cut short.
constexpr std::size_t kLongestOpName = 256;
constexpr std::size_t kMostImportWarnings = 32;
/// More than the distinct calls of any one layer.
constexpr std::size_t kMostDescriptionsKept = 1024;

Tensors tensors_to_describe(const Values& inputs) {
  Tensors tensors;
  tensors.reserve(inputs.size());
  for (Value input : inputs) {
    tensors.emplace_back();
    if (input == nullptr) continue;
    tensors.back().emplace(input->shape, input->dtype).name = input->name;
  }
  return tensors;
}

/// Where a size depends on the input's values, as for `nonzero`, takes the largest it can be.
Shape at_its_largest(Shape shape, const Values& inputs) {
  const auto is_dynamic = [](Value input) { return input != nullptr && !is_static(input->shape); };
  if (is_static(shape) || std::any_of(inputs.begin(), inputs.end(), is_dynamic)) return shape;
  std::replace(shape.begin(), shape.end(), kDynamic, element_count(inputs.front()->shape));
  return shape;
}

Value add_nameless_value(std::deque<ImportedValue>& values, Shape shape, DType dtype,
                         TensorRole role) {
  if (length(values) == limits::kImportedTensors) {
    refuse(ErrorCode::kLimitExceeded, {}, "The model has more than ", limits::kImportedTensors,
           " tensors, which is the limit.");
  }
  validate_shape(shape, "a tensor");
  ImportedValue& value = values.emplace_back();
  value.shape = std::move(shape);
  value.dtype = dtype;
  value.role = role;
  value.internal = true;
  return &value;
}

void name_helper(Value value, std::string_view op_name, std::string_view part) {
  value->name.reserve(op_name.size() + 1 + part.size());
  append_all(value->name, op_name, '/', part);
}

void make_names_unique(std::vector<ModelTensor>& tensors) {
  std::unordered_map<std::string_view, int> uses;
  uses.reserve(tensors.size());
  // The file's own names come first, so that a helper never takes one.
  for (const bool internal : {false, true}) {
    for (ModelTensor& tensor : tensors) {
      if (tensor.internal != internal) continue;
      const auto [stem, is_new] = uses.try_emplace(tensor.name);
      if (is_new) continue;
      const std::string_view text = stem->first;
      int& count = stem->second;
      do {
        tensor.name = cat(text, '.', ++count);
      } while (!uses.try_emplace(tensor.name).second);
    }
  }
}

}  // namespace

Values tensors_in(const Values& values) {
  Values tensors;
  for (Value value : values) {
    if (value == nullptr) continue;
    if (value->items) {
      tensors.insert(tensors.end(), value->items->begin(), value->items->end());
    } else {
      tensors.push_back(value);
    }
    if (length(tensors) > limits::kImportedTensors) {
      refuse(ErrorCode::kLimitExceeded, {}, "Lists hold more than ", limits::kImportedTensors,
             " tensors, which is the limit.");
    }
  }
  return tensors;
}

void ModelBuilder::begin(std::string_view name, std::string_view type) {
  op_name_ = name.substr(0, kLongestOpName);
  op_type_ = type.substr(0, kLongestOpName);
}

void ModelBuilder::set_module(std::string_view module) {
  module_ = module.substr(0, kLongestOpName);
}

void ModelBuilder::set_source(std::string_view source) {
  // The end of a long path says more than its start.
  source_ = source.substr(source.size() - std::min(source.size(), kLongestOpName));
}

void ModelBuilder::charge(Size work) {
  work_ += work;
  if (work_ > limits::kImportWork) {
    refuse(ErrorCode::kLimitExceeded, {}, "The model has more than ", limits::kImportWork,
           " operands, attribute values and folded elements, which is the limit.");
  }
}

bool ModelBuilder::is_read_since(std::size_t mark, Value value) const {
  return std::any_of(
      steps_.begin() + static_cast<std::ptrdiff_t>(mark), steps_.end(), [&](const Step& step) {
        return std::find(step.inputs.begin(), step.inputs.end(), value) != step.inputs.end();
      });
}

void ModelBuilder::warn(const std::string& sentence) {
  if (warnings_.size() < kMostImportWarnings &&
      std::find(warnings_.begin(), warnings_.end(), sentence) == warnings_.end()) {
    warnings_.push_back(sentence);
  }
}

Value ModelBuilder::pinned(Value value, const DistAttr& layout) {
  if (value->pinned && *value->pinned != layout) value = apply("assign", {value});
  value->pinned = layout;
  return value;
}

Value ModelBuilder::tensor(Shape shape, DType dtype, TensorRole role) {
  Value value = add_nameless_value(values_, std::move(shape), dtype, role);
  name_helper(value, op_name_, "helper");
  return value;
}

Value ModelBuilder::constant(Shape shape, DType dtype, const Elements& elements) {
  Value value = tensor(std::move(shape), dtype, TensorRole::kConstant);
  if (!is_small_enough_to_fold(value->shape, dtype)) return value;
  const auto count = static_cast<std::size_t>(element_count(value->shape));
  if (elements.size() != count && elements.size() != 1) return value;
  charge(static_cast<Size>(count));
  value->elements = elements.size() == count ? elements : Elements(count, elements[0]);
  for (double& element : *value->elements) element = as_element(element, dtype);
  return value;
}

Value ModelBuilder::list(const Values& items) {
  Value value = tensor({}, DType::kFloat32, TensorRole::kActivation);
  value->items = tensors_in(items);
  charge(length(*value->items));
  return value;
}

const ModelBuilder::Description& ModelBuilder::description_of(std::string_view op,
                                                              const Values& inputs,
                                                              Attributes attributes) {
  key_ = op;
  append_keys(key_, '\0', length(inputs));
  for (Value input : inputs) {
    append_key(key_, input != nullptr);
    if (input == nullptr) continue;
    if (input->items) lack_rule(in_quotes(input->name), " is a list where a tensor is needed.");
    append_keys(key_, input->dtype, input->shape);
  }
  append_attributes_key(key_, attributes);
  if (const auto known = descriptions_.find(key_); known != descriptions_.end())
    return known->second;
  Description found{
      Call(operator_named(op).signature, tensors_to_describe(inputs), std::move(attributes)), {}};
  const Rule rule = describe(found.call);
  for (const Operand& operand : rule.outputs) {
    found.outputs.emplace_back();
    if (operand.present) found.outputs.back() = {operand.shape(), operand.dtype};
  }
  if (descriptions_.size() == kMostDescriptionsKept) descriptions_.clear();
  return descriptions_.emplace(key_, std::move(found)).first->second;
}

Values ModelBuilder::apply_all(std::string_view op, const Values& inputs, Attributes attributes) {
  const auto& [call, described] = description_of(op, inputs, std::move(attributes));
  const Signature& signature = call.signature();
  const bool is_constant = std::all_of(inputs.begin(), inputs.end(), [](Value input) {
    return input == nullptr || (input->role == TensorRole::kConstant && !input->varies);
  });
  Values outputs;
  for (const std::optional<Description::Output>& operand : described) {
    outputs.push_back(nullptr);
    if (!operand) continue;
    outputs.back() =
        add_nameless_value(values_, at_its_largest(operand->shape, inputs), operand->dtype,
                           is_constant ? TensorRole::kConstant : TensorRole::kActivation);
    name_helper(outputs.back(), op_name_, signature.name);
    outputs.back()->estimated = !is_static(operand->shape) || any_estimated(inputs);
  }
  if (outputs.empty() || outputs.front() == nullptr) refuse_model(op, " is left with no output.");
  fold_elements(call, inputs, outputs);
  charge(length(inputs));
  for (Value output : outputs) {
    if (output != nullptr && output->elements) charge(length(*output->elements));
  }
  if (is_constant) return outputs;
  Values spread = inputs;
  spread.resize(static_cast<std::size_t>(call.input_count()));
  record(&signature, std::move(spread), outputs, call.attributes());
  return outputs;
}

void ModelBuilder::run_replicated(const Values& inputs, const Values& outputs) {
  record(nullptr, tensors_in(inputs), tensors_in(outputs), {});
  charge(1 + length(steps_.back().inputs));
}

void ModelBuilder::record(const Signature* signature, Values inputs, Values outputs,
                          Attributes attributes) {
  steps_.push_back({{.name = op_name_,
                     .signature = signature,
                     .type = op_type_,
                     .attributes = std::move(attributes),
                     .module = module_,
                     .source = source_,
                     .times = times_},
                    std::move(inputs),
                    std::move(outputs)});
}

Value ModelBuilder::named(Value value, std::string_view name) {
  if (value->items) return value;
  if (!value->internal) value = apply("assign", {value});
  charge(static_cast<Size>(name.size() / sizeof(Size)));
  value->name = name;
  value->internal = false;
  return value;
}

void ModelBuilder::drop_unread(const Values& outputs) {
  const auto need = [](const Values& values) {
    for (Value value : values) {
      if (value != nullptr) value->is_needed = true;
    }
  };
  need(outputs);
  if (kept_) need(*kept_);
  const auto is_kept = [&](Value value) {
    // A value with known elements that no operator reads has served as an attribute.
    return value != nullptr &&
           (value->is_needed || (!kept_ && !value->internal && !value->elements));
  };
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    Values& made = step->outputs;
    const bool is_list = step->op.signature == nullptr || step->op.signature->outputs.has_list();
    if (std::none_of(made.begin(), made.end(), is_kept)) made.clear();
    while (!is_list && !made.empty() && !is_kept(made.back())) made.pop_back();
    if (!is_list && step->op.signature->forward != nullptr) {
      // A gradient does only the work of the outputs that it has.
      std::replace_if(made.begin(), made.end(), std::not_fn(is_kept), nullptr);
    }
    if (!made.empty()) need(step->inputs);
  }
  std::erase_if(steps_, [](const Step& step) { return step.outputs.empty(); });
}

Model ModelBuilder::finish(const Values& outputs) {
  const Values results = tensors_in(outputs);
  drop_unread(results);
  int count = 0;
  const auto keep = [&](const Values& values) {
    for (Value value : values) {
      if (value != nullptr && value->id == kNoTensor) value->id = count++;
    }
  };
  keep(results);
  for (const Step& step : steps_) {
    keep(step.inputs);
    keep(step.outputs);
  }
  Model model;
  model.import_warnings = std::move(warnings_);
  model.tensors.reserve(static_cast<std::size_t>(count));
  // Those that are kept are numbered anew, in the order in which they were made.
  for (ImportedValue& value : values_) {
    if (value.id == kNoTensor && value.role != TensorRole::kInput) continue;
    value.id = length(model.tensors);
    if (value.like != nullptr) value.laid_out_like = value.like->id;
    model.tensors.push_back(std::move(static_cast<ModelTensor&>(value)));
  }
  make_names_unique(model.tensors);
  const auto ids_of = [](const Values& values) {
    std::vector<TensorId> ids;
    ids.reserve(values.size());
    for (Value value : values) ids.push_back(value == nullptr ? kNoTensor : value->id);
    return ids;
  };
  model.ops.reserve(steps_.size());
  for (Step& step : steps_) {
    step.op.inputs = ids_of(step.inputs);
    step.op.outputs = ids_of(step.outputs);
    model.ops.push_back(std::move(step.op));
  }
  model.outputs = ids_of(results);
  return model;
}

}  // namespace shardlens
