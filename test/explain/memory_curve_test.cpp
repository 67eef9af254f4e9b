#include "shardlens/explain/graph/memory_curve.hpp"

#include "support/catch.hpp"
#include "support/steps.hpp"

namespace shardlens {

TEST_CASE("A device's memory curve is highest at its peak", "[memory]") {
  const std::vector<std::pair<std::string, std::string_view>> plans{
      {"dp=2", ""},
      {"fsdp=2,tp=2", R"("recompute": "full", "micro_batches": 2)"},
      {"pp=4", R"("micro_batches": 8)"},
      {"pp=2,fsdp=2", R"("micro_batches": 4, "regather": false)"},
      {"pp=2,dp=2", R"("micro_batches": 4, "virtual_stages": 2, "shard_optimizer": true)"},
  };
  for (const auto& [mesh, train] : plans) {
    for (const Size batch : {8, 256}) {
      CAPTURE(mesh, train, batch);
      const Program program = step_of(small_config("llama"), mesh, train, batch);
      const StepMemory memory = measure_step_memory(program);
      const std::vector<std::vector<MemoryMoment>> curves = memory_curves(program, memory);
      REQUIRE(curves.size() == memory.devices.size());
      for (int device = 0; device < length(curves); ++device) {
        Size most = 0;
        for (const MemoryMoment& moment : curves[device]) most = std::max(most, moment.bytes());
        CHECK(most == memory.devices[device].bytes);
      }
    }
  }
}

}  // namespace shardlens
