#include "shardlens/tune/search.hpp"

#include <cstdlib>

#include "shardlens/planner/planner.hpp"
#include "shardlens/tune/space.hpp"
#include "support/catch.hpp"
#include "support/jobs.hpp"

namespace shardlens {
namespace {

struct Ranked {
  std::string plan;
  double seconds = 0;

  bool operator==(const Ranked&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Ranked& ranked) {
    return out << ranked.seconds << " s: " << ranked.plan;
  }
};

std::vector<Ranked> ranking(const JobOnDisk& files, const SearchResult& result) {
  std::vector<Ranked> ranked;
  ranked.reserve(result.plans.size());
  for (const RatedPlan& plan : result.plans) {
    ranked.push_back({files.text_of(plan.setup), plan.time.seconds});
  }
  return ranked;
}

Size dropped_for(const SearchResult& result, std::string_view reason) {
  for (const DroppedPlans& dropped : result.dropped) {
    if (dropped.reason == reason) return dropped.count;
  }
  return 0;
}

void check_against_exhaustive(const JobOnDisk& files, int top) {
  const SearchResult pruned = search_plans(files.job(), {.top = top});
  const SearchResult whole = search_plans(files.job(), {.top = top, .exhaustive = true});
  REQUIRE_FALSE(whole.plans.empty());
  CHECK(ranking(files, pruned) == ranking(files, whole));
  CHECK(pruned.candidates == whole.candidates);
  CHECK(pruned.rated < whole.rated);
}

TEST_CASE("the pruned search finds what the exhaustive one does", "[tune][sweep]") {
  if (std::getenv("SHARDLENS_SWEEP") == nullptr) {
    const std::string_view plan = R"({"batch": 2, "sequence": 2048, "machine": "h100",
        "roles": {"pp": "pipeline", "dp": "data", "tp": "tensor"}, "train": {"recompute": "none"}})";
    return check_against_exhaustive(JobOnDisk(sizeable_config("llama", 2), 2, plan), 2);
  }
  const std::string model = GENERATE(
      sizeable_config("llama", 4, R"(, "num_key_value_heads": 2)"),
      sizeable_config("gpt2", 3, R"(, "tie_word_embeddings": true)"),
      sizeable_config("mixtral", 2, R"(, "num_local_experts": 2, "num_experts_per_tok": 1)"));
  INFO(model);
  // So little memory that the fastest plans do not fit, and two nodes.
  const std::string_view plan = R"({"batch": 4, "sequence": 4096,
      "machine": {"name": "h100", "devices_per_node": 2, "memory": 8e9}})";
  check_against_exhaustive(JobOnDisk(model, 4, plan), 5);
}

TEST_CASE("the search keeps what the plan fixes", "[tune]") {
  const JobOnDisk files(sizeable_config("llama", 2), 4, R"({"batch": 4, "sequence": 512,
      "train": {"recompute": "full", "micro_batches": 2, "optimizer": "sgd"}})",
                        {.mesh = "tp=2,cp=1"});
  const SearchResult result = search_plans(files.job(), {.top = 9});
  // The other two devices are for pp, dp or fsdp.
  REQUIRE(result.plans.size() == 3);
  for (const RatedPlan& plan : result.plans) {
    CHECK(plan.setup.devices_in({Role::kTensor}) == 2);
    CHECK(plan.setup.devices_in({Role::kContext}) == 1);
    CHECK(plan.setup.mesh.dim_names().back() == "tp");
    CHECK(plan.setup.train.recompute == Recompute::kFull);
    CHECK(plan.setup.train.micro_batches == 2);
    CHECK(plan.setup.train.optimizer == Optimizer::kSgd);
  }
  CHECK(result.plans[0].time.seconds <= result.plans[1].time.seconds);
  CHECK(result.plans[1].time.seconds <= result.plans[2].time.seconds);

  const SearchResult threaded = search_plans(files.job(), {.top = 9, .threads = 3});
  CHECK(ranking(files, threaded) == ranking(files, result));
  CHECK(threaded.rated == result.rated);
}

TEST_CASE("every mesh is shown, or counted by why it was dropped", "[tune]") {
  const JobOnDisk files(sizeable_config("llama", 2, R"(, "num_key_value_heads": 2)"), 4,
                        R"({"batch": 2, "sequence": 512, "train": {"recompute": "none"},
                            "roles": {"pp": "pipeline", "dp": "data", "tp": "tensor"}})");
  std::size_t shown_in_progress = 0;
  const auto progress = [&](const SearchResult& so_far) {
    shown_in_progress = so_far.plans.size();
  };
  const SearchResult result = search_plans(files.job(), {.top = 1, .progress = progress});
  CHECK(shown_in_progress == 1);
  CHECK(result.candidates == 6);
  CHECK(dropped_for(result, "tp over 2: 2 key/value heads") == 1);
  CHECK(dropped_for(result, "pp over 2: 2 layers") == 1);
  CHECK(dropped_for(result, "a batch of 2 does not divide among the replicas") == 1);
  CHECK(dropped_for(result, "slower") == 2);
}

TEST_CASE("on request each dropped mesh gets a plan with bounds that hold", "[tune]") {
  const JobOnDisk files(sizeable_config("llama", 2), 4, R"({"batch": 4, "sequence": 512,
      "roles": {"pp": "pipeline", "dp": "data", "tp": "tensor"}, "train": {"recompute": "none"},
      "machine": {"name": "h100", "memory": 5e9}})");
  const SearchResult result = search_plans(files.job(), {.top = 1, .bounds_the_rest = true});
  REQUIRE(result.bounded.size() > search_plans(files.job(), {.top = 1}).bounded.size());
  for (const BoundedPlan& bound : result.bounded) {
    INFO(files.text_of(bound.setup));
    const StepTime time = estimate_of(plan_step(files.job().model_under(bound.setup))).time.value();
    CHECK(bound.seconds <= time.seconds);
    CHECK(bound.needed_bytes <= time.needed_bytes);
  }
}

TEST_CASE("orders differ only in how the mesh lies over the nodes", "[tune]") {
  const auto orders_of = [](int devices_per_node) {
    const JobOnDisk files(
        sizeable_config("llama", 2), 4,
        cat(R"({"batch": 4, "roles": {"dp": "data", "tp": "tensor"}, "machine": )",
            R"({"name": "h100", "devices_per_node": )", devices_per_node, "}}"));
    return PlanSpace(files.job()).orders({2, 2});
  };
  CHECK(orders_of(4) == std::vector<Axes>{{0, 1}});
  CHECK(orders_of(2) == std::vector<Axes>{{0, 1}, {1, 0}});
}

}  // namespace
}  // namespace shardlens
