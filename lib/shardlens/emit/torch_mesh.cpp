#include "shardlens/emit/torch_mesh.hpp"

#include <algorithm>

#include "shardlens/emit/facts.hpp"

namespace shardlens::emit {
namespace {

/// The name of a mesh dim of one device, which `fully_shard` shards over where it is not to shard.
constexpr std::string_view kUnitDim = "unsharded";

MeshDimSet dims_splitting_parameters(const Program& program) {
  MeshDimSet dims;
  for (const TensorId id : parameters_of(program)) dims = dims | program.layout_of(id).split_dims();
  return dims;
}

}  // namespace

TorchMesh::TorchMesh(const Program& program)
    : mesh_(program.mesh),
      names_(dim_names_of(program.mesh)),
      pipeline_(dims_in(program, {Role::kPipeline})),
      tensor_(dims_in(program, {Role::kTensor})) {
  const MeshDimSet of_parameters = dims_splitting_parameters(program);
  for (const MeshDim dim : program.used_dims - program.roles.dims()) {
    if (mesh_.size(dim) > 1) tensor_.insert(dim);
  }
  // Experts that are plain products, with no routing, are DTensor's to lay out.
  if (!routes_tokens(program)) {
    const MeshDimSet experts = dims_in(program, {Role::kExpert}) - dims_in(program, {Role::kFsdp});
    tensor_ = tensor_ | (experts & of_parameters);
  }
  sharded_ = dims_in(program, {Role::kFsdp}) - tensor_;
  replicated_ = dims_in(program, {Role::kData, Role::kContext, Role::kExpert}) - tensor_ - sharded_;
  const Precision types = precision_of(program);
  const DType kept = types.master.value_or(types.stored);
  uses_fully_shard_ = !sharded_.empty() || kept != types.compute ||
                      (!replicated_.empty() && (!tensor_.empty() || kept != types.reduce));

  const MeshDimSet others = mesh_.dims() - replicated_ - sharded_ - tensor_;
  std::vector<MeshDim> used;
  for (const MeshDimSet group : {replicated_, sharded_, tensor_}) {
    for (const MeshDim dim : group) used.push_back(dim);
  }
  const auto is_gap = [](MeshDim a, MeshDim b) { return b.index() != a.index() + 1; };
  const bool fits = std::adjacent_find(used.begin(), used.end(), is_gap) == used.end();
  for (const MeshDim dim : fits ? mesh_.dims() : others) order_.push_back(dim);
  if (!fits) order_.insert(order_.end(), used.begin(), used.end());
}

bool TorchMesh::is_as_given() const {
  return std::is_sorted(order_.begin(), order_.end()) && !is_renumbered(mesh_);
}

std::string TorchMesh::unused_name(std::string name) const {
  while (std::find(names_.begin(), names_.end(), name) != names_.end()) name += '_';
  return name;
}

std::string_view TorchMesh::imports() const {
  return is_as_given() ? "from torch.distributed.device_mesh import init_device_mesh"
                       : "from torch.distributed.device_mesh import DeviceMesh";
}

void TorchMesh::write(Script& script) const {
  std::vector<Size> sizes;
  std::vector<std::string> names;
  std::vector<int> positions;
  std::size_t unit_at = 0;
  for (const MeshDim dim : order_) {
    sizes.push_back(mesh_.size(dim));
    names.push_back(string_code(names_[dim.index()]));
    positions.push_back(dim.index());
    if (replicated_.contains(dim)) unit_at = sizes.size();
  }
  script.line("\n\ndef make_mesh(device_type='cuda'):");
  if (uses_fully_shard_ && sharded_.empty()) {
    script.comment("fully_shard also casts and all-reduces; over a dim of one it shards nothing.",
                   4);
    const auto at = static_cast<std::ptrdiff_t>(unit_at);
    sizes.insert(sizes.begin() + at, 1);
    names.insert(names.begin() + at, string_code(unused_name(std::string(kUnitDim))));
  }
  if (is_as_given()) {
    script.line("    return init_device_mesh(device_type, ", tuple_of(sizes),
                ", mesh_dim_names=", tuple_of(names), ')');
    return;
  }
  script.comment("The plan's groups of devices, with the dims in the order that PyTorch needs.", 4);
  script.line("    ranks = torch.",
              is_renumbered(mesh_) ? cat("tensor([", join(mesh_.process_ids()), ']')
                                   : cat("arange(", mesh_.device_count()),
              ", device='cpu').view(", join(mesh_.shape()), ").permute(", join(positions), ')');
  script.line("    return DeviceMesh(device_type, ranks.reshape(", join(sizes),
              "), mesh_dim_names=", tuple_of(names), ')');
  if (std::is_sorted(mesh_.process_ids().begin(), mesh_.process_ids().end())) return;
  script.differs(
      "A process group puts its ranks in ascending order, and DTensor may gather shards "
      "in the wrong order on a mesh whose process_ids are not. Number them in order.");
}

std::string TorchMesh::slice(MeshDimSet dims) const {
  std::vector<std::string> names;
  for (const MeshDim dim : dims) names.push_back(string_code(names_[dim.index()]));
  return cat("mesh[", join(names), ']');
}

std::string TorchMesh::flattened(MeshDimSet dims, std::string_view name) const {
  if (dims.size() == 1) return slice(dims);
  return cat(slice(dims), "._flatten(", string_code(unused_name(std::string(name))), ')');
}

void TorchMesh::write_replicas(Script& script) const {
  std::vector<std::string> names;
  for (const auto& [dims, name] : {std::pair(replicated_, "replicate"), {sharded_, "shard"}}) {
    if (dims.empty()) continue;
    if (dims.size() > 1) script.line("    ", flattened(dims, name));
    names.push_back(
        string_code(dims.size() > 1 ? unused_name(name) : names_[(*dims.begin()).index()]));
  }
  if (sharded_.empty()) names.push_back(string_code(unused_name(std::string(kUnitDim))));
  script.line("    replicas = mesh[", join(names), ']');
}

}  // namespace shardlens::emit
