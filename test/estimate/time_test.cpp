#include <cmath>

#include "shardlens/formats/machine_json.hpp"
#include "shardlens/formats/time_json.hpp"
#include "support/catch.hpp"
#include "support/steps.hpp"

namespace shardlens {
namespace {

/// It reaches its data sheet, and its memory takes no time.
Machine ideal_machine() {
  return {.name = "ideal",
          .flops = {4e6, 2e6, 1e6, 5e5},
          .memory = 2e9,
          .memory_bandwidth = 1e30,
          .devices_per_node = 4,
          .link_bandwidth = 1e6,
          .network_bandwidth = 1e4};
}

StepTime time_of(Program program, const Machine& machine = ideal_machine()) {
  program.model.machine = std::make_shared<Machine>(machine);
  return estimate_of(program).time.value();
}

bool is_near(double value, double expected) {
  return std::abs(value - expected) <= 1e-9 * expected;
}

/// Eight matmuls of 8 x 16 x 32, forward and twice backward, but for the first input's gradient.
constexpr double kMatmulSeconds = 2.0 * 8 * 16 * 32 / 1e6;
constexpr double kFourLayersSeconds = 23 * kMatmulSeconds;
/// All the gradients, all-reduced between two devices.
constexpr double kGradientBytes = 8 * 16 * 32 * 4;

}  // namespace

TEST_CASE("On one ideal device a step takes its FLOPs at the peak rate", "[time]") {
  const StepTime time = time_of(step_of_graph(four_layers(), "dp=1"));
  CHECK(is_near(time.seconds, kFourLayersSeconds));
  CHECK(is_near(time.mfu, 1));
  CHECK(time.fits);
  CHECK(time.checked.runs == 0);

  Machine small = ideal_machine();
  small.memory = 1e9;
  CHECK_FALSE(time_of(step_of_graph(four_layers(), "dp=1"), small).fits);
}

TEST_CASE("Recomputation takes time and adds nothing to the MFU", "[time]") {
  const StepTime time = time_of(step_of_graph(four_layers(), "dp=1", R"("recompute": "full")"));
  CHECK(is_near(time.split.compute, kFourLayersSeconds));
  CHECK(time.split.recompute >= 4 * kMatmulSeconds);
  CHECK(is_near(time.mfu, kFourLayersSeconds / time.seconds));
}

TEST_CASE("Replicas agree on the loss once a step, however many micro-batches", "[time]") {
  const auto sent_with = [](int micro_batches) {
    const std::string train = cat(R"("overlap": [], "micro_batches": )", micro_batches);
    return time_of(step_of(small_config("llama"), "dp=2", train)).split.communication();
  };
  CHECK(is_near(sent_with(4), sent_with(2)));
}

TEST_CASE("Compute hides the collectives of the roles that overlap", "[time]") {
  const StepTime exposed = time_of(step_of_graph(four_layers(), "dp=2", R"("overlap": [])"));
  CHECK(is_near(exposed.split.communication(), kGradientBytes / 1e6));
  CHECK(is_near(exposed.seconds, kFourLayersSeconds / 2 + kGradientBytes / 1e6));
  CHECK(is_near(time_of(step_of_graph(four_layers(), "dp=2")).seconds, kFourLayersSeconds / 2));
}

TEST_CASE("Micro-batches share one reduction", "[time]") {
  const StepTime time =
      time_of(step_of_graph(four_layers(), "dp=2", R"("overlap": [], "micro_batches": 4)"));
  CHECK(is_near(time.split.communication(), kGradientBytes / 1e6));
  CHECK(is_near(time.split.compute, kFourLayersSeconds / 2));
}

TEST_CASE("A pipeline's bubble is a micro-batch for each further device", "[time]") {
  Workload workload{.mesh = Mesh({4}), .pipeline = {4, 1}, .micro_batches = 8};
  const auto fill = [&](double flops) {
    workload.segments.clear();
    for (int stage = 0; stage < workload.pipeline.stages(); ++stage) {
      workload.segments.push_back({stage, Phase::kForward, stage, {{{{.flops = flops}, 1}}}});
      workload.segments.push_back({stage, Phase::kBackward, stage, {{{{.flops = flops}, 2}}}});
    }
  };
  fill(1e6);
  CHECK(is_near(time_step(workload, ideal_machine()).bubble, 3 * 3));
  CHECK(is_near(time_step(workload, ideal_machine()).total(), 11 * 3));
  workload.pipeline.virtual_stages = 2;
  fill(5e5);
  CHECK(is_near(time_step(workload, ideal_machine()).bubble, 3 * 3 / 2.0));
}

TEST_CASE("A collective goes at the pace of the links that it crosses", "[time]") {
  const Mesh mesh({2, 2, 2}, {"a", "b", "c"});
  const auto seconds = [&](StepKind kind, const MeshDims& dims) {
    return seconds_of(ideal_machine(), mesh, {kind, dims, 1e4, 1});
  };
  CHECK(is_near(seconds(StepKind::kAllGather, {MeshDim(2)}), 0.01));
  CHECK(is_near(seconds(StepKind::kAllGather, {MeshDim(1)}), 0.01));
  CHECK(is_near(seconds(StepKind::kAllGather, {MeshDim(0)}), 1));
  // Four rings, each through another device's adapter.
  CHECK(is_near(seconds(StepKind::kAllGather, MeshDims(mesh.dims())), 0.25));
  // Four of its seven peers are on the other node.
  CHECK(is_near(seconds(StepKind::kAllToAll, MeshDims(mesh.dims())), 4.0 / 7));
  // Groups of three do not tile nodes of four, so some straddle two.
  CHECK(span_of(ideal_machine(), Mesh({4, 3}), {MeshDim(1)}).crosses_nodes());
  CHECK_FALSE(span_of(ideal_machine(), Mesh({3}), {MeshDim(0)}).crosses_nodes());
}

TEST_CASE("A machine is a name, or a named one with other figures", "[time]") {
  const auto read = [](std::string_view text) { return read_machine(JsonDocument(text).root()); };
  for (const std::string_view name : machine_names()) {
    CHECK(machine_named(name).devices_per_node == 8);
    CHECK(machine_named(name).reached.matmul_share < 1);
  }
  CHECK(read(R"("H100")").memory_bandwidth == 3.35e12);
  CHECK(read(R"("h200")").reached == read(R"("h100")").reached);
  CHECK(read(R"("h200")").checked.runs == 0);

  const Machine slower = read(R"({"name": "h100", "network_bandwidth": 25e9})");
  CHECK(slower.network_bandwidth == 25e9);
  CHECK(slower.checked.runs > 0);
  const Machine own = read(R"({"name": "mine", "like": "h100", "flops": {"float16": 8e14}})");
  CHECK((own.name == "mine" && own.checked.runs == 0 && own.memory == slower.memory));

  CHECK_THROWS_WITH(read(R"("h10")"), has_text("Did you mean"));
  CHECK_THROWS_WITH(read(R"({"name": "h100", "memory": 80})"), has_text("such as 80e9"));
  CHECK_THROWS_WITH(read(R"({"name": "h100", "reached": {"matmul_share": 70}})"), has_text("to 1"));
}

TEST_CASE("A trace ends when the step does", "[time]") {
  Program program = step_of_graph(four_layers(), "pp=2,dp=2", R"("micro_batches": 2)");
  program.model.machine = std::make_shared<Machine>(machine_named("h100"));
  const std::string text = trace_of(program);
  const JsonDocument trace(text);
  double end = 0;
  for (const JsonValue event : trace.root().at("traceEvents").items()) {
    if (event.find("dur")) end = std::max(end, event.at("ts").number() + event.at("dur").number());
  }
  CHECK(std::abs(end / 1e6 - estimate_of(program).time->seconds) < 1e-8);
  CHECK_THAT(text, has_text("pipeline rank 1") && has_text("backward 1, stage 0"));
}

}  // namespace shardlens
