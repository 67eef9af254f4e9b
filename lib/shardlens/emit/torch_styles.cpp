#include "shardlens/emit/torch_styles.hpp"

#include <algorithm>
#include <map>

#include "shardlens/emit/facts.hpp"
#include "shardlens/model/op_call.hpp"
#include "shardlens/step/edit.hpp"

namespace shardlens::emit {
namespace {

/// What one mesh dim does to a tensor: splits the dim of that number, or one of these.
using Placement = int;
constexpr Placement kReplicate = -1;
constexpr Placement kPartial = -2;

using Placements = std::vector<Placement>;

std::string code_of(Placement placement) {
  if (placement == kPartial) return "Partial()";
  return placement == kReplicate ? "Replicate()" : cat("Shard(", placement, ')');
}

std::string code_of(const Placements& placements) {
  std::vector<std::string> each;
  for (const Placement placement : placements) each.push_back(code_of(placement));
  return cat('[', join(each), ']');
}

bool has(const Placements& placements, Placement placement) {
  return std::find(placements.begin(), placements.end(), placement) != placements.end();
}

class StyleFinder {
 public:
  StyleFinder(const Program& program, MeshDimSet dims, Script& script)
      : program_(program),
        model_(program.model),
        dims_(dims),
        script_(script),
        whole_(static_cast<std::size_t>(dims.size()), kReplicate),
        behind_(parameters_behind(program)),
        module_of_(modules_by_op(program)),
        values_(program.tensors.size()),
        launches_(model_.ops.size()),
        is_styled_(program.tensors.size()) {}

  TorchStyles run() && {
    follow_forward_pass();
    find_modules();
    share_through_aliases();
    for (const Module& module : modules_) lay_out_output(module);
    for (const Module& module : modules_) style(module);
    list_parameters();
    list_inputs();
    list_other_moves();
    return std::move(result_);
  }

 private:
  struct Read {
    OpId op = kNoOp;
    Placements placements;
  };

  /// A tensor of the forward pass.
  struct Value {
    OpId maker = kNoOp;
    Placements made;
    /// As its readers find it, once its module has laid it out.
    Placements arrives;
    std::vector<Read> reads;
    bool is_output = false;
    /// Devices share out a reader's work but each has all of it, so its gradient is a partial sum.
    bool is_shared = false;
    bool is_laid_out = false;
    /// A style brings it into the layout that this reader wants.
    OpId brought_for = kNoOp;
  };

  struct Module {
    std::string_view path;
    /// Its own, and not those of modules within it.
    std::vector<OpId> ops;
    bool is_leaf = true;
    std::vector<TensorId> parameters;
    /// The one activation that leaves it, if there is just one.
    TensorId output = kNoTensor;
  };

  [[nodiscard]] Placements placements(const DistAttr& layout) const {
    Placements all;
    for (const MeshDim mesh_dim : dims_) {
      Placement& placement =
          all.emplace_back(layout.partial.contains(mesh_dim) ? kPartial : kReplicate);
      for (int dim = 0; dim < layout.dims_mapping.size(); ++dim) {
        if (layout.dims_mapping[dim].contains(mesh_dim)) placement = dim;
      }
    }
    return all;
  }

  [[nodiscard]] Placements placements_of_copy(CopyId copy) const {
    return placements(program_.layouts[program_.copies[copy].layout]);
  }

  void follow_forward_pass() {
    for (const TensorId id : inputs_of(program_)) {
      values_[id].made = values_[id].arrives = placements(program_.layout_of(id));
    }
    for (const TensorId id : model_.outputs) values_[id].is_output = true;
    for (const Instruction& run : program_.instructions) {
      if (run.kind != Instruction::Kind::kRun || run.phase != Phase::kForward) continue;
      const Launch& launch = *(launches_[run.op] = &program_.launches[run.how]);
      for (const CopyId copy : run.inputs) {
        if (copy == kNoCopy) continue;
        const auto [id, layout] = program_.copies[copy];
        Value& value = values_[id];
        value.reads.push_back({run.op, placements_of_copy(copy)});
        if (behind_[id] != kNoTensor && value.reads.back().placements == Placements{kPartial}) {
          added_to_sums_.insert(behind_[id]);
        }
        const DistAttr& dist = program_.layouts[layout];
        const MeshDimSet shared = (launch.split & dims_) - dist.split_dims() - dist.partial.dims();
        value.is_shared =
            value.is_shared || (!shared.empty() && is_floating(model_.tensors[id].dtype));
      }
      for (const CopyId copy : run.outputs) {
        if (copy == kNoCopy) continue;
        Value& value = values_[program_.copies[copy].tensor];
        value.maker = run.op;
        value.made = value.arrives = placements_of_copy(copy);
      }
    }
  }

  void find_modules() {
    std::map<std::string_view, int> positions;
    for (OpId op = 0; op < length(module_of_); ++op) {
      if (module_of_[op].empty() || launches_[op] == nullptr) continue;
      const auto [entry, is_new] = positions.try_emplace(module_of_[op], length(modules_));
      if (is_new) modules_.push_back({.path = module_of_[op]});
      Module& module = modules_[entry->second];
      module.ops.push_back(op);
      for (const TensorId id : model_.ops[op].inputs) {
        if (id == kNoTensor || behind_[id] == kNoTensor) continue;
        module.parameters.push_back(behind_[id]);
        readers_of_[behind_[id]].insert(module.path);
      }
    }
    for (Module& module : modules_) {
      for (std::string_view path = owner_of(module.path); !path.empty(); path = owner_of(path)) {
        if (const auto outer = positions.find(path); outer != positions.end()) {
          modules_[outer->second].is_leaf = false;
        }
      }
    }
    for (Module& module : modules_) module.output = only_output_of(module);
  }

  [[nodiscard]] TensorId only_output_of(const Module& module) const {
    const auto is_outside = [&](const Read& read) {
      return !is_within(module_of_[read.op], module.path);
    };
    std::vector<TensorId> outputs;
    for (const OpId op : module.ops) {
      for (const TensorId id : model_.ops[op].outputs) {
        if (id == kNoTensor) continue;
        const Value& value = values_[id];
        if (value.is_output || std::any_of(value.reads.begin(), value.reads.end(), is_outside)) {
          outputs.push_back(id);
        }
      }
    }
    // An export goes on with `x.to(its own dtype)` where the model goes on with x.
    std::erase_if(outputs, [&](TensorId id) {
      const TensorId original = original_of(id);
      if (outputs.size() == 1 || original == kNoTensor) return false;
      const OpId maker = values_[original].maker;
      return maker == kNoOp || !is_within(module_of_[maker], module.path);
    });
    return outputs.size() == 1 ? outputs[0] : kNoTensor;
  }

  /// The tensor that this one is only another name for, or kNoTensor.
  [[nodiscard]] TensorId original_of(TensorId id) const {
    const OpId maker = values_[id].maker;
    if (maker == kNoOp) return kNoTensor;
    const ModelOp& op = model_.ops[maker];
    if (!launches_[maker]->viewed_input && !is_op(op, "cast") && !is_op(op, "assign")) {
      return kNoTensor;
    }
    const ModelTensor& from = model_.tensors[op.inputs[0]];
    const bool is_same =
        from.shape == model_.tensors[id].shape && from.dtype == model_.tensors[id].dtype;
    return is_same ? op.inputs[0] : kNoTensor;
  }

  /// The gradient of an alias may as well be reduced at its original, if nothing else reads that.
  void share_through_aliases() {
    for (auto op = model_.ops.rbegin(); op != model_.ops.rend(); ++op) {
      const TensorId id = tensor_at(op->outputs, 0);
      if (id == kNoTensor || !values_[id].is_shared || wanted(id) != values_[id].made) continue;
      const TensorId original = original_of(id);
      if (original == kNoTensor || values_[original].reads.size() > 1) continue;
      values_[original].is_shared = true;
      values_[id].is_shared = false;
    }
  }

  /// As all who read it want it or, where they differ, as the plan keeps it.
  [[nodiscard]] Placements wanted(TensorId id) const {
    const Value& value = values_[id];
    const bool agree = std::all_of(value.reads.begin(), value.reads.end(), [&](const Read& read) {
      return read.placements == value.reads[0].placements;
    });
    if (agree && !value.reads.empty() && !value.is_output) return value.reads[0].placements;
    return placements(program_.layout_of(id));
  }

  /// DTensor hands a gradient on as it comes, so a partial one would be reduced late, and often.
  [[nodiscard]] bool needs_laying_out(TensorId id) const {
    const Placements target = wanted(id);
    return !has(target, kPartial) && !model_.tensors[id].shape.empty() &&
           (target != values_[id].made || values_[id].is_shared);
  }

  void lay_out_output(const Module& module) {
    if (module.output == kNoTensor || !needs_laying_out(module.output)) return;
    values_[module.output].arrives = wanted(module.output);
    values_[module.output].is_laid_out = true;
  }

  /// A style makes new parameters, which would untie or thaw them.
  [[nodiscard]] bool can_take_style(const Module& module) const {
    const auto is_own = [&](TensorId id) {
      const ModelTensor& tensor = model_.tensors[id];
      return owner_of(tensor.name) == module.path && readers_of_.at(id).size() == 1 &&
             tensor.requires_grad.value_or(true) && program_.layout_of(id).sections.empty();
    };
    return dims_.size() == 1 && module.is_leaf && module.output != kNoTensor &&
           !module.parameters.empty() &&
           std::all_of(module.parameters.begin(), module.parameters.end(), is_own);
  }

  /// The plan may add a split bias to a partial sum in place. DTensor would gather for that.
  [[nodiscard]] Placements kept(TensorId id) const {
    return added_to_sums_.contains(id) ? whole_ : placements(program_.layout_of(id));
  }

  [[nodiscard]] Placement stored(TensorId parameter) const { return kept(parameter)[0]; }

  [[nodiscard]] Placement read_as(TensorId id, OpId op) const {
    const std::vector<Read>& reads = values_[id].reads;
    const auto read =
        std::find_if(reads.begin(), reads.end(), [&](const Read& each) { return each.op == op; });
    return read == reads.end() ? kReplicate : read->placements[0];
  }

  /// ColwiseParallel or RowwiseParallel, if the module runs just as one of those would run it.
  std::string product_style(const Module& module) {
    const OpId op = module.ops[0];
    const ModuleKind kind = kind_of(program_, model_.ops[op], module.path, behind_);
    if (module.ops.size() > 1 || kind == ModuleKind::kOther) return {};
    const TensorId input = model_.ops[op].inputs[0];
    const TensorId weight = model_.ops[op].inputs[1];
    const Placement split = stored(behind_[weight]);
    if (split < 0 || split != read_as(weight, op) || !is_activation(program_, input)) return {};
    const bool by_columns = (split == 0) == (kind == ModuleKind::kLinear);
    const auto last_dim = [&](TensorId id) { return model_.tensors[id].shape.size() - 1; };
    const Placement takes =
        by_columns || kind == ModuleKind::kEmbedding ? kReplicate : last_dim(input);
    const Value& output = values_[module.output];
    const bool biases_agree =
        std::all_of(module.parameters.begin(), module.parameters.end(), [&](TensorId id) {
          return id == behind_[weight] || stored(id) == (by_columns ? 0 : kReplicate);
        });
    if (read_as(input, op) != takes || output.arrives[0] == kPartial || !biases_agree) return {};

    const std::string_view name = by_columns ? "ColwiseParallel" : "RowwiseParallel";
    result_.style_classes.insert(name);
    std::string code = cat(name, '(');
    const Placement comes = values_[input].arrives[0];
    if (comes != (by_columns ? kReplicate : last_dim(input))) {
      append_all(code, "input_layouts=", code_of(comes), ", ");
    }
    if (comes != takes) values_[input].brought_for = op;
    if (output.arrives[0] != (by_columns ? last_dim(module.output) : kReplicate)) {
      append_all(code, "output_layouts=", code_of(output.arrives[0]), ", ");
    }
    return code + "use_local_output=False)";
  }

  /// For a norm whose devices each take some of the rows.
  std::string norm_style(const Module& module) {
    const OpId first = module.ops[0];
    const TensorId input = model_.ops[first].inputs[0];
    const bool are_whole_vectors =
        std::all_of(module.parameters.begin(), module.parameters.end(), [&](TensorId id) {
          return model_.tensors[id].shape.size() == 1 && stored(id) == kReplicate;
        });
    if (!are_whole_vectors || !is_activation(program_, input)) return {};
    const Placement dim = read_as(input, first);
    if (dim < 0 || values_[module.output].made[0] != dim ||
        model_.tensors[input].shape != model_.tensors[module.output].shape) {
      return {};
    }
    result_.style_classes.insert("SequenceParallel");
    if (values_[input].arrives[0] != dim) values_[input].brought_for = first;
    return cat("SequenceParallel(", dim == 1 ? "" : cat("sequence_dim=", dim), ')');
  }

  void style(const Module& module) {
    const std::string path(module.path);
    std::string code = can_take_style(module) ? product_style(module) : "";
    const bool style_lays_out = !code.empty();
    if (code.empty() && can_take_style(module)) code = norm_style(module);
    for (const TensorId id : module.parameters) is_styled_[id] = is_styled_[id] || !code.empty();
    result_.styles.add(path, code);
    if (!style_lays_out && module.output != kNoTensor && values_[module.output].is_laid_out) {
      result_.outputs.add(path, code_of(values_[module.output].arrives));
    } else {
      result_.outputs.leave_out(path);
    }
  }

  /// The code for a parameter's or an input's own layout.
  std::string source_code(TensorId id) {
    const DistAttr& layout = program_.layout_of(id);
    if (!(layout.sections.dims() & dims_).empty()) sectioned_.push_back(program_.name_of(id));
    for (const MeshDims& all : layout.dims_mapping) {
      std::vector<MeshDim> ours;
      std::copy_if(all.begin(), all.end(), std::back_inserter(ours),
                   [&](MeshDim dim) { return dims_.contains(dim); });
      if (!std::is_sorted(ours.begin(), ours.end())) reordered_.push_back(program_.name_of(id));
    }
    Placements all = kept(id);
    std::replace(all.begin(), all.end(), kPartial, kReplicate);
    if (all != placements(layout)) made_whole_.push_back(program_.name_of(id));
    return code_of(all);
  }

  void list_parameters() {
    for (const TensorId id : parameters_of(program_)) {
      const std::string code = source_code(id);
      result_.parameters.add(program_.name_of(id),
                             is_styled_[id] || code == code_of(whole_) ? "" : code,
                             cat(model_.tensors[id].shape));
    }
  }

  void list_inputs() {
    for (const TensorId id : inputs_of(program_)) {
      result_.inputs.add(program_.name_of(id), source_code(id));
    }
    if (!sectioned_.empty()) {
      script_.differs("DTensor's operators know no sections, so this makes plain cuts in ",
                      some_of(sectioned_), ", and DTensor gathers the result to take it apart. To ",
                      "run the plan, give each section a layer of its own.");
    }
    if (!reordered_.empty()) {
      script_.differs("Placements cut a dim in the order of the mesh, so devices hold other parts ",
                      "of ", some_of(reordered_), " than in the plan.");
    }
    if (!made_whole_.empty()) {
      script_.differs("This keeps ", some_of(made_whole_), " whole, which the plan has as shards ",
                      "or terms of a sum.");
    }
  }

  /// Those that no module's style or output accounts for.
  void list_other_moves() {
    std::vector<std::string> names;
    std::vector<std::string> weights;
    for (TensorId id = 0; id < length(values_); ++id) {
      const Value& value = values_[id];
      const Placements own =
          value.made.empty() ? placements(program_.layout_of(id)) : value.arrives;
      const auto sends = [&](const Placements& to) {
        for (std::size_t i = 0; i < own.size(); ++i) {
          if (own[i] != kReplicate && own[i] != to[i] && to[i] != kPartial) return true;
        }
        return false;
      };
      const auto read = std::find_if(value.reads.begin(), value.reads.end(), [&](const Read& each) {
        return each.op != value.brought_for && sends(each.placements);
      });
      const bool is_read_otherwise = read != value.reads.end();
      if (program_.tensors[id].weight && is_read_otherwise) weights.push_back(program_.name_of(id));
      if (!is_activation(program_, id) || value.made.empty() || model_.tensors[id].shape.empty()) {
        continue;
      }
      const Placements target = is_read_otherwise ? read->placements : wanted(id);
      const bool is_left = !value.is_laid_out && value.brought_for == kNoOp &&
                           (sends(target) || (value.is_shared && value.maker != kNoOp));
      const bool is_listed = (is_read_otherwise || is_left) && !has(target, kPartial);
      result_.activations.add(program_.name_of(id), is_listed ? code_of(target) : "",
                              cat(model_.tensors[id].shape));
      if (is_listed) names.push_back(program_.name_of(id));
    }
    if (!names.empty()) {
      script_.differs("No module's output stands for ", some_of(names), ". DTensor moves those as ",
                      "it likes, unless the model passes them through constrain().");
    }
    if (!weights.empty()) {
      script_.differs("The plan moves ", some_of(weights), " over ", label_of(program_, dims_),
                      " for use. DTensor may move the activations instead.");
    }
  }

  const Program& program_;
  const Model& model_;
  MeshDimSet dims_;
  Script& script_;
  Placements whole_;
  /// By tensor, or by operator.
  std::vector<TensorId> behind_;
  std::vector<std::string_view> module_of_;
  std::vector<Value> values_;
  std::vector<const Launch*> launches_;
  std::vector<bool> is_styled_;
  /// In the order in which they run.
  std::vector<Module> modules_;
  /// By parameter, the modules that read it.
  std::map<TensorId, std::set<std::string_view>> readers_of_;
  std::set<TensorId> added_to_sums_;
  std::vector<std::string> sectioned_;
  std::vector<std::string> reordered_;
  std::vector<std::string> made_whole_;
  TorchStyles result_;
};

}  // namespace

TorchStyles torch_styles_of(const Program& program, MeshDimSet dims, Script& script) {
  return StyleFinder(program, dims, script).run();
}

}  // namespace shardlens::emit
