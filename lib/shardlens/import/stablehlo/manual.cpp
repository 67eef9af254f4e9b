#include "shardlens/import/stablehlo/manual.hpp"

namespace shardlens {
namespace {

Value spread_over(const ForeignNode& node, Value x, const MeshDims& axes, const Mesh& mesh) {
  Shape lead(mesh.rank(), 1);
  for (const MeshDim axis : axes) lead[axis.index()] = mesh.size(axis);
  return with_lead(node, x, lead);
}

/// The order that moves the leading dims of `axes` to just before `dim`.
Integers order_beside(const MeshDims& axes, int dim, int rank) {
  Integers moved;
  for (const MeshDim axis : axes) moved.push_back(axis.index());
  Integers order = other_dims(dim, moved);
  order.append(moved);
  order.append(compose::count_from(dim, rank));
  return order;
}

/// Joins the tensors of the devices along `axes`, major first, along `dim`.
Value join_devices(const ForeignNode& node, Value x, const MeshDims& axes, int dim,
                   const Mesh& mesh) {
  if (axes.empty()) return x;
  x = spread_over(node, x, axes, mesh);
  Shape shape = x->shape;
  for (const MeshDim axis : axes)
    shape[dim] = checked_mul(shape[dim], std::exchange(shape[axis.index()], 1));
  return compose::reshape(node, permute_hlo_dims(node, x, order_beside(axes, dim, x->rank())),
                          shape);
}

/// The reverse, for an `x` that those devices have alike.
Value deal_to_devices(const ForeignNode& node, Value x, const MeshDims& axes, int dim,
                      const Mesh& mesh) {
  if (axes.empty()) return x;
  Shape shape = x->shape;
  if (shape[dim] % mesh.shard_count(axes) != 0) {
    refuse_model("A dim of size ", shape[dim], " cannot be dealt to ", mesh.shard_count(axes),
                 " devices.");
  }
  for (const MeshDim axis : axes) shape[dim] /= shape[axis.index()] = mesh.size(axis);
  const Integers order = order_beside(axes, dim, x->rank());
  Shape beside;
  for (const Size from : order) beside.push_back(shape[static_cast<int>(from)]);
  return permute_hlo_dims(node, compose::reshape(node, x, beside), inverse_order(order));
}

MeshDims manual_among(const MeshDims& dims, MeshDimSet manual) {
  MeshDims kept;
  for (const MeshDim dim : dims) {
    if (manual.contains(dim)) kept.push_back(dim);
  }
  return kept;
}

Coordinates place_of_device(Size device, const Mesh& mesh) {
  const std::vector<Size>& ids = mesh.process_ids();
  if (!ids.empty()) device = std::find(ids.begin(), ids.end(), device) - ids.begin();
  if (device < 0 || device >= mesh.device_count())
    refuse_model("It names a device that the mesh lacks.");
  return mesh.coordinates(device);
}

/// The mesh dims, major first, along which the first of the operator's groups runs.
MeshDims group_axes(const HloNode& node, MeshDimSet manual, const Mesh& mesh) {
  const Integers devices = node.op.attributes.integers("replica_groups");
  std::optional<Lexer> text = node.op.attributes.find("replica_groups");
  if (devices.empty() || !text || !text->skip_past(">") || !text->take(':'))
    return MeshDims(manual);
  const Shape groups = read_hlo_type(*text).shape;
  const Size size = groups.empty() ? 1 : std::min<Size>(groups.back(), devices.size());
  const Coordinates first = place_of_device(devices[0], mesh);
  MeshDims axes;
  for (Size stride = 1; stride < size; stride = mesh.shard_count(axes)) {
    const Coordinates next = place_of_device(devices[static_cast<int>(stride)], mesh);
    const auto index =
        std::mismatch(first.begin(), first.end(), next.begin()).first - first.begin();
    const MeshDim axis(static_cast<int>(std::min<Size>(index, mesh.rank() - 1)));
    if (index == mesh.rank() || axes.contains(axis) || !manual.contains(axis)) break;
    MeshDims longer{axis};
    for (const MeshDim minor : axes) longer.push_back(minor);
    axes = longer;
  }
  if (mesh.shard_count(axes) != size) lack_rule("Its groups are not whole manual axes.");
  return axes;
}

/// However the devices are paired, each sends its tensor once, as it does in a shift by one.
Value hlo_permute(const HloNode& node, Value x, const Mesh& mesh) {
  const Integers pairs = node.op.attributes.integers("source_target_pairs replica_groups");
  for (int i = 0; i + 1 < pairs.size(); i += 2) {
    const Coordinates from = place_of_device(pairs[i], mesh);
    const Coordinates to = place_of_device(pairs[i + 1], mesh);
    for (const MeshDim axis : mesh.dims()) {
      if (from[axis.index()] == to[axis.index()]) continue;
      return node.apply("roll", {spread_over(node, x, {axis}, mesh)},
                        {{"shifts", 1}, {"axis", axis.index()}});
    }
  }
  return x;
}

Value hlo_partition_id(const HloNode& node, MeshDimSet manual, const Mesh& mesh) {
  Shape shape(mesh.rank(), 1);
  for (const MeshDim axis : manual) shape[axis.index()] = mesh.size(axis);
  Elements ids;
  for (Size device = 0; shape == mesh.shape() && is_small_enough_to_fold(shape, node.dtype()) &&
                        device < mesh.device_count();
       ++device) {
    ids.push_back(static_cast<double>(mesh.process_id(device)));
  }
  return node.builder.constant(shape, node.dtype(), ids);
}

Value hlo_collective(const HloNode& node, Value x, const HloType& result, MeshDimSet manual,
                     const Mesh& mesh) {
  const std::string_view kind = node.op.kind();
  if (kind.starts_with("collective_")) return hlo_permute(node, x, mesh);
  const MeshDims axes = group_axes(node, manual, mesh);
  if (kind == "all_gather")
    return join_devices(node, x, axes, node.dim("all_gather_dim", x->rank()), mesh);
  if (kind == "all_to_all") {
    // The pieces arrive along a dim of their own, as the two dims may be the same.
    const int joined = node.dim("concat_dimension", x->rank());
    const int cut = node.dim("split_dimension", x->rank());
    x = join_devices(node, compose::unsqueeze(node, x, joined), axes, joined, mesh);
    x = deal_to_devices(node, x, axes, cut + (cut >= joined ? 1 : 0), mesh);
    Shape shape = x->shape.slice(0, node.lead);
    shape.append(result.shape.slice(node.lead, result.shape.size()));
    return compose::reshape(node, x, shape);
  }
  const std::optional<Reduction> reduction = hlo_reduction_of(node.op);
  if (!reduction) lack_rule("It reduces in a way of its own.");
  Integers dims;
  for (const MeshDim axis : axes) dims.push_back(axis.index());
  x = reduce_hlo_dims(node, spread_over(node, x, axes, mesh), *reduction, dims, true);
  return kind == "all_reduce"
             ? x
             : deal_to_devices(node, x, axes, node.dim("scatter_dimension", x->rank()), mesh);
}

}  // namespace

Value with_lead(const ForeignNode& node, Value x, const Shape& lead) {
  if (x->items) return x;
  Shape shape = x->shape;
  for (int dim = 0; dim < std::min(lead.size(), shape.size()); ++dim)
    shape[dim] = std::max(shape[dim], lead[dim]);
  return expand_hlo_dims(node, x, shape);
}

Value enter_manual(const ForeignNode& node, Value x, const DistAttr& layout, MeshDimSet manual,
                   const Mesh& mesh) {
  const int rank = layout.dims_mapping.size();
  if (x->rank() == rank) {
    Shape shape(mesh.rank(), 1);
    shape.append(x->shape);
    x = compose::reshape(node, x, shape);
  }
  for (int dim = 0; dim < rank; ++dim) {
    x = deal_to_devices(node, x, manual_among(layout.dims_mapping[dim], manual), mesh.rank() + dim,
                        mesh);
  }
  return x;
}

Value leave_manual(const ForeignNode& node, Value x, const DistAttr& layout, MeshDimSet manual,
                   const Mesh& mesh) {
  for (const MeshDim axis : manual - layout.split_dims()) {
    if (layout.partial.contains(axis)) {
      x = reduce_hlo_dims(node, spread_over(node, x, {axis}, mesh), Reduction::kSum, {axis.index()},
                          true);
    } else if (x->shape[axis.index()] > 1) {
      node.builder.warn(cat("A result of a shard_map may differ along ", mesh.label(axis),
                            ", which its out_specs do not mention. Making the copies agree is "
                            "counted, though JAX does not do it."));
      x = compose::slice(node, x, axis.index(), 0, 1);
    }
  }
  for (int dim = 0; dim < layout.dims_mapping.size(); ++dim) {
    x = join_devices(node, x, manual_among(layout.dims_mapping[dim], manual), mesh.rank() + dim,
                     mesh);
  }
  return x;
}

LayoutPin manual_pin(const std::optional<LayoutPin>& pin, const Shape& shape, MeshDimSet manual,
                     const Mesh& mesh) {
  LayoutPin led{DistAttr::replicated(shape.size()),
                (pin ? pin->open_mesh_dims : mesh.dims()) - manual};
  for (const MeshDim axis : mesh.dims()) {
    if (shape[axis.index()] > 1) led.layout.dims_mapping[axis.index()] = {axis};
    led.closed_dims.push_back(axis.index());
  }
  if (!pin) return led;
  for (int dim = 0; dim < pin->layout.dims_mapping.size(); ++dim) {
    led.layout.dims_mapping[mesh.rank() + dim] =
        manual_among(pin->layout.dims_mapping[dim], mesh.dims() - manual);
    if (pin->closed_dims.contains(dim)) led.closed_dims.push_back(mesh.rank() + dim);
  }
  for (const MeshDim axis : pin->layout.partial.dims() - manual)
    led.layout.partial.set(axis, Reduction::kSum);
  return led;
}

Value narrowed_constant(ModelBuilder& builder, Value x, int lead) {
  for (int dim = 0; dim < lead && x->role == TensorRole::kConstant && x->elements; ++dim) {
    if (x->shape[dim] < 2) continue;
    const Size inner = element_count(x->shape.slice(dim + 1, x->rank()));
    const Elements& all = *x->elements;
    Elements firsts;
    bool is_same = true;
    for (Size i = 0; i < length(all); ++i) {
      const Size along = i / inner % x->shape[dim];
      if (along == 0) firsts.push_back(all[i]);
      is_same = is_same && all[i] == all[i - along * inner];
    }
    Shape shape = x->shape;
    shape[dim] = 1;
    if (is_same) x = builder.constant(shape, x->dtype, firsts);
  }
  return x;
}

bool is_hlo_collective(std::string_view kind) {
  return kind == "all_reduce" || kind == "all_gather" || kind == "all_to_all" ||
         kind == "reduce_scatter" || kind == "collective_permute" ||
         kind == "collective_broadcast" || kind == "partition_id";
}

Values convert_hlo_collective(const HloNode& node, MeshDimSet manual, const Mesh& mesh) {
  if (node.lead == 0) lack_rule("It stands outside any shard_map.");
  if (node.op.kind() == "partition_id") return {hlo_partition_id(node, manual, mesh)};
  Values outputs;
  for (int i = 0; i < length(node.results); ++i) {
    outputs.push_back(hlo_collective(node, node.input(i), node.results[i], manual, mesh));
  }
  return outputs;
}

}  // namespace shardlens
