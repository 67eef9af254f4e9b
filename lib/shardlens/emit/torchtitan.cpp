#include "shardlens/core/error.hpp"
#include "shardlens/emit/job.hpp"
#include "shardlens/emit/targets.hpp"

namespace shardlens::emit {
namespace {

class TitanWriter {
 public:
  explicit TitanWriter(const Program& program)
      : job_(program, "torchtitan"),
        shards_(job_.sharded | (job_.experts & job_.batch)),
        replicas_(job_.batch - shards_) {}

  Emitted write() && {
    check();
    write_training();
    write_parallelism();
    write_recomputation();
    write_kernels();
    compare();
    return std::move(script_).finish(
        "A shardlens plan, for torchtitan 0.2. Merge it into the job's TOML file.", job_.program);
  }

 private:
  [[nodiscard]] bool uses_fsdp() const { return !(shards_ | job_.context).empty(); }

  void text_setting(std::string_view key, std::string_view word) {
    script_.line(key, " = \"", word, '"');
  }

  void check() const {
    if (!uses_fsdp() && !replicas_.empty() && !(job_.tensor | job_.pipeline).empty()) {
      refuse(ErrorCode::kUnsupported, {}, "torchtitan cannot combine DDP with tensor or pipeline ",
             "parallelism. Give ", label_of(job_.program, replicas_), " the role fsdp, or use ",
             "--emit megatron.");
    }
    job_.require_sequence_to_divide(job_.tensor | job_.context, 2);
    const Size heads = job_.program.model.usual_styles.key_value_heads;
    if (heads % job_.size(job_.tensor) != 0) {
      refuse(ErrorCode::kUnsupported, {}, "torchtitan cannot share out ",
             counted(heads, "key/value head"), " over ", job_.size(job_.tensor),
             " devices. Use fewer for the role tensor.");
    }
    const Size stages = job_.size(job_.pipeline);
    if (job_.train.micro_batches < stages) {
      refuse(ErrorCode::kUnsupported, {}, "PyTorch's 1F1B needs a micro-batch for each of the ",
             stages, " stages. Make micro_batches ", stages, " or more.");
    }
    if (job_.train.optimizer == Optimizer::kSgd) {
      refuse(ErrorCode::kUnsupported, {}, "torchtitan has only adam and adamw. Plan with one of ",
             "those, or use --emit torch.");
    }
    for (const DType type : {job_.types.compute, job_.types.master.value_or(job_.types.stored)}) {
      if (type == DType::kBfloat16 || type == DType::kFloat32) continue;
      refuse(ErrorCode::kUnsupported, {}, "torchtitan keeps and uses parameters in bfloat16 or ",
             "float32, not ", name_of(type), R"(. Set "stored" and "compute" under "train".)");
    }
  }

  void write_training() {
    const Precision& types = job_.types;
    const DType kept = types.master.value_or(types.stored);
    const bool has_stages = !job_.pipeline.empty();
    script_.line("[training]");
    // A pipeline cuts its local batch into micro-batches; otherwise gradients are accumulated.
    script_.line("local_batch_size = ",
                 job_.micro_batch * (has_stages ? job_.train.micro_batches : 1));
    script_.line("global_batch_size = ", job_.global_batch);
    script_.line("seq_len = ", job_.sequence);
    text_setting("dtype", name_of(kept));
    text_setting("mixed_precision_param", name_of(types.compute));
    text_setting("mixed_precision_reduce", "float32");
    if (types.master) {
      script_.differs("torchtitan has no master copy. It keeps the parameters themselves in ",
                      name_of(kept), '.');
    }
    const DType reduced = uses_fsdp() ? DType::kFloat32 : kept;
    if (types.reduce != reduced && !(job_.batch | job_.context).empty()) {
      script_.differs("torchtitan reduces gradients in ", name_of(reduced), ", and the plan in ",
                      name_of(types.reduce), '.');
    }
    if (uses_fsdp() || kept == types.compute) return;
    if ((job_.tensor | job_.pipeline).empty()) {
      script_.differs("Without FSDP, torchtitan's mixed precision is autocast, which keeps more ",
                      "activations in ", name_of(kept), '.');
    } else {
      script_.differs("With tensor or pipeline parallelism and no FSDP, torchtitan has no mixed ",
                      "precision. It computes in ", name_of(kept), '.');
    }
  }

  void write_parallelism() {
    script_.line("\n[parallelism]");
    script_.line("data_parallel_replicate_degree = ", job_.size(replicas_));
    script_.line("data_parallel_shard_degree = ", job_.size(shards_));
    if (uses_fsdp()) {
      // Its default keeps the head gathered, as the plan does, but in a pipeline every layer.
      text_setting("fsdp_reshard_after_forward", !job_.train.regather    ? "never"
                                                 : job_.pipeline.empty() ? "default"
                                                                         : "always");
    }
    script_.line("tensor_parallel_degree = ", job_.size(job_.tensor));
    if (!job_.tensor.empty()) {
      script_.line("disable_loss_parallel = false");
      script_.line("enable_async_tensor_parallel = ",
                   job_.overlaps(Role::kTensor) && job_.train.fused ? "true" : "false");
    }
    script_.line("context_parallel_degree = ", job_.size(job_.context));
    if (!job_.context.empty()) {
      text_setting("context_parallel_rotate_method",
                   job_.context_method() == ContextMethod::kGather ? "allgather" : "alltoall");
    }
    if (job_.has_experts) write_experts();
    script_.line("pipeline_parallel_degree = ", job_.size(job_.pipeline));
    if (!job_.pipeline.empty()) write_pipeline();
  }

  void write_experts() {
    // Its expert groups take in all of cp, and all of tp unless that splits each expert.
    const MeshDimSet experts =
        job_.experts.empty() ? MeshDimSet()
                             : job_.experts | job_.context | (job_.tensor - job_.within_experts);
    script_.line("expert_parallel_degree = ", job_.size(experts));
    script_.line("expert_tensor_parallel_degree = ",
                 experts.empty() ? 1 : job_.size(job_.within_experts));
    if (experts == job_.experts) return;
    script_.differs("torchtitan shares out the experts over ",
                    label_of(job_.program, experts - job_.experts), " as well.");
  }

  void write_pipeline() {
    text_setting("pipeline_parallel_schedule",
                 job_.train.virtual_stages > 1 ? "Interleaved1F1B" : "1F1B");
    script_.line("pipeline_parallel_microbatch_size = ", job_.micro_batch);
    script_.line("module_fqns_per_model_part = [");
    const std::vector<int> counts = layers_by_stage(job_.program);
    int layer = 0;
    for (int stage = 0; stage < length(counts); ++stage) {
      std::vector<std::string> names;
      if (stage == 0) names.emplace_back("tok_embeddings");
      for (int i = 0; i < counts[stage]; ++i) names.push_back(cat("layers.", layer++));
      if (stage + 1 == length(counts)) names.insert(names.end(), {"norm", "output"});
      script_.line("    [\"", join(names, "\", \""), "\"],");
    }
    script_.line(']');
    for (const ModelTensor& tensor : job_.program.model.tensors) {
      if (tensor.role != TensorRole::kParameter || tensor.tied_to == kNoTensor) continue;
      script_.differs("torchtitan does not keep ", in_quotes(job_.program.name_of(tensor.tied_to)),
                      " tied across stages.");
    }
  }

  void write_recomputation() {
    const Recompute recompute = job_.train.recompute;
    script_.line("\n[activation_checkpoint]");
    text_setting("mode", recompute == Recompute::kAttention ? "none" : name_of(recompute));
    if (recompute == Recompute::kSelective) text_setting("selective_ac_option", "op");
    if (recompute != Recompute::kAttention) return;
    script_.differs(
        "torchtitan cannot recompute attention alone, so this recomputes nothing. Its "
        "attention kernels store no scores.");
  }

  void write_kernels() {
    script_.line("\n[compile]");
    script_.line("enable = ", job_.train.fused ? "true" : "false");
    script_.line("\n[optimizer]");
    text_setting("name", job_.train.optimizer == Optimizer::kAdam ? "Adam" : "AdamW");
    if (job_.train.attention == AttentionKernel::kEager) {
      script_.differs("torchtitan's attention is one kernel, and the plan's is eager.");
    }
  }

  void compare() {
    const Program& program = job_.program;
    const MeshDimSet experts = job_.experts & job_.batch;
    job_.compare_order(
        script_, {job_.pipeline, replicas_, shards_ - experts, experts, job_.context, job_.tensor},
        job_.experts.empty() ? "pp, dp_replicate, dp_shard, cp, tp"
                             : "pp, dp_replicate, dp_shard with ep inside it, cp, tp");
    const MeshDimSet also = (shards_ | job_.context) - dims_in(program, {Role::kFsdp});
    if (!also.empty()) {
      script_.differs("torchtitan also shards parameters over ", label_of(program, also),
                      ". To plan that, add the role fsdp there.");
    }
    if (!job_.tensor.empty() && !job_.splits_sequence) {
      script_.differs("torchtitan's tensor parallelism always splits the sequence between layers. ",
                      "To plan that, add the role sequence to ", label_of(program, job_.tensor),
                      '.');
    }
    if (!job_.tensor.empty() && job_.overlaps(Role::kTensor) && !job_.train.fused) {
      script_.differs("torchtitan overlaps tensor parallelism only when it compiles: \"fused\".");
    }
    if (job_.splits_sequence && job_.train.fused) script_.differs(kCompiledSequence);
    if (!job_.context.empty() && job_.context_method() == ContextMethod::kByHeads) {
      script_.differs(
          "torchtitan passes keys and values round a ring. The plan trades the "
          "sequence for heads.");
    }
    if (job_.train.shard_optimizer && !replicas_.empty()) {
      script_.differs("torchtitan does not split the optimiser's state over ",
                      label_of(program, replicas_), ". The role fsdp does.");
    }
    compare_gathers();
    job_.compare_layouts(script_);
  }

  void compare_gathers() {
    const bool accumulates = job_.train.micro_batches > 1;
    if (accumulates && job_.pipeline.empty() && !replicas_.empty()) {
      script_.differs(
          "torchtitan all-reduces gradients for every micro-batch, and the plan once "
          "a step.");
    }
    if (!uses_fsdp()) return;
    if (job_.pipeline.empty() && job_.train.regather) {
      script_.differs(
          "torchtitan frees the embedding table after the forward pass too, and "
          "gathers it again.");
    }
  }

  Job job_;
  /// Its dp_shard, which holds the expert groups, and its dp_replicate.
  MeshDimSet shards_;
  MeshDimSet replicas_;
  Script script_;
};

}  // namespace

Emitted for_torchtitan(const Program& program) { return TitanWriter(program).write(); }

}  // namespace shardlens::emit
