#include "shardlens/step/schedule.hpp"
#include "support/catch.hpp"
#include "support/steps.hpp"

namespace shardlens {
namespace {

/// Of `four_layers`, in elements.
constexpr Size kFourLayers = Size{8} * 512;

std::string names_in_phase(const Program& program, Phase phase, int layer) {
  std::vector<std::string> names;
  for (const ModelOp& op : program.model.ops) {
    if (op.phase == phase && op.layer == layer) names.push_back(program.name_of(op.outputs[0]));
  }
  return join(names, " ");
}

const ModelTensor& step_tensor(const Program& program, const std::string& name) {
  return program.model.tensors[tensors_matching(program.model, name).front()];
}

std::string schedule_text(const PipelineShape& pipeline, int device, Size micro_batches) {
  std::vector<std::string> turns;
  for (const StageTurn& turn : schedule_of(pipeline, device, micro_batches)) {
    turns.push_back(cat(turn.backward ? 'B' : 'F', turn.stage, '.', turn.micro_batch));
  }
  return join(turns, " ");
}

}  // namespace

TEST_CASE("FSDP keeps a pipeline's stages whole, as PyTorch does", "[train]") {
  constexpr Size kAllWeights = Size{8} * 16 * 32 * 4;
  const Program program = step_of_graph(four_layers(), "pp=2,fsdp=2", R"("micro_batches": 4)");
  CHECK(sent_by(program, StepKind::kAllGather, Phase::kForward) == kAllWeights / 2);
  CHECK(sent_by(program, StepKind::kReduceScatter) == kAllWeights / 2);
  CHECK(sent_by(program, StepKind::kAllGather, Phase::kBackward) > kAllWeights);
  for (const DevicePeak& peak : measure_step_memory(program).devices) {
    CHECK(peak.by_kind[static_cast<std::size_t>(MemoryKind::kParameters)] == kAllWeights / 4);
    CHECK(peak.by_kind[static_cast<std::size_t>(MemoryKind::kGathered)] >= kAllWeights / 2);
    CHECK(peak.by_kind[static_cast<std::size_t>(MemoryKind::kGradients)] >= kAllWeights / 2);
  }
}

TEST_CASE("Data parallelism reduces gradients once a step, in their own type", "[training]") {
  const auto reduced = [](std::string_view train) {
    return estimate_of(step_of_graph(four_layers(), "dp=2", train)).totals.bytes;
  };
  CHECK(reduced("") == 4 * kFourLayers);
  CHECK(reduced(R"("micro_batches": 4)") == 4 * kFourLayers);
  CHECK(reduced(R"("compute": "bfloat16")") == 4 * kFourLayers);
  CHECK(reduced(R"("reduce": "bfloat16")") == 2 * kFourLayers);
}

TEST_CASE("A sharded optimiser scatters gradients and gathers parameters", "[training]") {
  const Program program = step_of_graph(
      four_layers(), "dp=2",
      R"("stored": "bfloat16", "compute": "bfloat16", "master": "float32", "shard_optimizer": true, "micro_batches": 2)");
  CHECK(sent_by(program, StepKind::kReduceScatter) == 4 * kFourLayers / 2);
  CHECK(sent_by(program, StepKind::kAllGather, Phase::kOptimizer) == 2 * kFourLayers / 2);
  CHECK(estimate_of(program).totals.bytes == 3 * kFourLayers);
}

TEST_CASE("FSDP gathers in the type that it computes in, and scatters in another", "[training]") {
  const auto step = [](std::string_view more) {
    return step_of_graph(four_layers(), "fsdp=2", cat(R"("compute": "bfloat16")", more));
  };
  const Program program = step("");
  CHECK(sent_by(program, StepKind::kAllGather, Phase::kForward) == kFourLayers);
  CHECK(sent_by(program, StepKind::kAllGather, Phase::kBackward) == kFourLayers);
  CHECK(sent_by(program, StepKind::kReduceScatter) == 2 * kFourLayers);
  CHECK(sent_by(step(R"(, "regather": false)"), StepKind::kAllGather) == kFourLayers);
  CHECK(sent_by(step(R"(, "recompute": "full")"), StepKind::kAllGather) == 2 * kFourLayers);
}

TEST_CASE("HSDP scatters every micro-batch, and all-reduces once", "[training]") {
  const Program program = step_of_graph(four_layers(), "dp=2,fsdp=2", R"("micro_batches": 2)");
  CHECK(sent_by(program, StepKind::kReduceScatter) == 2 * (4 * kFourLayers / 2));
  CHECK(sent_by(program, StepKind::kAllReduce) == 4 * kFourLayers / 2);
}

TEST_CASE("Micro-batches share out the work and leave it the same", "[training]") {
  const std::string config = GENERATE(
      small_config("llama"), small_config("gpt2"),
      small_config(
          "mixtral",
          R"(, "num_key_value_heads": 2, "num_local_experts": 4, "num_experts_per_tok": 2)"));
  const std::string_view attention = GENERATE("flash", "eager");
  const std::string train = cat(R"("attention": ")", attention, '"');
  const Program cut = step_of(config, "dp=2", train + R"(, "micro_batches": 4)");
  CHECK(step_tensor(cut, "labels").shape == Shape{2, 8});
  CHECK(estimate_of(cut).totals.model_flops ==
        estimate_of(step_of(config, "dp=2", train)).totals.model_flops);
}

TEST_CASE("The batch is followed where it is merged behind another dim", "[training]") {
  const std::string graph =
      R"({"tensors": {"x": {"shape": [4, 6, 8]}, "w": {"shape": [8, 8], "parameter": true},
      "row": {"shape": [1, 1, 8], "parameter": true}}, "ops": [
      {"op": "expand", "inputs": ["row"], "outputs": ["rows"], "attrs": {"shape": [4, 6, 8]}},
      {"op": "add", "inputs": ["x", "rows"], "outputs": ["sum"]},
      {"op": "transpose", "inputs": ["sum"], "outputs": ["t"], "attrs": {"perm": [1, 0, 2]}},
      {"op": "reshape", "inputs": ["t"], "outputs": ["flat"], "attrs": {"shape": [24, 8]}},
      {"op": "matmul", "inputs": ["flat", "w"], "outputs": ["h"]},
      {"op": "reshape", "inputs": ["h"], "outputs": ["y"], "attrs": {"shape": [6, 4, 8]}}]})";
  const Program program = step_of_graph(graph, "dp=1", R"("micro_batches": 2)");
  CHECK(step_tensor(program, "rows").shape == Shape{2, 6, 8});
  CHECK(step_tensor(program, "y").shape == Shape{6, 2, 8});

  const std::string fixed =
      R"({"tensors": {"x": {"shape": [4, 8]}, "w": {"shape": [4, 8], "parameter": true}},
      "ops": [{"op": "multiply", "inputs": ["x", "w"], "outputs": ["y"]}]})";
  CHECK_THROWS_WITH(step_of_graph(fixed, "dp=1", R"("micro_batches": 2)"),
                    has_text(R"("w" depends on its size)"));
}

TEST_CASE("Recomputation stops at the last tensor that a gradient needs", "[training]") {
  const Program full = step_of_graph(four_layers(), "dp=1", R"("recompute": "full")");
  CHECK(names_in_phase(full, Phase::kRecompute, 2) == "u2@RECOMPUTED a2@RECOMPUTED");
  const Totals totals = estimate_of(full).totals;
  CHECK(totals.flops - totals.model_flops == 4 * 2 * 8 * 512);
  const Program selective = step_of_graph(four_layers(), "dp=1", R"("recompute": "selective")");
  CHECK(names_in_phase(selective, Phase::kRecompute, 2) == "a2@RECOMPUTED");
}

TEST_CASE("Recomputing attention runs it from the scores to the weights", "[training]") {
  const Program program =
      step_of(small_config("gpt2"), "dp=1", R"("recompute": "attention", "attention": "eager")");
  CHECK(names_in_phase(program, Phase::kRecompute, 1) ==
        "transformer.h.1.attn.scores@RECOMPUTED transformer.h.1.attn.scaled@RECOMPUTED "
        "transformer.h.1.attn.masked@RECOMPUTED transformer.h.1.attn.weights@RECOMPUTED");
}

TEST_CASE("Computing in a narrow type leaves statistics and the loss wide", "[training]") {
  const std::string graph =
      R"({"tensors": {"x": {"shape": [4, 8]}, "labels": {"shape": [4], "dtype": "int64"},
      "w": {"shape": [8, 8], "parameter": true}}, "ops": [
      {"op": "matmul", "inputs": ["x", "w"], "outputs": ["h"]},
      {"op": "layer_norm", "inputs": ["h"], "outputs": ["n", "mean", "variance"]},
      {"op": "log_softmax", "inputs": ["n"], "outputs": ["p"]},
      {"op": "nll_loss", "inputs": ["p", "labels"], "outputs": ["loss"]}], "outputs": ["n", "loss"]})";
  const Program program = step_of_graph(graph, "dp=1", R"("compute": "bfloat16")");
  for (const char* name : {"h", "n", "w@CAST"})
    CHECK(step_tensor(program, name).dtype == DType::kBfloat16);
  for (const char* name : {"w", "w@GRAD", "mean", "p", "loss"}) {
    CHECK(step_tensor(program, name).dtype == DType::kFloat32);
  }
  CHECK(program.model.outputs.size() == 1);
}

TEST_CASE("1F1B warms up by the stages that follow", "[training]") {
  CHECK(schedule_text({3, 1}, 0, 4) == "F0.0 F0.1 F0.2 B0.0 F0.3 B0.1 B0.2 B0.3");
  CHECK(schedule_text({3, 1}, 2, 2) == "F2.0 B2.0 F2.1 B2.1");
  CHECK(schedule_text({4, 1}, 0, 2) == "F0.0 F0.1 B0.0 B0.1");
  CHECK(schedule_text({2, 2}, 1, 4) ==
        "F1.0 F1.1 F3.0 B3.0 F3.1 B3.1 F1.2 B1.0 F1.3 B1.1 F3.2 B3.2 F3.3 B3.3 B1.2 B1.3");
}

TEST_CASE("Stages send activations on, and gradients back", "[training]") {
  constexpr Size kActivation = Size{8} * 16 * 4;
  const Program plain = step_of_graph(four_layers(), "pp=4", R"("micro_batches": 4)");
  CHECK(sent_by(plain, StepKind::kCollectivePermute, Phase::kForward) == 3 * kActivation);
  CHECK(sent_by(plain, StepKind::kCollectivePermute, Phase::kBackward) == 3 * kActivation);
  const Totals totals = estimate_of(plain).totals;
  CHECK(totals.bytes == 2 * kActivation);
  CHECK(totals.parameter_bytes == kFourLayers);
  CHECK(totals.flops == 3 * 2 * 2 * 8 * 512);
  const Program interleaved =
      step_of_graph(four_layers(), "pp=2", R"("micro_batches": 4, "virtual_stages": 2)");
  CHECK(estimate_of(interleaved).totals.bytes == 3 * kActivation);
}

TEST_CASE("Layers that are left over avoid the last stage", "[training]") {
  const Program program = step_of(small_config("llama", "", 8), "pp=3");
  std::vector<int> stages(8);
  for (const ModelOp& op : program.model.ops) {
    if (op.layer != kNoLayer) stages[op.layer] = op.stage;
  }
  CHECK(stages == std::vector{0, 0, 0, 1, 1, 1, 2, 2});
}

TEST_CASE("A tied table is on the first stage and the last, and counts once", "[training]") {
  const std::string config = small_config("gpt2");
  const Program program = step_of(config, "pp=4", R"("micro_batches": 4)");
  CHECK(estimate_of(program).totals.parameters ==
        estimate_of(step_of(config, "dp=1")).totals.parameters);
  CHECK(sent_by(program, StepKind::kCollectivePermute, Phase::kOptimizer) == Size{2} * 40 * 16 * 2);
}

TEST_CASE("A plan that cannot work is refused with the numbers that would", "[training]") {
  const auto refuses = [](const std::string& mesh, std::string_view train, Size batch,
                          const std::string& words) {
    CHECK_THROWS_WITH(step_of(small_config("llama"), mesh, train, batch), has_text(words));
  };
  refuses("dp=4", "", 10, "A batch of 10 does not divide into 4 replicas. Make the batch 8 or 12.");
  refuses("dp=2", R"("micro_batches": 3)", 8,
          "Make the batch 6 or 12, or micro_batches a divisor of 4.");
  refuses("pp=5", "", 8, "Use at most 4 stages.");
  refuses("pp=2", R"("virtual_stages": 3, "micro_batches": 2)", 8, "virtual_stages at most 2.");
  refuses("pp=2", R"("virtual_stages": 2, "micro_batches": 3)", 6, "Make it 2 or 4.");
  refuses("dp=2", R"("virtual_stages": 2)", 8, "no pipeline");
  refuses("dp=2", R"("recompute": "some")", 8, "one of none, attention, selective, full");
  refuses("dp=2", R"("compute": "int8")", 8, "float16, bfloat16, float32 or float64");
  refuses("dp=2", R"("microbatches": 2)", 8, R"(Did you mean "micro_batches"?)");
}

}  // namespace shardlens
