#include "shardlens/ops/paddle/paddle.hpp"

namespace shardlens {
namespace {

void refuse_several_mesh_dims(const DimsMapping& mapping, const char* side, int index) {
  for (int dim = 0; dim < mapping.size(); ++dim) {
    if (mapping[dim].size() < 2) continue;
    refuse(ErrorCode::kUnsupported, {side, index, "dims_mapping", dim},
           "These Paddle rules take one mesh dim per tensor dim, not ", mapping[dim],
           ". Use the default rules.");
  }
}

}  // namespace

Answer infer_as_paddle(const Request& request) {
  const Call& call = request.call;
  for (int i = 0; i < call.input_count(); ++i) {
    if (call.has_input(i)) refuse_several_mesh_dims(call.input(i).dist.dims_mapping, "inputs", i);
  }
  for (int i = 0; i < length(call.given_outputs()); ++i) {
    const std::optional<DimsMapping>& mapping = call.given_outputs()[i].dims_mapping;
    if (mapping) refuse_several_mesh_dims(*mapping, "outputs", i);
  }
  const std::string& op = call.op();
  if (op == "reshape" || op == "flatten") return paddle_view(request);
  if (request.direction == Direction::kForward) {
    if (op == "reshape_grad" || op == "flatten_grad") return paddle_view(request);
    if (op == "conv3d") return paddle_conv3d(request);
    if (op == "conv3d_grad") return paddle_conv3d_grad(request);
  }
  refuse(ErrorCode::kUnsupported, {"op"}, "Paddle's own rules are reproduced for reshape and ",
         "flatten both ways, and forward for conv3d and the gradients of all three, but not for ",
         name_of(request.direction), ' ', op, ". Use the default rules.");
}

}  // namespace shardlens
