#include "shardlens/formats/pin_json.hpp"

#include "shardlens/core/shard.hpp"
#include "shardlens/formats/layout_json.hpp"

namespace shardlens {

LayoutPin read_pin(JsonValue value, const ModelTensor& tensor, const Mesh& mesh) {
  const int rank = tensor.shape.size();
  PastedLayout pasted = read_layout(value, tensor.shape, mesh);
  DistAttr dist = std::move(pasted.dist);
  if (dist.dims_mapping.size() > rank) {
    value.refuse(ErrorCode::kInvalidLayout, "The layout under ", in_quotes(value.key()), " has ",
                 counted(dist.dims_mapping.size(), "dim"), ", but ", in_quotes(tensor.name),
                 " has shape ", tensor.shape, ". Leave off the last dims that are not split.");
  }
  dist.dims_mapping.resize(rank);
  value.blame([&] { validate_dist_attr(dist, rank, mesh, tensor.name); });
  return LayoutPin::with_open_dims(simplest_layout(tensor.shape, std::move(dist), mesh),
                                   pasted.open_mesh_dims, pasted.open_dims);
}

}  // namespace shardlens
