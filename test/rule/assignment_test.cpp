#include "shardlens/rule/assignment.hpp"

#include "shardlens/ops/registry.hpp"
#include "shardlens/rule/notation.hpp"
#include "support/ask.hpp"
#include "support/catch.hpp"

namespace shardlens {

TEST_CASE("a minor factor can be split once those before it are used up", "[ops]") {
  const Request request = request_in_line("reshape 2,2 12,5 shape=2,6,5");
  const Rule rule = describe(request.call);
  REQUIRE(notation_of(rule) == "(a b) c -> a b c");

  Assignment assignment(3);
  offer_dim(rule, request.mesh, rule.inputs[0].dims[0], {MeshDim(0), MeshDim(1)}, assignment);
  CHECK(is_valid(rule, request.mesh, assignment));
  CHECK(cat(layouts_of(rule, assignment).outputs[0].dims_mapping) == "[0, 1, -1]");

  assignment[0] = {};
  CHECK_FALSE(is_valid(rule, request.mesh, assignment));
}

TEST_CASE("a partial passes through one side of a product, not both", "[ops]") {
  const Rule rule = describe(request_in_line("matmul 2 4,6 6,8").call);
  Layouts layouts = layouts_of(rule, Assignment(rule.factors.size()));
  CHECK_FALSE(pass_partial(rule, rule.linear[0], MeshDim(0), Reduction::kMax, layouts));
  CHECK(pass_partial(rule, rule.linear[0], MeshDim(0), Reduction::kSum, layouts));
  CHECK(layouts.outputs[0].partial.contains(MeshDim(0)));
  CHECK_FALSE(pass_partial(rule, rule.linear[1], MeshDim(0), Reduction::kSum, layouts));
}

}  // namespace shardlens
