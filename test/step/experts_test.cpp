#include "support/catch.hpp"
#include "support/steps.hpp"

namespace shardlens {
namespace {

std::string config_with_experts() {
  return small_config("mixtral", R"(, "num_local_experts": 4, "num_experts_per_tok": 2, )"
                                 R"("num_key_value_heads": 2)");
}

TEST_CASE("Sequence parallelism does not all-reduce the experts' results", "[train]") {
  const Program program =
      step_of(config_with_experts(), "tp=2", "", 8, R"(, "roles": {"tp": ["tensor", "sequence"]})");
  int of_results = 0;
  for (const Collective& each : program.collectives) {
    const std::string& name = program.model.tensors[each.tensor].name;
    if (name.find("experts.down_proj.out") == std::string::npos) continue;
    ++of_results;
    CHECK(each.kind != StepKind::kAllReduce);
  }
  CHECK(of_results > 0);
}

TEST_CASE("Experts' gradients are reduced over the context once a step", "[train]") {
  const auto reduced_with = [](int micro_batches) {
    const Program program =
        step_of(config_with_experts(), "cp=2",
                cat(R"("shard_optimizer": true, "micro_batches": )", micro_batches));
    return sent_by(program, StepKind::kReduceScatter);
  };
  CHECK(reduced_with(4) == reduced_with(2));
}

}  // namespace
}  // namespace shardlens
