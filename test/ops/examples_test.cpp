#include "shardlens/ops/examples.hpp"

#include "shardlens/ops/infer.hpp"
#include "shardlens/ops/spec.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("every example of every operator is a valid call", "[ops]") {
  for (const Operator& op : all_operators()) {
    INFO(op.name());
    CHECK(example_calls(op).size() == split_outside_brackets(op.spec->examples, '|').size());
    CHECK(infer(example_request(op)).losses.empty());
  }
}

}  // namespace shardlens
