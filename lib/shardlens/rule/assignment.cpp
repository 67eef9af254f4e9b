#include "shardlens/rule/assignment.hpp"

namespace shardlens {
namespace {

bool is_used_up(const Rule& rule, const Mesh& mesh, const Assignment& assignment, FactorId id) {
  const Factor& factor = rule.factors[id];
  return factor.kind != FactorKind::kWhole && mesh.shard_count(assignment[id]) == factor.size;
}

/// Whether, in every dim that holds `id`, the factors before it are used up.
bool predecessors_used_up(const Rule& rule, const Mesh& mesh, const Assignment& assignment,
                          FactorId id) {
  const auto allows = [&](const Operand& operand) {
    for (const Dim& dim : operand.dims) {
      bool used_up = true;
      for (const FactorId held : rule.factors_of(dim)) {
        if (held == id && !used_up) return false;
        used_up = used_up && is_used_up(rule, mesh, assignment, held);
      }
    }
    return true;
  };
  return !rule.factors[id].minor || (std::all_of(rule.inputs.begin(), rule.inputs.end(), allows) &&
                                     std::all_of(rule.outputs.begin(), rule.outputs.end(), allows));
}

[[gnu::noinline]] MeshDims mesh_dims_of_merged(const Rule& rule, const Assignment& assignment,
                                               const Dim& dim) {
  MeshDims mesh_dims;
  for (const FactorId id : rule.factors_of(dim)) {
    for (const MeshDim mesh_dim : assignment[id]) mesh_dims.push_back(mesh_dim);
  }
  return mesh_dims;
}

[[gnu::always_inline]] inline void map_dims(const Rule& rule, const Assignment& assignment,
                                            const Operand& operand, DimsMapping& mapping) {
  static constexpr MeshDims kUnsplit;
  const MeshDims* of_factor = assignment.data();
  mapping.append_each(operand.dims, [&](const Dim& dim) -> const MeshDims& {
    return dim.count == 1 ? of_factor[dim.first] : kUnsplit;
  });
  if (rule.compounds.empty()) return;
  for (int i = 0; i < operand.rank(); ++i) {
    if (operand.dims[i].count > 1)
      mapping[i] = mesh_dims_of_merged(rule, assignment, operand.dims[i]);
  }
}

bool uses_mesh_dim(const DistAttr& dist, MeshDim dim) {
  return dist.partial.contains(dim) || dist.split_dims().contains(dim);
}

}  // namespace

bool can_split(const Factor& factor, Size shards) {
  if (factor.kind == FactorKind::kWhole) return false;
  return shards == 1 || !factor.even || (factor.size != kDynamic && factor.size % shards == 0);
}

bool is_valid(const Rule& rule, const Mesh& mesh, const Assignment& assignment) {
  MeshDimSet used;
  for (FactorId id = 0; id < rule.factors.size(); ++id) {
    if (assignment[id].empty()) continue;
    for (const MeshDim dim : assignment[id]) {
      if (used.contains(dim)) return false;
      used.insert(dim);
    }
    if (!can_split(rule.factors[id], mesh.shard_count(assignment[id])) ||
        !predecessors_used_up(rule, mesh, assignment, id)) {
      return false;
    }
  }
  return true;
}

void fill_layouts(const Rule& rule, const Assignment& assignment, Layouts& layouts) {
  for (const Operand& input : rule.inputs) {
    map_dims(rule, assignment, input, layouts.inputs.emplace_back().dims_mapping);
  }
  for (const Operand& output : rule.outputs) {
    map_dims(rule, assignment, output, layouts.outputs.emplace_back().dims_mapping);
  }
  for (FactorId id = 0; id < rule.factors.size(); ++id) {
    if (assignment[id].empty()) continue;
    if (rule.factors[id].kind == FactorKind::kParallel && !rule.sums_missing_factors) continue;
    const auto mark = [&](Slot slot, DistAttr& dist) {
      if (const auto reduction = rule.owed_over(slot, id)) {
        for (const MeshDim dim : assignment[id]) dist.partial.set(dim, *reduction);
      }
    };
    for (int i = 0; i < rule.inputs.size(); ++i) {
      if (rule.inputs[i].addend) mark(Slot::input(i), layouts.inputs[i]);
    }
    for (int i = 0; i < rule.outputs.size(); ++i) mark(Slot::output(i), layouts.outputs[i]);
  }
}

Layouts layouts_of(const Rule& rule, const Assignment& assignment) {
  Layouts layouts;
  fill_layouts(rule, assignment, layouts);
  return layouts;
}

Size local_size(const Rule& rule, const Mesh& mesh, const Assignment& assignment, const Dim& dim) {
  if (dim.size == kDynamic) return kDynamic;
  return ceil_div(dim.size, mesh.shard_count(mesh_dims_of_merged(rule, assignment, dim)));
}

bool pass_partial(const Rule& rule, const Linearity& linearity, MeshDim dim, Reduction reduction,
                  Layouts& layouts) {
  if (!linearity.passes(reduction)) return false;
  for (int i = 0; i < rule.inputs.size(); ++i) {
    if (!rule.inputs[i].shape_only && uses_mesh_dim(layouts.inputs[i], dim)) return false;
  }
  for (const DistAttr& output : layouts.outputs) {
    if (uses_mesh_dim(output, dim)) return false;
  }
  for (int i = linearity.first; i < linearity.last; ++i) {
    if (rule.inputs[i].present && !rule.inputs[i].selects)
      layouts.inputs[i].partial.set(dim, reduction);
  }
  for (int i = 0; i < rule.outputs.size(); ++i) {
    if (rule.outputs[i].present) layouts.outputs[i].partial.set(dim, reduction);
  }
  return true;
}

void offer_dim(const Rule& rule, const Mesh& mesh, const Dim& dim, const MeshDims& offered,
               Assignment& assignment) {
  if (offered.empty()) return;
  MeshDimSet used;
  for (const MeshDims& dims : assignment) used = used | dims.as_set();
  int next = 0;
  for (const FactorId id : rule.factors_of(dim)) {
    MeshDims& held = assignment[id];
    for (const MeshDim mesh_dim : held) {
      if (next == offered.size() || offered[next++] != mesh_dim) return;
    }
    while (next < offered.size() && !used.contains(offered[next]) &&
           can_split(rule.factors[id], mesh.shard_count(held) * mesh.size(offered[next])) &&
           predecessors_used_up(rule, mesh, assignment, id)) {
      used.insert(offered[next]);
      held.push_back(offered[next++]);
    }
    const bool refined = rule.factors[rule.factors_of(dim).back()].refines;
    if (!refined && !is_used_up(rule, mesh, assignment, id)) return;
  }
}

}  // namespace shardlens
