#include <iostream>
#include <shardlens/ops/infer.hpp>
#include <shardlens/ops/registry.hpp>

int main() {
  using namespace shardlens;
  const Mesh mesh({2, 3}, {"dp", "mp"});
  Tensor x({6, 12});
  x.dist.dims_mapping[0] = {mesh.dim_named("mp")};
  const Call call(operator_named("transpose").signature, {x}, {{"perm", Integers{1, 0}}});
  std::cout << cat(infer({mesh, call}).layouts.outputs[0].dims_mapping) << '\n';  // [-1, 1]
}
