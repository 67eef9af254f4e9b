#include "shardlens/formats/graph_json.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "shardlens/formats/core_json.hpp"
#include "shardlens/formats/pin_json.hpp"
#include "shardlens/import/pt2/single.hpp"
#include "shardlens/model/checks.hpp"
#include "shardlens/model/order.hpp"
#include "shardlens/model/plan.hpp"
#include "shardlens/ops/registry.hpp"
#include "shardlens/step/op_rule.hpp"

namespace shardlens {
namespace {

class GraphReader {
 public:
  GraphReader(JsonValue root, const SizeBindings& bindings, const std::optional<Mesh>& mesh,
              UnfixedSizes unfixed)
      : root_(root), bindings_(bindings), unfixed_(unfixed) {
    model_.mesh = mesh;
  }

  Model read() && {
    const auto tensors = root_.at("tensors").members();
    const auto ops = root_.at("ops").items();
    if (ops.empty())
      root_.at("ops").refuse(ErrorCode::kInvalidModel, "The graph has no operators.");
    check_graph_size(ops.size(), tensors.size());
    reserve(tensors.size() + ops.size(), ops.size());
    for (const JsonValue tensor : tensors) declare_tensor(tensor);
    for (const JsonValue op : ops) declare_op(op);
    for (OpId op = 0; op < length(model_.ops); ++op) read_inputs(op);
    const std::vector<OpId> order = running_order(model_);
    order_tensors(order);
    for (TensorId id = 0; id < length(entries_); ++id) read_shape_and_role(id);
    check_bindings_were_used();

    for (const OpId op : order) work_out_outputs(op);
    read_pins();
    read_graph_outputs();
    std::vector<ModelOp> ordered;
    ordered.reserve(order.size());
    for (const OpId op : order) ordered.push_back(std::move(model_.ops[op]));
    model_.ops = std::move(ordered);
    return std::move(model_);
  }

 private:
  struct Entry {
    /// Its member of `tensors`, if it has one.
    std::optional<JsonValue> declared;
    bool has_shape = false;
    bool made = false;
    bool read = false;
  };

  void reserve(int tensors, int ops) {
    model_.tensors.reserve(static_cast<std::size_t>(tensors));
    ids_.reserve(static_cast<std::size_t>(tensors));
    model_.ops.reserve(static_cast<std::size_t>(ops));
  }

  TensorId find_or_add(std::string_view name) {
    const auto [entry, is_new] = ids_.try_emplace(name, length(entries_));
    if (is_new) {
      entries_.emplace_back();
      model_.tensors.emplace_back().name = name;
    }
    return entry->second;
  }

  TensorId tensor_named(JsonValue name) {
    if (const auto found = ids_.find(name.text()); found != ids_.end()) return found->second;
    std::vector<std::string_view> names;
    for (const ModelTensor& tensor : model_.tensors) names.emplace_back(tensor.name);
    std::sort(names.begin(), names.end());
    name.refuse(ErrorCode::kInvalidModel, "There is no tensor ", in_quotes(name.text()), '.',
                did_you_mean(name.text(), names),
                " It must be listed under \"tensors\" or be an operator's output.");
  }

  void declare_tensor(JsonValue tensor) {
    tensor.allow_keys({"shape", "dtype", "dims_mapping", "partial_status", "placements", "spec",
                       "sections", "tensor_map", "parameter", "constant", "requires_grad", "note"});
    const TensorId id = find_or_add(tensor.key());
    entries_[id].declared = tensor;
    if (const auto dtype = tensor.find("dtype"))
      model_.tensors[id].dtype = dtype->parsed(parse_dtype);
    if (const auto flag = tensor.find("requires_grad")) {
      model_.tensors[id].requires_grad = flag->boolean();
    }
  }

  void declare_op(JsonValue value) {
    value.allow_keys({"op", "name", "inputs", "outputs", "attrs", "module", "source", "note"});
    op_values_.push_back(value);
    ModelOp& op = model_.ops.emplace_back();
    op.type = value.at("op").text();
    if (const auto name = value.find("name")) op.name = name->text();
    if (const auto module = value.find("module")) op.module = module->text();
    if (const auto source = value.find("source")) op.source = source->text();
    if (const auto attributes = value.find("attrs")) op.attributes = read_attributes(*attributes);
    for (const JsonValue output : operand_list(value, "outputs")) {
      op.outputs.push_back(output.is_null() ? kNoTensor : find_or_add(output.text()));
      if (output.is_null()) continue;
      if (std::exchange(entries_[op.outputs.back()].made, true)) {
        output.refuse(ErrorCode::kInvalidModel, in_quotes(output.text()),
                      " is made twice. Give each output a name of its own.");
      }
      if (op.name.empty()) op.name = output.text();
    }
    if (op.name.empty()) value.refuse(ErrorCode::kInvalidModel, op.type, " has no output.");
  }

  static JsonValue::Children operand_list(JsonValue op, std::string_view key) {
    const JsonValue list = op.at(key);
    if (list.items().size() > limits::kOperands) {
      list.refuse(ErrorCode::kLimitExceeded, "An operator has ", list.items().size(), ' ', key,
                  "; the limit is ", limits::kOperands, '.');
    }
    return list.items();
  }

  void read_inputs(OpId id) {
    std::vector<TensorId>& inputs = model_.ops[id].inputs;
    for (const JsonValue input : operand_list(op_values_[id], "inputs")) {
      inputs.push_back(input.is_null() ? kNoTensor : tensor_named(input));
      if (!input.is_null()) entries_[inputs.back()].read = true;
    }
  }

  /// The tensor whose gradient an entry that no operator touches stands for, if it does.
  [[nodiscard]] std::optional<std::string_view> gradient_of(const Entry& entry) const {
    std::string_view name = entry.declared->key();
    if (!name.ends_with(kGradientSuffix)) return std::nullopt;
    name.remove_suffix(kGradientSuffix.size());
    const bool is_tensor = ids_.contains(name) && !name.ends_with(kGradientSuffix);
    return is_tensor ? std::optional(name) : std::nullopt;
  }

  /// Numbers the tensors as the operators come to them, and any others by name: the order of the
  /// members of `tensors` means nothing.
  void order_tensors(const std::vector<OpId>& order) {
    std::vector<TensorId> new_ids(entries_.size(), kNoTensor);
    std::vector<ModelTensor> tensors;
    std::vector<Entry> entries;
    tensors.reserve(entries_.size());
    entries.reserve(entries_.size());
    const auto renumber = [&](TensorId& id) {
      if (id == kNoTensor) return;
      if (new_ids[id] == kNoTensor) {
        new_ids[id] = length(tensors);
        tensors.push_back(std::move(model_.tensors[id]));
        entries.push_back(entries_[id]);
      }
      id = new_ids[id];
    };
    for (const OpId op : order) {
      for (TensorId& id : model_.ops[op].inputs) renumber(id);
      for (TensorId& id : model_.ops[op].outputs) renumber(id);
    }
    std::map<std::string_view, TensorId> untouched;
    for (const auto& [name, id] : ids_) {
      if (new_ids[id] == kNoTensor) untouched.emplace(name, id);
    }
    for (auto& [name, id] : untouched) {
      if (const auto forward = gradient_of(entries_[id])) {
        gradient_entries_.emplace_back(*forward, *entries_[id].declared);
        ids_.erase(name);
      } else {
        renumber(id);
      }
    }
    for (auto& [name, id] : ids_) id = new_ids[id];
    model_.tensors = std::move(tensors);
    entries_ = std::move(entries);
  }

  Size read_size(JsonValue size, bool must_be_fixed) {
    if (!size.is_text()) return size.integer();
    if (const auto bound = bindings_.sizes.find(size.text()); bound != bindings_.sizes.end()) {
      used_sizes_.insert(size.text());
      return bound->second;
    }
    const bool is_batch = size.text() == "batch";
    const bool is_sequence = size.text() == "sequence";
    if (is_batch && bindings_.batch) return *bindings_.batch;
    if (is_sequence && bindings_.sequence) return *bindings_.sequence;
    if (!must_be_fixed) return kDynamic;
    size.refuse(ErrorCode::kInvalidModel, "The size ", in_quotes(size.text()),
                " is not fixed. Give it under \"sizes\" in the plan",
                is_batch || is_sequence ? cat(", or with --", size.text()) : "", '.');
  }

  void read_declared_shape(TensorId id, JsonValue given) {
    ModelTensor& tensor = model_.tensors[id];
    const auto bound = bindings_.shapes.find(tensor.name);
    const bool is_bound = bound != bindings_.shapes.end();
    const bool must_be_fixed = unfixed_ == UnfixedSizes::kRefuse && !is_bound && !entries_[id].made;
    for (const JsonValue size : given.items())
      tensor.shape.push_back(read_size(size, must_be_fixed));
    given.blame([&] { validate_shape(tensor.shape, tensor.name); });
    if (must_be_fixed && !is_static(tensor.shape)) {
      given.refuse(ErrorCode::kInvalidModel, in_quotes(tensor.name), " has shape ", tensor.shape,
                   ", in which a size is not fixed. Give it under \"shapes\" in the plan.");
    }
    if (is_bound && !shapes_agree(tensor.shape, bound->second)) {
      refuse(ErrorCode::kInvalidShape, {"shapes", tensor.name}, "The plan gives ",
             in_quotes(tensor.name), " the shape ", bound->second, ", but the graph has it as ",
             tensor.shape, '.');
    }
    if (is_bound) tensor.shape = bound->second;
    entries_[id].has_shape = true;
  }

  void read_shape_and_role(TensorId id) {
    const Entry& entry = entries_[id];
    if (!entry.declared) return;
    const JsonValue value = *entry.declared;
    if (!entry.made || value.find("shape")) read_declared_shape(id, value.at("shape"));
    TensorRole& role = model_.tensors[id].role;
    role = entry.made ? TensorRole::kActivation : TensorRole::kInput;
    for (const auto& [key, marked] : {std::pair("parameter", TensorRole::kParameter),
                                      std::pair("constant", TensorRole::kConstant)}) {
      const auto flag = value.find(key);
      if (!flag || !flag->boolean()) continue;
      if (role != TensorRole::kInput) {
        flag->refuse(ErrorCode::kInvalidModel, in_quotes(value.key()), " cannot be a ", key,
                     entry.made ? ": an operator makes it." : " as well as a parameter.");
      }
      role = marked;
    }
  }

  void check_bindings_were_used() const {
    for (const auto& [name, size] : bindings_.sizes) {
      if (used_sizes_.contains(name)) continue;
      refuse(ErrorCode::kInvalidModel, {"sizes", name}, "The graph has no size named ",
             in_quotes(name), '.');
    }
    for (const auto& [name, shape] : bindings_.shapes) {
      const auto id = ids_.find(name);
      if (id != ids_.end() && !entries_[id->second].made) continue;
      refuse(ErrorCode::kInvalidModel, {"shapes", name}, "The graph has no input named ",
             in_quotes(name), '.');
    }
  }

  [[nodiscard]] bool has_output_shapes(const ModelOp& op) const {
    return std::all_of(op.outputs.begin(), op.outputs.end(),
                       [&](TensorId id) { return id == kNoTensor || entries_[id].has_shape; });
  }

  void work_out_outputs(OpId id) {
    ModelOp& op = model_.ops[id];
    const bool has_shapes = has_output_shapes(op);
    const bool is_torch = is_torch_name(op.type);
    if (has_shapes && !(is_torch ? has_torch_operator(op.type) : find_operator(op.type) != nullptr))
      return;
    op_values_[id].blame([&] {
      if (is_torch) {
        lower_torch_op(model_, op);
      } else {
        op.signature = &known_operator(op.type).signature;
      }
      op.type = op.signature->name;
      Call call = call_of(model_, op);
      if (!has_shapes) call.set_given_outputs({});
      const Rule rule = describe(call);
      for (int i = 0; i < length(op.outputs); ++i) take_output(op, i, rule);
    });
  }

  static const Operator& known_operator(std::string_view type) {
    try {
      return operator_named(type);
    } catch (const Error& error) {
      refuse(error.code(), error.path(), error.message(),
             " To run it replicated, give its outputs' shapes under \"tensors\".");
    }
  }

  void take_output(const ModelOp& op, int position, const Rule& rule) {
    const TensorId id = op.outputs[position];
    if (id == kNoTensor) return;
    ModelTensor& tensor = model_.tensors[id];
    const Entry& entry = entries_[id];
    const Operand& made = checked_output(op, position, rule, tensor, entry.has_shape);
    if (!entry.declared || !entry.declared->find("dtype")) tensor.dtype = made.dtype;
    // A declared size stands where the operator's is known only at run time.
    tensor.shape.resize(made.rank(), kDynamic);
    for (int dim = 0; dim < made.rank(); ++dim) {
      if (made.dims[dim].size != kDynamic) tensor.shape[dim] = made.dims[dim].size;
    }
    if (unfixed_ == UnfixedSizes::kRefuse && !is_static(tensor.shape)) {
      refuse(ErrorCode::kInvalidModel, {"outputs", position}, op.type, " gives ",
             in_quotes(tensor.name), " the shape ", tensor.shape,
             ", which depends on values. Give it a shape under \"tensors\".");
    }
  }

  [[nodiscard]] LayoutPin pin_of(JsonValue value, TensorId id) const {
    if (!model_.mesh) {
      value.refuse(ErrorCode::kInvalidMesh, "A layout needs a mesh. Add \"mesh\" to the graph.");
    }
    return read_pin(value, model_.tensors[id], *model_.mesh);
  }

  void read_pins() {
    for (TensorId id = 0; id < length(entries_); ++id) {
      const std::optional<JsonValue> value = entries_[id].declared;
      if (value && has_layout(*value)) pin_of(*value, id).apply_to(model_.tensors[id]);
    }
    for (const auto& [name, value] : gradient_entries_) {
      const TensorId id = ids_.at(name);
      if (!has_layout(value)) continue;
      model_.gradient_pins.emplace(id, gradient_layout(pin_of(value, id), model_.tensors[id]));
    }
  }

  void read_graph_outputs() {
    if (const auto outputs = root_.find("outputs")) {
      for (const JsonValue name : outputs->items()) model_.outputs.push_back(tensor_named(name));
      return;
    }
    for (TensorId id = 0; id < length(entries_); ++id) {
      if (entries_[id].made && !entries_[id].read) model_.outputs.push_back(id);
    }
  }

  JsonValue root_;
  const SizeBindings& bindings_;
  UnfixedSizes unfixed_;
  Model model_;
  /// One for each of the model's tensors; likewise `op_values_` for its operators, as written.
  std::vector<Entry> entries_;
  std::vector<JsonValue> op_values_;
  std::unordered_map<std::string_view, TensorId> ids_;
  /// The members `NAME@GRAD` of `tensors`, each with its NAME.
  std::vector<std::pair<std::string_view, JsonValue>> gradient_entries_;
  std::set<std::string_view, std::less<>> used_sizes_;
};

}  // namespace

Model read_graph(JsonValue root, const SizeBindings& bindings, const std::optional<Mesh>& mesh,
                 UnfixedSizes unfixed) {
  return GraphReader(root, bindings, mesh, unfixed).read();
}

}  // namespace shardlens
