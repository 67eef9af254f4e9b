#include "rule_calls.hpp"

#include "shardlens/ops/registry.hpp"

namespace shardlens {
namespace {

Tensor split_tensor(Shape shape, std::initializer_list<int> dims_mapping) {
  Tensor tensor(std::move(shape));
  int dim = 0;
  for (const int mesh_dim : dims_mapping) {
    if (mesh_dim >= 0) tensor.dist.dims_mapping[dim] = {MeshDim(mesh_dim)};
    ++dim;
  }
  return tensor;
}

}  // namespace

Request measured_request(std::string_view op) {
  const auto request = [op](Tensors inputs, Attributes attributes = {}) {
    return Request{Mesh({2, 3}),
                   Call(operator_named(op).signature, std::move(inputs), std::move(attributes))};
  };
  if (op == "reshape") {
    return request({split_tensor({6, 12, 48, 24}, {0, -1, 1, -1})},
                   {{"shape", Integers{1, 72, 48, 4, 6}}});
  }
  if (op == "matmul") {
    return request({split_tensor({64, 32}, {1, 0}), split_tensor({32, 48}, {0, -1})});
  }
  if (op == "conv3d") {
    return request({split_tensor({2, 4, 8, 8, 8}, {0, -1, -1, -1, -1}),
                    split_tensor({12, 4, 3, 3, 3}, {1, -1, -1, -1, -1})});
  }
  if (op == "layer_norm") {
    return request({split_tensor({64, 32, 1024}, {1, 0, -1}), Tensor({1024}), Tensor({1024})},
                   {{"begin_norm_axis", std::int64_t{2}}});
  }
  refuse(ErrorCode::kUnknownOperator, {}, "No request is measured for ", in_quotes(op), ".");
}

}  // namespace shardlens
