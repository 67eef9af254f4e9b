#include <algorithm>
#include <map>

#include "shardlens/core/error.hpp"
#include "shardlens/emit/facts.hpp"
#include "shardlens/emit/targets.hpp"
#include "shardlens/emit/torch_code.hpp"
#include "shardlens/emit/torch_differences.hpp"
#include "shardlens/emit/torch_styles.hpp"

namespace shardlens::emit {
namespace {

std::string torch_dtype(DType dtype) {
  return cat("torch.", dtype == DType::kFloat8E4M3   ? "float8_e4m3fn"
                       : dtype == DType::kFloat8E5M2 ? "float8_e5m2"
                                                     : name_of(dtype));
}

class TorchWriter {
 public:
  explicit TorchWriter(const Program& program)
      : program_(program),
        train_(program.model.train.value_or(TrainOptions())),
        types_(precision_of(program)),
        mesh_(program),
        layers_(layer_modules(program)) {}

  Emitted write() && {
    check();
    if (has_dtensors()) styles_ = torch_styles_of(program_, mesh_.tensor(), script_);
    write_tables();
    mesh_.write(script_);
    write_parallelize();
    write_running();
    if (has_dtensors()) write_shard_input();
    if (has_stages()) write_schedule();
    write_helpers();
    list_torch_differences(program_, mesh_, script_);
    const std::string preamble = imports();
    return std::move(script_).finish("A shardlens plan, for PyTorch 2.10.", program_, preamble);
  }

 private:
  [[nodiscard]] bool has_dtensors() const { return !mesh_.tensor().empty(); }
  [[nodiscard]] bool has_stages() const { return !mesh_.pipeline().empty(); }
  [[nodiscard]] bool uses_ddp() const {
    return !mesh_.uses_fully_shard() && !mesh_.replicated().empty();
  }
  [[nodiscard]] bool checkpoints() const {
    return train_.recompute == Recompute::kFull || train_.recompute == Recompute::kSelective;
  }
  [[nodiscard]] bool wraps_layers() const {
    return !layers_.empty() && (checkpoints() || train_.fused || mesh_.uses_fully_shard());
  }

  void check() const {
    if (has_dtensors() && routes_tokens(program_)) {
      refuse(ErrorCode::kUnsupported, {}, "DTensor cannot route tokens to experts, so PyTorch ",
             "alone cannot split this model over ", label_of(program_, mesh_.tensor()),
             ". Use --emit torchtitan or megatron, or the role fsdp.");
    }
    if (mesh_.uses_fully_shard() && mesh_.tensor().size() > 2) {
      refuse(ErrorCode::kUnsupported, {}, "fully_shard takes DTensors of at most two mesh dims, ",
             "and these have ", label_of(program_, mesh_.tensor()), ". Merge some.");
    }
  }

  void use(std::string_view module, std::string_view name) { imports_[module].insert(name); }

  [[nodiscard]] std::string imports() const {
    std::string standard = looks_up_ ? "import re\n" : "";
    std::string torch = cat("import torch\n", mesh_.imports(), '\n');
    for (const auto& [module, names] : imports_) {
      std::string line = cat("from ", module, " import ", join(names));
      if (line.size() > kScriptWidth) {
        line = cat("from ", module, " import (\n    ", join(names), ')');
      }
      append_all(module.starts_with("torch") ? torch : standard, line, '\n');
    }
    return cat(standard, '\n', torch);
  }

  void write_table(const NameTable& table, std::string_view variable, std::string_view about) {
    script_.line();
    script_.comment(about);
    table.write(script_, variable);
    looks_up_ = true;
    for (const std::string_view name : {"Replicate", "Shard", "Partial"}) {
      if (table.mentions(cat(name, '('))) use("torch.distributed.tensor", name);
    }
  }

  void write_tables() {
    if (!styles_.styles.empty()) write_table(styles_.styles, "STYLES", "By module.");
    if (has_dtensors()) {
      write_table(styles_.parameters, "PARAMETERS",
                  "Those that no style splits. Others are whole.");
    }
    if (!styles_.outputs.empty()) {
      write_table(styles_.outputs, "OUTPUTS", "How these modules hand on their results.");
    }
    if (has_dtensors()) write_table(styles_.inputs, "INPUTS", "For shard_input().");
    if (!styles_.activations.empty()) {
      write_table(styles_.activations, "ACTIVATIONS", "For constrain().");
    }
    for (const TensorId id : parameters_of(program_)) {
      const ModelTensor& tensor = program_.model.tensors[id];
      frozen_.add(tensor.name, tensor.requires_grad == false ? "False" : "");
      const std::optional<int> dim = fully_shard_dim(program_, mesh_, id);
      shard_dims_.add(tensor.name, dim.value_or(0) > 0 ? cat("Shard(", *dim, ')') : "");
    }
    if (!frozen_.empty()) write_table(frozen_, "REQUIRES_GRAD", "What the plan freezes.");
    if (!shard_dims_.empty()) {
      write_table(shard_dims_, "STORED", "Where fully_shard is to cut another dim than the first.");
    }
    if (wraps_layers()) {
      NameTable table;
      for (const std::string& layer : layers_) table.add(layer, "True");
      write_table(table, "LAYERS", "The repeated layers.");
    }
    if (has_stages()) write_stages(script_, program_);
  }

  void write_parallelize() {
    script_.line("\n\ndef parallelize(model, mesh):");
    script_.line(R"(    """Returns the model to run. Make the optimiser afterwards.""")");
    if (train_.stored || types_.master) {
      script_.line("    for parameter in model.parameters():");
      script_.line("        if parameter.is_floating_point():");
      script_.line("            parameter.data = parameter.data.to(",
                   torch_dtype(types_.master.value_or(types_.stored)), ')');
    }
    if (!frozen_.empty()) {
      script_.line("    for parameter, wanted in listed(REQUIRES_GRAD, ", kEveryParameter, "):");
      script_.line("        parameter.requires_grad_(wanted)");
    }
    if (has_dtensors()) write_tensor_parallelism();
    if (wraps_layers()) {
      script_.line("    layers = [layer for layer, _ in listed(LAYERS, model.named_modules())]");
    }
    write_layer_wrapping();
    if (mesh_.uses_fully_shard()) write_fully_shard();
    if (!uses_ddp()) return script_.line("    return model");
    use("torch.nn.parallel", "DistributedDataParallel");
    script_.line("    group = ", mesh_.flattened(mesh_.replicated(), "replicate"), ".get_group()");
    script_.line("    return DistributedDataParallel(model, process_group=group, ",
                 "gradient_as_bucket_view=True)");
  }

  void write_tensor_parallelism() {
    use("torch.distributed.tensor", "DTensor");
    use("torch.distributed.tensor", "distribute_tensor");
    const std::string mesh = mesh_.slice(mesh_.tensor());
    if (!styles_.styles.empty()) {
      use("torch.distributed.tensor.parallel", "parallelize_module");
      for (const std::string_view name : styles_.style_classes) {
        use("torch.distributed.tensor.parallel", name);
      }
      script_.line("    for module, style in listed(STYLES, model.named_modules()):");
      script_.line("        parallelize_module(module, ", mesh, ", style)");
    }
    script_.line("    distribute_parameters(model, ", mesh, ')');
    if (styles_.outputs.empty()) return;
    use("functools", "partial");
    script_.line("    for module, placements in listed(OUTPUTS, model.named_modules()):");
    script_.line("        module.register_forward_hook(partial(lay_out, placements))");
  }

  void write_layer_wrapping() {
    if (!checkpoints() && !train_.fused) return;
    script_.line("    for layer in ", layers_.empty() ? "[model]" : "layers", ':');
    if (checkpoints()) {
      use("functools", "partial");
      use("torch.utils.checkpoint", "checkpoint");
      script_.line("        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False",
                   train_.recompute == Recompute::kFull
                       ? ")"
                       : ",\n                                context_fn=selective_contexts)");
    }
    if (train_.fused) script_.line("        layer.compile()");
  }

  void write_fully_shard() {
    use("torch.distributed.fsdp", "fully_shard");
    mesh_.write_replicas(script_);
    script_.line("    options = {'mesh': replicas}");
    const DType kept = types_.master.value_or(types_.stored);
    if (kept != types_.compute || kept != types_.reduce) {
      use("torch.distributed.fsdp", "MixedPrecisionPolicy");
      script_.line("    options['mp_policy'] = MixedPrecisionPolicy(\n        param_dtype=",
                   torch_dtype(types_.compute), ", reduce_dtype=", torch_dtype(types_.reduce), ')');
    }
    if (!shard_dims_.empty()) {
      script_.line("    stored = dict(listed(STORED, ", kEveryParameter, "))");
      script_.line("    options['shard_placement_fn'] = stored.get");
    }
    const auto python_flag = [](bool flag) { return flag ? "True" : "False"; };
    const bool regathers = train_.regather && !mesh_.sharded().empty();
    if (!layers_.empty()) {
      script_.line("    for layer in layers:");
      script_.line("        fully_shard(layer, reshard_after_forward=", python_flag(regathers),
                   ", **options)");
    }
    // In a training step, what is outside the layers stays gathered, if there are layers.
    const bool root_regathers = regathers && (!program_.model.train || !has_layers(program_));
    script_.line("    fully_shard(model, reshard_after_forward=", python_flag(root_regathers),
                 ", **options)");
  }

  void describe_inputs() {
    const MeshDimSet replicas =
        (mesh_.replicated() | mesh_.sharded()) - dims_in(program_, {Role::kContext});
    const std::vector<TensorId> inputs = inputs_of(program_);
    if (inputs.empty()) return;
    Shape shape = program_.model.tensors[inputs[0]].shape;
    for (int dim = 0; dim < shape.size(); ++dim) {
      const MeshDimSet dims = program_.layout_of(inputs[0]).dims_mapping[dim].as_set() & replicas;
      shape[dim] = ceil_div(shape[dim], program_.mesh.shard_count(dims));
    }
    script_.comment(cat(replicas.empty() ? "The plan has an "
                                         : cat("Each replica along ", label_of(program_, replicas),
                                               " has its own "),
                        "input ", in_quotes(program_.name_of(inputs[0])), " of ", shape, '.'),
                    4);
  }

  void write_running() {
    use("contextlib", "contextmanager");
    const bool accumulates = train_.micro_batches > 1 && !has_stages();
    script_.line("\n\n@contextmanager\ndef running(model", accumulates ? ", last=True" : "", "):");
    if (accumulates) {
      script_.line(R"(    """Around the forward and backward pass of each of a step's )",
                   train_.micro_batches, " micro-batches.");
      script_.line("    Divide each loss by ", train_.micro_batches, R"(.""")");
    } else {
      script_.line(R"(    """Around )",
                   has_stages() ? "the schedule's step" : "the forward and the backward pass",
                   R"(.""")");
    }
    describe_inputs();
    std::vector<std::string_view> contexts;
    if (has_dtensors()) {
      use("torch.distributed.tensor.experimental", "implicit_replication");
      contexts.emplace_back("implicit_replication()");
    }
    if (uses_loss_parallel(program_, mesh_)) {
      use("torch.distributed.tensor.parallel", "loss_parallel");
      contexts.emplace_back("loss_parallel()");
    }
    if (accumulates && uses_ddp()) {
      use("contextlib", "nullcontext");
      contexts.emplace_back("nullcontext() if last else model.no_sync()");
    } else if (accumulates && !mesh_.replicated().empty()) {
      script_.line("    model.set_requires_all_reduce(last)");
    }
    if (!contexts.empty()) script_.line("    with ", join(contexts), ':');
    script_.line(contexts.empty() ? "" : "    ", "    yield");
    if (!has_dtensors() || mesh_.uses_fully_shard()) return;
    script_.comment("The gradient of a whole parameter may still be a partial sum.", 4);
    script_.line("    for parameter in model.parameters()",
                 accumulates ? " if last else ():" : ":");
    script_.line(torch_code::kReduceGradients);
  }

  void write_shard_input() {
    script_.line("\n\ndef shard_input(name, tensor, mesh):");
    script_.line(R"(    """Takes this replica's input, which all of its devices have.""")");
    script_.line("    placements = INPUTS[key_in(INPUTS, name)]");
    script_.line("    return distribute_tensor(tensor, ", mesh_.slice(mesh_.tensor()),
                 ", placements, src_data_rank=None)");
  }

  void write_schedule() {
    // Schedule1F1B and ScheduleGPipe both refuse fewer micro-batches than stages.
    const bool is_plain = train_.virtual_stages == 1 &&
                          train_.micro_batches >= program_.mesh.shard_count(mesh_.pipeline());
    const std::string_view schedule = is_plain ? "Schedule1F1B" : "ScheduleInterleaved1F1B";
    use("torch.distributed.pipelining", "PipelineStage");
    use("torch.distributed.pipelining", schedule);
    script_.line("\n\ndef make_schedule(parts, mesh, device, loss_fn):");
    script_.line(R"(    """Takes this device's stages, in order, each from parallelize().""")");
    script_.line("    line = ", mesh_.slice(mesh_.pipeline()));
    script_.line("    stages = [PipelineStage(part, turn * line.size() + line.get_local_rank(), ",
                 "len(STAGES), device,\n                            group=line.get_group()) ",
                 "for turn, part in enumerate(parts)]");
    script_.line("    return ", schedule, is_plain ? "(stages[0], " : "(stages, ",
                 train_.micro_batches, ", loss_fn=loss_fn)");
  }

  void write_helpers() {
    if (!styles_.activations.empty()) script_.line(torch_code::kConstrain);
    if (has_dtensors()) script_.line(torch_code::kDistributeParameters);
    if (!styles_.outputs.empty()) script_.line(torch_code::kLayOut);
    if (train_.recompute == Recompute::kSelective) {
      use("collections", "Counter");
      use("torch.utils.checkpoint", "CheckpointPolicy");
      use("torch.utils.checkpoint", "create_selective_checkpoint_contexts");
      script_.line(torch_code::kSelectiveContexts);
    }
    if (!looks_up_) return;
    script_.line(torch_code::kListed);
    // A stage has only some of the modules.
    if (!has_stages()) script_.line(torch_code::kListedCheck);
    script_.line(torch_code::kListedEnd);
    write_key_lookup(script_);
  }

  static constexpr std::string_view kEveryParameter =
      "model.named_parameters(remove_duplicate=False)";

  const Program& program_;
  TrainOptions train_;
  Precision types_;
  TorchMesh mesh_;
  std::vector<std::string> layers_;
  Script script_;
  TorchStyles styles_;
  NameTable frozen_;
  NameTable shard_dims_;
  /// It has a table.
  bool looks_up_ = false;
  /// The names that are imported from each module.
  std::map<std::string_view, std::set<std::string_view>> imports_;
};

}  // namespace

Emitted for_torch(const Program& program) { return TorchWriter(program).write(); }

}  // namespace shardlens::emit
