#include "shardlens/tune/bounds.hpp"

#include <cstdlib>
#include <random>

#include "shardlens/estimate/estimate.hpp"
#include "shardlens/planner/planner.hpp"
#include "shardlens/tune/abridge.hpp"
#include "shardlens/tune/sketch.hpp"
#include "support/catch.hpp"
#include "support/jobs.hpp"
#include "support/steps.hpp"

namespace shardlens {
namespace {

void check_bounds_of(const LayerCosts& costs, const Setup& setup, const Job& job,
                     const StepTime& time) {
  constexpr double kRounding = 1 + 1e-9;
  const LayerStack stack(costs, setup, job.machine);
  const Size turns = setup.train.virtual_stages;
  CHECK(stack.least_seconds(turns) <= stack.played_seconds(turns) * kRounding);
  // The planner may do a little better on the whole model than on its abridged layers.
  CHECK(stack.played_seconds(turns) <= time.seconds * 1.01);
  CHECK(stack.needed_bytes(turns) <= time.needed_bytes);
}

/// Draws plans from the job's space, and holds both kinds of bound to what `graph` gives for each.
void check_bounds(const JobOnDisk& files, int draws, std::mt19937& random) {
  const Job& job = files.job();
  const PlanSpace space(job);
  const auto draw = [&](const auto& items) { return items[random() % items.size()]; };
  std::vector<SlotSizes> meshes = space.meshes();
  std::erase_if(meshes, [&](const SlotSizes& sizes) { return space.obstacle_to(sizes); });
  Sketcher sketcher(job, space);
  for (int i = 0; i < draws; ++i) {
    const SlotSizes sizes = draw(meshes);
    const Variant variant = draw(space.variants(sizes));
    const Axes order = draw(space.orders(sizes));
    Setup setup = space.setup_of(sizes, order, variant);
    setup.train.virtual_stages =
        draw(space.interleavings(setup.devices_in({Role::kPipeline}), variant.micro_batches));
    INFO(files.text_of(setup));
    const StepTime time = estimate_of(plan_step(job.model_under(setup))).time.value();
    sketcher.expect(sizes, variant);
    sketcher.solve(1);
    {
      INFO("sketched");
      check_bounds_of(sketcher.sketch(sizes, order, variant, setup).value(), setup, job, time);
    }
    check_bounds_of(solve_layers(job, setup, LayerPart::kEverything), setup, job, time);
  }
}

TEST_CASE("no bound is a hundredth above what graph gives", "[tune][sweep]") {
  const char* wanted = std::getenv("SHARDLENS_SWEEP");
  const int draws = wanted == nullptr ? 1 : std::max(8, std::stoi(wanted));
  std::mt19937 random(5);
  const std::vector<std::string> models{
      sizeable_config("llama", 7, R"(, "num_key_value_heads": 8)"),
      sizeable_config("gpt2", 6, R"(, "tie_word_embeddings": true)"),
      sizeable_config("mixtral", 5, R"(, "num_local_experts": 4, "num_experts_per_tok": 2)")};
  const std::vector<std::string_view> trains{
      "", R"("stored": "float32", "compute": "bfloat16", "reduce": "float32")",
      R"("master": "float32", "fused": true, "attention": "eager", "overlap": [])"};
  for (int m = 0; m < length(models); ++m) {
    for (int t = 0; t < length(trains); ++t) {
      if (wanted == nullptr && m != t) continue;
      INFO(models[m]);
      const std::string plan = cat(R"({"batch": 16, "sequence": 2048, "train": {)", trains[t],
                                   R"(}, "machine": {"name": "h100", "devices_per_node": 4}})");
      check_bounds(JobOnDisk(models[m], wanted == nullptr ? 4 : 16, plan), draws, random);
    }
  }
}

TEST_CASE("solved layers stack to within a hundredth of graph's time", "[tune]") {
  const JobOnDisk files(sizeable_config("llama", 9), 4,
                        R"({"batch": 8, "train": {"micro_batches": 4, "virtual_stages": 2}})",
                        {.mesh = "pp=2,dp=2"});
  const PlanSpace space(files.job());
  const SlotSizes sizes = space.meshes().at(0);
  Setup setup = space.setup_of(sizes, space.slots_in(sizes), space.variants(sizes).at(0));
  setup.train.virtual_stages = 2;
  const LayerStack stack(solve_layers(files.job(), setup, LayerPart::kEverything), setup,
                         files.job().machine);
  const StepTime time = estimate_of(plan_step(files.job().model_under(setup))).time.value();
  CHECK(stack.played_seconds(2) > 0.99 * time.seconds);
  CHECK(stack.needed_bytes(2) > time.needed_bytes / 100 * 95);
}

TEST_CASE("an abridged model keeps the ends of each run of like layers", "[tune]") {
  CHECK(abridge(config_under(small_config("llama", "", 7))).stand_ins ==
        std::vector{0, 1, 1, 1, 1, 1, 2});
  CHECK(abridge(config_under(small_config("llama", "", 2))).stand_ins == std::vector{0, 1});
  // A pin sets its layer apart.
  const Model pinned =
      config_under(small_config("llama", "", 8),
                   R"({"mesh": [2], "shard": {"model.layers.5.mlp.up_proj.weight": [0, -1]}})");
  CHECK(abridge(pinned).stand_ins == std::vector{0, 1, 1, 1, 2, 3, 4, 5});

  const Model three = abridge(config_under(small_config("llama", "", 7))).model;
  const Model same = config_under(small_config("llama", "", 3));
  CHECK(three.tensors.size() == same.tensors.size());
  CHECK(estimate_of(plan_program(three)).totals.model_flops ==
        estimate_of(plan_step(same)).totals.model_flops);
}

}  // namespace
}  // namespace shardlens
