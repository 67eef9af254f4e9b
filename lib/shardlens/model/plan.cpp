#include "shardlens/model/plan.hpp"

#include <utility>

#include "shardlens/model/mesh_roles.hpp"

namespace shardlens {
namespace {

/// `agree(tensor, a, b)` says whether two entries give a tensor the same value.
template <typename Value, typename Agree>
std::vector<int> winning_entries(const std::vector<Plan::Entry<Value>>& entries,
                                 const std::vector<Matches>& matches, const char* field,
                                 const Model& model, const Agree& agree) {
  return narrowest_patterns(matches, length(model.tensors), [&](TensorId id, int a, int b) {
    if (agree(model.tensors[id], entries[a].value, entries[b].value)) return;
    refuse(ErrorCode::kInvalidModel, {field, entries[b].pattern}, in_quotes(entries[a].pattern),
           " and ", in_quotes(entries[b].pattern), " disagree about ",
           in_quotes(model.tensors[id].name),
           ", and neither is the narrower. Narrow one, or give that tensor an entry by name.");
  });
}

Matches tensors_of_entry(NameIndex& index, const char* field, const std::string& pattern,
                         const std::string& sought) {
  try {
    Matches matches = index.matching(sought);
    if (matches.ids.empty()) refuse_unmatched(index, sought);
    return matches;
  } catch (const Error& error) {
    throw error.within({field, pattern});
  }
}

void apply_requires_grad(const Plan& plan, NameIndex& index, Model& model) {
  std::vector<Matches> matches;
  matches.reserve(plan.requires_grad.size());
  for (const auto& entry : plan.requires_grad) {
    matches.push_back(tensors_of_entry(index, "requires_grad", entry.pattern, entry.pattern));
  }
  const auto winners = winning_entries(plan.requires_grad, matches, "requires_grad", model,
                                       [](const ModelTensor&, bool a, bool b) { return a == b; });
  // A JAX program does not say which of its arguments are learnt.
  const bool names_parameters =
      model.train && std::none_of(model.tensors.begin(), model.tensors.end(), [](const auto& each) {
        return each.role == TensorRole::kParameter;
      });
  for (TensorId id = 0; id < length(winners); ++id) {
    if (winners[id] == kNoPattern) continue;
    ModelTensor& tensor = model.tensors[id];
    tensor.requires_grad = plan.requires_grad[winners[id]].value;
    if (names_parameters && tensor.role == TensorRole::kInput && tensor.requires_grad == true) {
      tensor.role = TensorRole::kParameter;
    }
  }
}

void apply_pins(const Plan& plan, NameIndex& index, Model& model) {
  // Each entry matches in one of the two lists, and has nothing in the other.
  std::vector<Matches> tensors(plan.shard.size());
  std::vector<Matches> gradients(plan.shard.size());
  for (int i = 0; i < length(plan.shard); ++i) {
    const std::string& pattern = plan.shard[i].pattern;
    // A Paddle program may hold its own gradients, under such names.
    if (pattern.ends_with(kGradientSuffix) && index.matching(pattern).ids.empty()) {
      const std::string forward = pattern.substr(0, pattern.size() - kGradientSuffix.size());
      gradients[i] = tensors_of_entry(index, "shard", pattern, forward);
    } else {
      tensors[i] = tensors_of_entry(index, "shard", pattern, pattern);
    }
  }
  const auto for_each_winner = [&](const std::vector<Matches>& matches, const auto& take) {
    const auto winners = winning_entries(plan.shard, matches, "shard", model,
                                         [](const ModelTensor& tensor, const Pin& a, const Pin& b) {
                                           return a(tensor) == b(tensor);
                                         });
    for (TensorId id = 0; id < length(winners); ++id) {
      if (winners[id] != kNoPattern) take(id, plan.shard[winners[id]].value(model.tensors[id]));
    }
  };
  for_each_winner(tensors, [&](TensorId id, const LayoutPin& pin) {
    ModelTensor& tensor = model.tensors[id];
    const DistAttr& dist = pin.layout;
    const MeshDimSet used = dist.split_dims() | dist.partial.dims();
    if (tensor.styled && !used.empty() && (used - tensor.open_mesh_dims).empty()) {
      add_minor_splits(*tensor.pinned, dist, used);
      tensor.open_mesh_dims = tensor.open_mesh_dims - used;
      return;
    }
    pin.apply_to(tensor);
  });
  for_each_winner(gradients, [&](TensorId id, const LayoutPin& pin) {
    model.gradient_pins[id] = gradient_layout(pin, model.tensors[id]);
  });
}

DistAttr moved_to_mesh(DistAttr dist, const ModelTensor& tensor, const Mesh& from, const Mesh& to) {
  const auto moved = [&](MeshDim dim) {
    if (const auto same = same_mesh_dim(dim, from, to)) return *same;
    refuse(ErrorCode::kInvalidMesh, {}, "The model lays ", in_quotes(tensor.name), " out over ",
           from.label(dim), ", which mesh ", to, " lacks. Keep that mesh dim, with size 1 if it ",
           "is not wanted.");
  };
  for (MeshDims& dims : dist.dims_mapping) {
    for (const MeshDim dim : std::exchange(dims, {})) dims.push_back(moved(dim));
  }
  const PartialStatus owed = std::exchange(dist.partial, {});
  for (const MeshDim dim : owed.dims()) dist.partial.set(moved(dim), owed[dim]);
  for (const auto& [dim, sections] : std::exchange(dist.sections, {})) {
    dist.sections.set(moved(dim), sections);
  }
  return dist;
}

}  // namespace

LayoutPin LayoutPin::with_open_dims(DistAttr layout, MeshDimSet open, const Axes& open_dims) {
  LayoutPin pin{std::move(layout), open, {}};
  for (int dim = 0; dim < pin.layout.dims_mapping.size() && !open.empty(); ++dim) {
    if (!open_dims.contains(dim)) pin.closed_dims.push_back(dim);
  }
  return pin;
}

void LayoutPin::apply_to(ModelTensor& tensor) const {
  tensor.pinned = layout;
  tensor.styled = false;
  tensor.open_mesh_dims = open_mesh_dims;
  tensor.closed_dims = closed_dims;
}

DistAttr gradient_layout(const LayoutPin& pin, const ModelTensor& tensor) {
  if (pin.open_mesh_dims.empty()) return pin.layout;
  refuse(ErrorCode::kInvalidLayout, {}, "The layout of the gradient of ", in_quotes(tensor.name),
         " leaves dims unconstrained. Say how they are split, or leave the gradient unpinned.");
}

void apply_plan(const Plan& plan, Model& model) {
  if (plan.shard.empty() && plan.requires_grad.empty()) return;
  NameIndex index(model);
  apply_requires_grad(plan, index, model);
  apply_pins(plan, index, model);
}

void add_minor_splits(DistAttr& dist, const DistAttr& other, MeshDimSet over) {
  for (int dim = 0; dim < dist.dims_mapping.size(); ++dim) {
    for (const MeshDim mesh_dim : other.dims_mapping[dim]) {
      if (!over.contains(mesh_dim)) continue;
      dist.dims_mapping[dim].push_back(mesh_dim);
      dist.sections.set(mesh_dim, other.sections[mesh_dim]);
    }
  }
  for (const MeshDim mesh_dim : other.partial.dims() & over) {
    dist.partial.set(mesh_dim, other.partial[mesh_dim]);
  }
}

void place_on_mesh(Model& model, const Mesh& mesh) {
  const std::optional<Mesh> own = std::exchange(model.mesh, mesh);
  if (!own) return;
  model.roles = roles_on_mesh(model.roles, *own, mesh);
  for (ModelTensor& tensor : model.tensors) {
    if (!tensor.pinned) continue;
    tensor.pinned = moved_to_mesh(*tensor.pinned, tensor, *own, mesh);
    if (tensor.open_mesh_dims.empty()) continue;
    MeshDimSet open = mesh.dims();
    for (const MeshDim dim : own->dims() - tensor.open_mesh_dims) {
      if (const auto same = same_mesh_dim(dim, *own, mesh)) open.erase(*same);
    }
    tensor.open_mesh_dims = open;
  }
  for (auto& [id, dist] : model.gradient_pins) {
    dist = moved_to_mesh(dist, model.tensors[id], *own, mesh);
  }
}

}  // namespace shardlens
