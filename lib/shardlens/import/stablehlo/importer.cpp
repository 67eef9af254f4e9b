#include "shardlens/import/stablehlo/importer.hpp"

#include "shardlens/import/stablehlo/manual.hpp"

namespace shardlens {
namespace {

constexpr Size kWorkPerHloOp = 16;

/// Those that only give a value a layout.
bool is_sdy_copy(std::string_view name) {
  return name.starts_with("sdy.") && name != "sdy.constant" && !name.ends_with("_computation");
}

bool is_hlo_constant(Value value) { return value->role == TensorRole::kConstant && !value->varies; }

Value hlo_tensor_of(ModelBuilder& builder, const HloType& type, TensorRole role) {
  Value value = builder.tensor(type.shape, type.dtype, role);
  value->packed = type.packed;
  if (!type.items) return value;
  Values items;
  for (const HloType& item : *type.items) items.push_back(hlo_tensor_of(builder, item, role));
  value->items = std::move(items);
  return value;
}

void append_hlo_tensors(Values& tensors, const Values& values, ModelBuilder& builder,
                        int depth = 0) {
  const ImportNesting nesting(depth);
  builder.charge(length(values));
  for (Value value : values) {
    if (value->items) {
      append_hlo_tensors(tensors, *value->items, builder, depth);
    } else {
      tensors.push_back(value);
    }
  }
}

/// With tuples spread, however deep.
Values hlo_tensors_in(const Values& values, ModelBuilder& builder) {
  Values tensors;
  append_hlo_tensors(tensors, values, builder);
  return tensors;
}

/// GSPMD's constraint lists its `UNCONSTRAINED` dims apart from its sharding.
LayoutPin with_unspecified_dims(const LayoutPin& pin, const HloOp& constraint, const Mesh& mesh) {
  std::optional<Lexer> text = constraint.attributes.find("backend_config");
  if (!text || !text->take(R"("unspecified_dims=[)")) return pin;
  Axes open_dims;
  text->items_until(']', [&] {
    const Size dim = text->integer();
    if (dim < 0 || dim >= pin.layout.dims_mapping.size()) refuse_model("It has no dim ", dim, '.');
    open_dims.push_back(static_cast<int>(dim));
  });
  return LayoutPin::with_open_dims(pin.layout, mesh.dims() - pin.layout.split_dims(), open_dims);
}

/// Rules work out shapes by themselves, so a difference shows a program that contradicts itself.
void check_hlo_results(const HloNode& node, const Values& values) {
  if (values.size() != node.results.size()) {
    refuse_model("It has ", counted(length(values), "result"), ", not ", node.results.size(), '.');
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Shape& declared = node.op.types[i].shape;
    if (values[i]->items.has_value() != node.op.types[i].items.has_value()) {
      refuse_model("Its result ", i, " differs from its type in being a tuple.");
    }
    if (values[i]->items) continue;
    const Shape made =
        values[i]->shape.slice(std::min(node.lead, values[i]->rank()), values[i]->rank());
    if (made != declared || values[i]->rank() < node.lead) {
      refuse_model("Its operands give shape ", made, ", but its type says ", declared, '.');
    }
  }
}

}  // namespace

Value HloImporter::Scope::find(HloUse use) const {
  const auto found = values.find(use);
  if (found != values.end()) return found->second;
  return outer == nullptr ? nullptr : outer->find(use);
}

HloImporter::HloImporter(const HloModule& module)
    : module_(module),
      locations_(module),
      shardings_(module, builder_),
      mesh_(shardings_.mesh().value_or(Mesh())) {}

Model HloImporter::run() {
  auto main = module_.functions.find("main");
  if (module_.functions.size() == 1) main = module_.functions.begin();
  if (main == module_.functions.end()) refuse_model("The program has no function @main.");
  const HloFunction& function = main->second;
  Values inputs;
  for (const HloArgument& argument : function.body.arguments) {
    std::string name = argument.attributes.text("jax.arg_info");
    if (name.empty()) name = locations_.origin_of(argument.location).name;
    if (name.empty()) name = cat('%', argument.name);
    builder_.begin(name, "argument");
    Value value = hlo_tensor_of(builder_, argument.type, TensorRole::kInput);
    if (value->items) value->role = TensorRole::kActivation;
    const auto shardings = HloShardings::listed(argument.attributes, HloShardings::kOfResults);
    inputs.push_back(builder_.named(
        pinned(value, pin_at(shardings, 0, value->shape, shardings_.is_propagated())), name));
  }
  Values outputs = run_region(function.body, {}, inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const HloAttributes attributes =
        i < function.results.size() ? function.results[i].attributes : HloAttributes();
    const std::string path = attributes.text("jax.result_info");
    const std::string name = path.starts_with("result")           ? path
                             : path.empty() && outputs.size() > 1 ? cat("result[", i, ']')
                                                                  : cat("result", path);
    builder_.begin(name, "return");
    builder_.set_source(outputs[i]->source);
    const auto shardings = HloShardings::listed(attributes, HloShardings::kOfResults);
    outputs[i] = builder_.named(
        pinned(outputs[i], pin_at(shardings, 0, outputs[i]->shape, shardings_.is_propagated())),
        name);
  }
  if (outputs.empty()) refuse_model("The program returns nothing.");
  builder_.keep_only_what_leads_to(conditions_);
  Model model = builder_.finish(hlo_tensors_in(outputs, builder_));
  model.mesh = shardings_.mesh();
  model.takes_constraints = !shardings_.is_propagated();
  return model;
}

Values HloImporter::run_region(const HloRegion& region, Scope scope, const Values& arguments) {
  const ImportNesting nesting(depth_);
  if (arguments.size() != region.arguments.size()) {
    refuse_model("It passes ", counted(length(arguments), "value"), " where ",
                 region.arguments.size(), " are taken.");
  }
  builder_.charge(length(arguments));
  scope.values.reserve(arguments.size() + region.ops.size());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    scope.values[{region.arguments[i].name}] = arguments[i];
  for (const HloOp& op : region.ops) {
    try {
      has_run_region_ = &op == &region.ops.back();
      if (has_run_region_) return node_of(op, scope, caller_).inputs;
      run_op(op, scope);
    } catch (const LocatedError&) {
      throw;
    } catch (const Error& error) {
      op.place.refuse(
          error.code() == ErrorCode::kLimitExceeded ? error.code() : ErrorCode::kInvalidModel,
          "This ", op.name, " cannot be imported. ", error.message());
    }
  }
  return {};
}

HloNode HloImporter::node_of(const HloOp& op, const Scope& scope, const Site& site) {
  builder_.charge(kWorkPerHloOp + length(op.operands) + length(op.results));
  HloNode node{{builder_, site.name, op.kind()}, op, lead_, op.types};
  node.inputs.reserve(static_cast<std::size_t>(op.operands.size()));
  for (const HloUse use : op.operands) {
    node.inputs.push_back(scope.find(use));
    if (node.inputs.back() == nullptr)
      refuse_model('%', use.name, " is read before anything makes it.");
  }
  // The short form of a reduction pairs each operand with its initial value.
  if (op.kind() == "reduce" && !op.words.empty() && node.inputs.size() > 2) {
    Values sorted;
    for (const std::size_t first : {0U, 1U}) {
      for (std::size_t i = first; i < node.inputs.size(); i += 2) sorted.push_back(node.inputs[i]);
    }
    node.inputs = sorted;
  }
  return node;
}

void HloImporter::stand_at(const Site& site, std::string_view type) {
  builder_.begin(site.name, type);
  builder_.set_module(site.module);
  builder_.set_source(site.source);
}

void HloImporter::run_op(const HloOp& op, Scope& scope) {
  if (op.results.empty()) return;
  const HloPlace& place = locations_.place_of(op);
  const std::string module =
      place.is_relative && !caller_.module.empty()
          ? cat(caller_.module, place.module.empty() ? "" : ".", place.module)
          : std::string();
  const std::string_view short_name = op.name.substr(op.name.find('.') + 1);
  const std::string name = cat(short_name, ' ', scope.function, '%', op.results[0].name);
  const std::string_view value_name = std::string_view(name).substr(short_name.size() + 1);
  const Site site{name, module.empty() ? place.module : module,
                  place.source.empty() ? caller_.source : std::string_view(place.source)};
  const std::string target =
      op.kind() == "custom_call" ? op.attributes.text("symbol call_target_name") : "";
  const std::string_view type = op.kind() == "custom_call" ? std::string_view(target) : op.kind();
  HloNode node = node_of(op, scope, site);
  stand_at(site, type);
  const Site outer = std::exchange(caller_, site);
  const Values values = convert(node, scope);
  caller_ = outer;
  if (std::exchange(has_run_region_, false)) stand_at(site, type);
  check_hlo_results(node, values);
  const auto shardings = HloShardings::listed(op.attributes, HloShardings::kOfResults);
  for (std::size_t i = 0; i < values.size(); ++i) {
    Value value = values[i];
    if (value->internal) value->dtype = op.types[i].dtype;
    // Shardy passes over CHLO's operators, which XLA lowers and lays out afterwards.
    const bool is_laid_out = shardings_.is_propagated() && !op.name.starts_with("chlo.");
    std::optional<LayoutPin> pin = pin_at(shardings, i, value->shape, is_laid_out);
    if (pin && type == "Sharding") pin = with_unspecified_dims(*pin, op, mesh_);
    value = pinned(value, pin);
    if (value->internal && !value->items) {
      builder_.named(value, value_name);
      if (op.results.size() > 1) append_all(value->name, '#', i);
      value->source = site.source;
    }
    scope.values[op.results[static_cast<int>(i)]] = value;
  }
}

Values HloImporter::convert(HloNode& node, const Scope& scope) {
  const std::string_view kind = node.op.kind();
  if (kind == "call" || kind == "composite") return call(node);
  if (kind == "while") return loop(node, scope);
  if (kind == "case" || kind == "if") return branch(node, scope);
  if (kind == "sdy.manual_computation") return shard_map(node, scope);
  if (kind == "sdy.named_computation" && node.op.regions.size() == 1) {
    return run_region(node.op.regions[0], {&scope, scope.function}, node.inputs);
  }
  if (kind == "optimization_barrier" || is_sdy_copy(kind)) return node.inputs;
  if (kind == "tuple") {
    Value tuple = builder_.tensor({}, DType::kBool, TensorRole::kActivation);
    tuple->items = node.inputs;
    return {tuple};
  }
  if (kind == "get_tuple_element") {
    const Integers index = node.op.attributes.integers("ranges index");
    const Values& items = node.list(0);
    if (index.size() != 1 || index[0] < 0 || index[0] >= length(items))
      refuse_model("Its tuple has no item ", index, '.');
    return {items[static_cast<std::size_t>(index[0])]};
  }
  return convert_plain(node);
}

void HloImporter::align_leads(HloNode& node) const {
  if (lead_ == 0) return;
  Shape lead(lead_, 1);
  for (Value input : node.inputs) {
    for (int dim = 0; dim < lead_ && !input->items; ++dim)
      lead[dim] = std::max(lead[dim], input->shape[dim]);
  }
  for (Value& input : node.inputs) input = with_lead(node, input, lead);
  for (HloType& result : node.results) {
    const Shape own = std::exchange(result.shape, lead);
    result.shape.append(own);
  }
}

void HloImporter::gather_as_xla_does(HloNode& node) {
  if (node.inputs.empty() || !node.inputs[0]->pinned) return;
  const Integers dims = dims_whole_in_xla(node);
  Value& operand = node.inputs[0];
  if (dims.empty()) return;
  LayoutPin gathered{*operand->pinned};
  for (const Size dim : dims) gathered.layout.dims_mapping[static_cast<int>(dim)] = {};
  if (gathered.layout == *operand->pinned) return;
  const std::string_view kind = node.op.kind();
  const std::string_view what = kind == "reduce_window" ? "running total"
                                : kind == "fft"         ? "fft"
                                                        : "top_k";
  builder_.warn(cat("XLA gathers the split operand of the ", what,
                    caller_.source.empty() ? "" : " at ", caller_.source,
                    ". To work on each device's own part, write it in a shard_map."));
  if (shardings_.is_propagated()) operand = pinned(operand, gathered);
}

Values HloImporter::convert_plain(HloNode& node) {
  align_leads(node);
  gather_as_xla_does(node);
  const bool is_collective = is_hlo_collective(node.op.kind());
  for (Value& input : node.inputs) {
    // With a copy of its own, a collective is not answered from what another has brought.
    if (!is_collective || lead_ == 0 || input->items || is_hlo_constant(input)) continue;
    input = builder_.apply("assign", {input});
    input = pinned(input, pin_at({}, 0, input->shape, false));
  }
  // Only scalars are worth working out: they count a loop's trips.
  const bool is_free = !node.inputs.empty() && !is_collective && node.op.kind() != "custom_call" &&
                       node.shape().size() > lead_ &&
                       std::all_of(node.inputs.begin(), node.inputs.end(), is_hlo_constant);
  const bool is_empty = std::all_of(node.results.begin(), node.results.end(),
                                    [](const HloType& type) { return type.shape.contains(0); });
  const std::size_t mark = builder_.mark();
  Values values;
  if (!is_free && !is_empty) {
    try {
      values = is_collective ? convert_hlo_collective(node, manual_, mesh_) : convert_hlo_op(node);
      for (Value& value : values) value = narrowed_constant(builder_, value, lead_);
      return values;
    } catch (const Error& error) {
      const ErrorCode code = error.code();
      if (code == ErrorCode::kInvalidModel || code == ErrorCode::kSyntax ||
          code == ErrorCode::kLimitExceeded)
        throw;
      // XLA takes much that Paddle's operators refuse, and every result's shape is known.
      builder_.undo(mark);
    }
  }
  const bool is_constant = is_free || is_empty;
  for (const HloType& type : node.results) {
    values.push_back(hlo_tensor_of(builder_, type,
                                   is_constant ? TensorRole::kConstant : TensorRole::kActivation));
  }
  if (is_constant) return values;
  const Values inputs = hlo_tensors_in(node.inputs, builder_);
  // In a shard_map even an unknown operator runs on each device's own tensors.
  if (lead_ > 0 && !is_collective && !inputs.empty() && inputs == node.inputs &&
      !node.results[0].items) {
    return map_hlo_elements(node, compose::count_from(lead_, limits::kTensorRank));
  }
  builder_.run_replicated(inputs, hlo_tensors_in(values, builder_));
  return values;
}

std::optional<LayoutPin> HloImporter::pin_at(const std::vector<Lexer>& shardings, std::size_t index,
                                             const Shape& shape, bool absent_is_replicated) const {
  if (shape.size() < lead_) return std::nullopt;
  const Shape own = shape.slice(lead_, shape.size());
  std::optional<LayoutPin> pin;
  if (index < shardings.size()) {
    pin = shardings_.pin_of(shardings[index], own);
  } else if (absent_is_replicated) {
    pin = LayoutPin{DistAttr::replicated(own.size())};
  }
  return lead_ > 0 ? manual_pin(pin, shape, manual_, mesh_) : pin;
}

Value HloImporter::pinned(Value value, const std::optional<LayoutPin>& pin) {
  if (!pin || value->items || is_hlo_constant(value)) return value;
  const bool says_nothing_new = value->pinned && (*value->pinned == pin->layout) &&
                                (value->open_mesh_dims - pin->open_mesh_dims).empty();
  if (says_nothing_new) return value;
  if (!value->internal || value->pinned) value = builder_.apply("assign", {value});
  pin->apply_to(*value);
  return value;
}

Values HloImporter::pinned(Values values, const std::vector<HloArgument>& declared) {
  for (std::size_t i = 0; i < std::min(values.size(), declared.size()); ++i) {
    const auto shardings = HloShardings::listed(declared[i].attributes, HloShardings::kOfResults);
    if (!shardings.empty())
      values[i] = pinned(values[i], pin_at(shardings, 0, values[i]->shape, false));
  }
  return values;
}

}  // namespace shardlens
