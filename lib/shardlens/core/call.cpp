#include "shardlens/core/call.hpp"

#include <array>
#include <cmath>

namespace shardlens {
namespace {

/// Attributes that Paddle may put on any operator, and that change neither shape nor sharding.
constexpr std::array<std::string_view, 14> kBookkeepingAttributes{
    "name",        "use_cudnn",     "use_mkldnn", "use_onednn",     "mkldnn_data_type",
    "op_role",     "op_role_var",   "op_device",  "op_namescope",   "op_callstack",
    "struct_name", "stop_gradient", "place",      "with_quant_attr"};

const AttributeSpec* find_spec(const Signature& signature, std::string_view name) {
  for (const AttributeSpec& spec : signature.attributes) {
    if (spec.name == name || (!spec.alias.empty() && spec.alias == name)) return &spec;
  }
  return nullptr;
}

[[noreturn]] void refuse_unknown_attribute(const Signature& signature, const std::string& name) {
  std::vector<std::string_view> names;
  names.reserve(signature.attributes.size());
  for (const AttributeSpec& spec : signature.attributes) names.emplace_back(spec.name);
  refuse(ErrorCode::kInvalidAttribute, {"attrs", name}, signature.name, " has no attribute ",
         in_quotes(name), '.', did_you_mean(name, names), " It takes ",
         names.empty() ? "none" : join(names), '.');
}

/// What an operand must hold, if `dtype` is not that.
const char* unmet_need(DTypeClass dtypes, DType dtype) {
  const bool floating = is_floating(dtype);
  const bool boolean = dtype == DType::kBool;
  switch (dtypes) {
    case DTypeClass::kAny: break;
    case DTypeClass::kFloating: return floating ? nullptr : "floating-point numbers";
    case DTypeClass::kNumbers: return boolean ? "numbers" : nullptr;
    case DTypeClass::kIndices: return floating || boolean ? "integers" : nullptr;
    case DTypeClass::kTruths: return boolean || dtype == DType::kUint8 ? nullptr : "booleans";
    case DTypeClass::kBits: return floating ? "integers or booleans" : nullptr;
  }
  return nullptr;
}

void check_range(const Call& call, const AttributeSpec& spec, const AttributeValue& value) {
  const auto* number = std::get_if<double>(&value);
  const auto* integer = std::get_if<std::int64_t>(&value);
  if (number == nullptr && integer == nullptr) return;
  const double given = number != nullptr ? *number : static_cast<double>(*integer);
  if (std::isinf(spec.least) || (given >= spec.least && given <= spec.most)) return;
  const auto bound = [](double end) { return static_cast<std::int64_t>(end); };
  if (std::isinf(spec.most)) {
    call.refuse_attribute(spec.name, "it must be ", bound(spec.least), " or more.");
  }
  call.refuse_attribute(spec.name, "it must be from ", bound(spec.least), " to ", bound(spec.most),
                        '.');
}

[[gnu::noinline]] int choice_in_any_case(const Call& call, std::string_view name,
                                         std::span<const std::string_view> choices) {
  const std::string& given = call.text(name);
  for (int i = 0; i < length(choices); ++i) {
    if (equal_ignoring_case(given, choices[i])) return i;
  }
  call.refuse_attribute(name, "it must be one of ", join(choices), '.',
                        did_you_mean(given, choices));
}

}  // namespace

Call::Call(const Signature& signature, Tensors inputs, Attributes attributes,
           std::vector<GivenOutput> outputs)
    : signature_(&signature),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      outputs_(std::move(outputs)) {
  check_inputs();
  check_attributes();
}

void Call::check_inputs() {
  const Parameters& parameters = signature_->inputs;
  const int given = input_count();
  if (given > limits::kOperands) {
    refuse(ErrorCode::kLimitExceeded, {"inputs"}, op(), " is given ", given,
           " inputs; the limit is ", limits::kOperands, '.');
  }
  const auto refuse_count = [&] {
    refuse(ErrorCode::kInvalidRequest, {"inputs"}, op(), " takes (", parameters, ") but is given ",
           counted(given, "input"), '.');
  };
  if (given > length(parameters) && !parameters.has_list()) refuse_count();
  if (given < length(parameters)) inputs_.resize(parameters.size());
  for (int i = 0; i < input_count(); ++i) {
    if (!has_input(i)) {
      if (parameters.parameter_at(i, input_count()).optional) continue;
      if (i >= given) refuse_count();
      refuse(ErrorCode::kInvalidRequest, {"inputs", i}, op(), " needs ", input_name(i),
             ", so it cannot be null. It takes (", parameters, ").");
    }
    if (input(i).has_known_dtype()) {
      const DTypeClass dtypes = parameters.parameter_at(i, input_count()).dtypes;
      if (const char* needed = unmet_need(dtypes, input(i).dtype)) {
        refuse_dtype(i, "it must hold ", needed, ". The inputs are (", parameters, ").");
      }
    }
    if (is_legal(shape(i))) continue;
    try {
      validate_shape(shape(i), input_name(i));
    } catch (const Error& error) {
      throw error.within({"inputs", i, "shape"});
    }
  }
}

void Call::check_attributes() {
  for (auto attribute = attributes_.begin(); attribute != attributes_.end(); ++attribute) {
    const AttributeSpec* spec = find_spec(*signature_, attribute->name);
    if (spec == nullptr) {
      const auto& harmless = kBookkeepingAttributes;
      if (std::find(harmless.begin(), harmless.end(), attribute->name) != harmless.end()) continue;
      refuse_unknown_attribute(*signature_, attribute->name);
    }
    if (!convert_attribute(attribute->value, spec->type)) {
      refuse_attribute(attribute->name, "it must be ", describe_type(spec->type), '.');
    }
    if (std::any_of(attributes_.begin(), attribute,
                    [&](const Attribute& earlier) { return earlier.name == spec->name; })) {
      refuse(ErrorCode::kInvalidAttribute, {"attrs", attribute->name}, op(), " is given ",
             spec->name, " twice",
             spec->alias.empty() ? "" : cat(" (", spec->alias, " is the same)"), ". Keep one.");
    }
    if (attribute->name != spec->name) attribute->name = spec->name;
    check_range(*this, *spec, attribute->value);
  }
  for (const AttributeSpec& spec : signature_->attributes) {
    if (spec.required && find(spec.name) == nullptr) refuse_absent(spec.name);
  }
}

std::string Call::input_name(int index) const {
  if (has_input(index) && !input(index).name.empty()) return input(index).name;
  return signature_->inputs.name_at(index, input_count());
}

std::string Call::output_name(int index, int output_count) const {
  if (index < length(outputs_) && !outputs_[index].name.empty()) return outputs_[index].name;
  return signature_->outputs.name_at(index, output_count);
}

[[gnu::cold, gnu::noinline]] void Call::refuse_absent(std::string_view name) const {
  const AttributeSpec* spec = find_spec(*signature_, name);
  refuse(ErrorCode::kInvalidAttribute, {"attrs"}, op(), " needs the attribute ", name, ", ",
         describe_type(spec == nullptr ? AttributeType::kAny : spec->type), '.');
}

int Call::to_axis(std::string_view name, std::int64_t value, int rank) const {
  const int bound = std::max(rank, 1);
  if (value < -bound || value >= bound) {
    refuse_attribute(name, "with rank ", rank, " an axis must be from ", -bound, " to ", bound - 1,
                     '.');
  }
  return static_cast<int>(value < 0 ? value + bound : value);
}

int Call::axis(std::string_view name, int rank) const { return to_axis(name, integer(name), rank); }

Axes Call::axes(std::string_view name, int rank) const {
  Axes axes;
  for (const std::int64_t value : integers(name)) {
    const int axis = to_axis(name, value, rank);
    if (axes.contains(axis)) refuse_attribute(name, "it may name dim ", axis, " only once.");
    axes.push_back(axis);
  }
  return axes;
}

int Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string_view given = text(name);
  for (const std::string_view& known : choices) {
    if (same_text(given, known)) return static_cast<int>(&known - choices.begin());
  }
  return choice_in_any_case(*this, name, choices);
}

std::optional<DType> Call::dtype(std::string_view name) const {
  const AttributeValue* value = find(name);
  if (value == nullptr) return std::nullopt;
  const auto* word = std::get_if<std::string>(value);
  if (word == nullptr) refuse_attribute(name, "it must name a dtype, such as \"float32\".");
  try {
    return parse_dtype(*word);
  } catch (const Error& error) {
    refuse(ErrorCode::kInvalidAttribute, {"attrs", std::string(name)}, op(), ": ", error.message());
  }
}

[[gnu::cold, gnu::noinline]] Error Call::attribute_error(std::string_view name,
                                                         const std::string& reason) const {
  const AttributeValue* value = find(name);
  return {ErrorCode::kInvalidAttribute,
          {"attrs", std::string(name)},
          cat(op(), ": ", name, " is ", value == nullptr ? "absent" : describe_value(*value),
              ", but ", reason)};
}

[[gnu::cold, gnu::noinline]] Error Call::shape_error(int index, const std::string& reason) const {
  return {ErrorCode::kInvalidShape,
          {"inputs", index, "shape"},
          cat(op(), ": ", input_name(index), " has shape ", shape(index), ", but ", reason)};
}

[[gnu::cold, gnu::noinline]] Error Call::dtype_error(int index, const std::string& reason) const {
  return {
      ErrorCode::kInvalidRequest,
      {"inputs", index, "dtype"},
      cat(op(), ": ", input_name(index), " is ", name_of(input(index).dtype), ", but ", reason)};
}

[[gnu::cold, gnu::noinline]] void Call::refuse_rank(int index, int least, int most,
                                                    std::string_view form) const {
  std::string ranks = cat(least);
  if (most != least) ranks += most >= limits::kTensorRank ? " or more" : cat(" to ", most);
  refuse_shape(index, "it must have rank ", ranks, form.empty() ? "" : ": ", form, '.');
}

}  // namespace shardlens
