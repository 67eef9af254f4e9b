#include <algorithm>

#include "shardlens/core/error.hpp"
#include "shardlens/emit/job.hpp"
#include "shardlens/emit/targets.hpp"

namespace shardlens::emit {
namespace {

class MegatronWriter {
 public:
  explicit MegatronWriter(const Program& program)
      : job_(program, "Megatron"), uses_fsdp_(!dims_in(program, {Role::kFsdp}).empty()) {}

  Emitted write() && {
    check();
    if (uses_fsdp_) {
      script_.line("unset CUDA_DEVICE_MAX_CONNECTIONS\n");
    } else if (!(job_.tensor | job_.context).empty()) {
      script_.line("export CUDA_DEVICE_MAX_CONNECTIONS=1\n");
    }
    script_.comment(R"(Pass "${PLAN_ARGS[@]}" to pretrain_gpt.py, beside the model's and the )"
                    "data's arguments. The devices that are left over are data parallel.");
    script_.line("PLAN_ARGS=(");
    write_model_parallelism();
    write_order();
    write_batch();
    write_data_parallelism();
    write_precision();
    write_recomputation();
    write_kernels();
    script_.line(')');
    job_.compare_layouts(script_);
    return std::move(script_).finish("A shardlens plan, for Megatron-LM. Source it in bash.",
                                     job_.program);
  }

 private:
  template <typename... Parts>
  void flag(const Parts&... parts) {
    script_.line("    --", parts...);
  }

  void check() const {
    if (uses_fsdp_ && !job_.pipeline.empty()) {
      refuse(ErrorCode::kUnsupported, {}, "Megatron's FSDP does not go with a pipeline. Use the ",
             R"(role data with "shard_optimizer": true, or --emit torchtitan.)");
    }
    job_.require_sequence_to_divide(job_.context, job_.context.empty() ? 1 : 2);
    if (job_.splits_sequence) job_.require_sequence_to_divide(job_.tensor | job_.context, 1);
    if (job_.has_experts && !job_.tensor.empty() && !job_.splits_sequence) {
      refuse(ErrorCode::kUnsupported, {}, "Megatron trains experts under tensor parallelism only ",
             "with the sequence split too. Add the role sequence to ",
             label_of(job_.program, job_.tensor), '.');
    }
    const DType compute = job_.types.compute;
    if (compute == DType::kFloat16 && !job_.experts.empty()) {
      refuse(ErrorCode::kUnsupported, {}, "Megatron has no expert parallelism in float16. Set ",
             R"("compute" under "train" to bfloat16.)");
    }
    if (compute != DType::kBfloat16 && compute != DType::kFloat16 && compute != DType::kFloat32) {
      refuse(ErrorCode::kUnsupported, {}, "Megatron's parameters are bfloat16, float16 or float32",
             ", not ", name_of(compute), R"(. Set "compute" under "train".)");
    }
  }

  void write_model_parallelism() {
    flag("tensor-model-parallel-size ", job_.size(job_.tensor));
    if (job_.splits_sequence) flag("sequence-parallel");
    if (!job_.tensor.empty() && job_.overlaps(Role::kTensor)) {
      if (job_.splits_sequence) {
        flag("tp-comm-overlap");
      } else {
        script_.differs("Megatron overlaps tensor parallelism only with the role sequence.");
      }
    }
    const Size heads = job_.program.model.usual_styles.key_value_heads;
    if (heads % job_.size(job_.tensor) != 0) {
      script_.differs("The role tensor has more devices than the ", heads, " key/value heads. ",
                      "Older releases of Megatron refuse that.");
    }
    flag("context-parallel-size ", job_.size(job_.context));
    if (!job_.context.empty()) {
      constexpr std::array<std::string_view, 3> kByMethod{"p2p", "all_gather", "a2a"};
      flag("cp-comm-type ", kByMethod[static_cast<std::size_t>(job_.context_method())]);
    }
    if (job_.has_experts) {
      flag("expert-model-parallel-size ", job_.size(job_.experts));
      flag("expert-tensor-parallel-size ", job_.size(job_.within_experts));
      flag("moe-token-dispatcher-type alltoall");
    }
    flag("pipeline-model-parallel-size ", job_.size(job_.pipeline));
    if (!job_.pipeline.empty()) write_stage_sizes();
  }

  void write_stage_sizes() {
    const std::vector<int> counts = layers_by_stage(job_.program);
    if (std::adjacent_find(counts.begin(), counts.end(), std::not_equal_to()) != counts.end()) {
      flag("pipeline-model-parallel-layout 'Et*", join(counts, "|t*"), ",L'");
    } else if (job_.train.virtual_stages > 1) {
      flag("num-virtual-stages-per-pipeline-rank ", job_.train.virtual_stages);
    }
  }

  void write_order() {
    const MeshDimSet experts = job_.experts & job_.batch;
    const MeshDimSet outer = job_.batch - job_.sharded - experts;
    const MeshDimSet inner = job_.sharded - experts;
    if (job_.experts.empty() && !job_.batch.empty() && !job_.pipeline.empty() &&
        job_.is_in_order({job_.batch, job_.pipeline})) {
      flag("use-tp-pp-dp-mapping");
      job_.compare_order(script_, {job_.batch, job_.pipeline, job_.context, job_.tensor},
                         "dp, pp, cp, tp");
      return;
    }
    job_.compare_order(
        script_, {job_.pipeline, outer, inner, experts, job_.context, job_.tensor},
        job_.experts.empty() ? "pp, dp, cp, tp" : "pp, dp with ep inside it, cp, tp");
    const MeshDimSet skipped = (job_.context | job_.tensor) - job_.experts - job_.within_experts;
    if (!experts.empty() && !skipped.empty()) {
      script_.differs("Megatron makes its expert groups of the nearest devices, across ",
                      label_of(job_.program, skipped), ", and the plan does not.");
    }
  }

  void write_batch() {
    flag("micro-batch-size ", job_.micro_batch);
    flag("global-batch-size ", job_.global_batch);
    flag("seq-length ", job_.sequence);
  }

  void write_data_parallelism() {
    const bool has_replicas = !(job_.batch | job_.context).empty();
    const bool splits_optimizer = uses_fsdp_ || job_.train.shard_optimizer;
    flag("optimizer ", job_.train.optimizer == Optimizer::kSgd ? "sgd" : "adam");
    if (splits_optimizer) flag("use-distributed-optimizer");
    if (uses_fsdp_) write_fsdp();
    if (has_replicas && job_.overlaps(uses_fsdp_ ? Role::kFsdp : Role::kData)) {
      flag("overlap-grad-reduce");
      if (splits_optimizer) flag("overlap-param-gather");
    }
    const MeshDimSet also = (job_.experts & job_.batch) - job_.sharded;
    if (job_.train.shard_optimizer && !uses_fsdp_ && !also.empty()) {
      script_.differs("Megatron also splits the other parameters' optimiser state over ",
                      label_of(job_.program, also), '.');
    }
  }

  void write_fsdp() {
    const Program& program = job_.program;
    flag("use-megatron-fsdp");
    flag("data-parallel-sharding-strategy optim_grads_params");
    flag("no-gradient-accumulation-fusion");
    flag("ckpt-format fsdp_dtensor");
    const MeshDimSet replicas = job_.batch - job_.sharded - job_.experts;
    if (!replicas.empty()) flag("num-distributed-optimizer-instances ", job_.size(replicas));
    if (!replicas.empty() && job_.train.shard_optimizer) {
      script_.differs("These settings do not split the optimiser's state over ",
                      label_of(program, replicas), '.');
    }
    const MeshDimSet also =
        (job_.context | (job_.batch - replicas)) - dims_in(program, {Role::kFsdp});
    if (!also.empty()) {
      script_.differs("Megatron also shards parameters over ", label_of(program, also),
                      ". To plan that, add the role fsdp there.");
    }
    if (!job_.train.regather) {
      script_.differs("Megatron's FSDP gathers parameters again for the backward pass.");
    }
  }

  void write_precision() {
    const Precision& types = job_.types;
    const bool is_narrow = types.compute != DType::kFloat32;
    const bool reduces_narrow = is_narrow && types.reduce == types.compute;
    if (types.compute == DType::kBfloat16) {
      flag("bf16");
      if (reduces_narrow) flag("grad-reduce-in-bf16");
    } else if (is_narrow) {
      flag("fp16");
      if (!reduces_narrow) flag("accumulate-allreduce-grads-in-fp32");
    }
    if (!reduces_narrow && types.reduce != DType::kFloat32) {
      script_.differs("Megatron reduces gradients in float32 here, and the plan in ",
                      name_of(types.reduce), '.');
    }
    if (types.stored != types.compute ||
        types.master != (is_narrow ? std::optional(DType::kFloat32) : std::nullopt)) {
      script_.differs("Megatron keeps parameters in ", name_of(types.compute),
                      is_narrow ? ", with a master copy and the optimiser's state in float32"
                                : ", with no master copy",
                      R"(. To plan that, set "stored": ")", name_of(types.compute),
                      is_narrow ? R"(" and "master": "float32".)" : R"(" and no "master".)");
    }
  }

  void write_recomputation() {
    const Recompute recompute = job_.train.recompute;
    if (recompute == Recompute::kNone) return;
    if (recompute == Recompute::kAttention) return flag("recompute-granularity selective");
    flag("recompute-granularity full");
    flag("recompute-method uniform");
    flag("recompute-num-layers 1");
    if (recompute == Recompute::kFull) return;
    script_.differs(
        "Megatron cannot keep every other matrix product, so this recomputes whole "
        "layers: less memory than the plan, and more time. Its own selective "
        "recomputation is \"attention\".");
  }

  void write_kernels() {
    constexpr std::array<std::string_view, 3> kByKernel{"flash", "fused", "unfused"};
    flag("attention-backend ", kByKernel[static_cast<std::size_t>(job_.train.attention)]);
    if (job_.train.fused) return flag("cross-entropy-loss-fusion");
    script_.differs(
        "Megatron runs fused kernels, which keep less than the plan counts. To plan "
        "that, set \"fused\": true.");
  }

  Job job_;
  bool uses_fsdp_;
  Script script_;
};

}  // namespace

Emitted for_megatron(const Program& program) { return MegatronWriter(program).write(); }

}  // namespace shardlens::emit
