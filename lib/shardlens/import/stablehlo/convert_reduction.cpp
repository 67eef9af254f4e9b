#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {
namespace {

/// JAX finds an argmax by reducing values beside a count, with a region that first compares values.
std::optional<Reduction> hlo_extreme_sought(const HloNode& node) {
  if (length(node.results) != 2 || node.op.regions.empty() || is_floating(node.results[1].dtype) ||
      node.input(1)->role != TensorRole::kConstant) {
    return std::nullopt;
  }
  const HloOp& first = node.op.regions[0].first_operator();
  const std::string direction = first.kind() == "compare" ? hlo_direction_of(first) : "";
  if (direction == "GT") return Reduction::kMax;
  return direction == "LT" ? std::optional(Reduction::kMin) : std::nullopt;
}

Values hlo_reduce(const HloNode& node) {
  Value x = node.input(0);
  const Integers dims = node.dims("dimensions", x->rank());
  if (const auto reduction = hlo_reduction_of(node.op); reduction && length(node.inputs) == 2) {
    // The initial value is the reduction's identity, or else the result is not defined.
    return {reduce_hlo_dims(node, x, *reduction, dims)};
  }
  if (const auto extreme = hlo_extreme_sought(node); extreme && dims.size() == 1) {
    return {
        reduce_hlo_dims(node, x, *extreme, dims),
        node.apply(cat("arg", name_of(*extreme)), {x},
                   {{"axis", dims[0]}, {"dtype", std::string(name_of(node.results[1].dtype))}})};
  }
  FactorRule rule;
  const FactorRule::Dims all = rule.add(x->shape);
  FactorRule::Dims kept;
  for (const Size dim : other_dims(x->rank(), dims)) kept.push_back(all[dim]);
  for (const Size dim : dims) rule.keep_whole(all[dim][0]);
  // The short form puts each initial value after its operand, and the generic one puts them last.
  for (Value input : node.inputs) {
    if (input->rank() == x->rank()) rule.input(input, all);
  }
  for (const HloType& result : node.results) rule.output(kept, result.dtype);
  return rule.apply(node);
}

struct HloWindow {
  Integers sizes;
  Integers strides;
  Integers dilations;
  Integers base_dilations;
  Integers paddings;
  /// The dims along which it is more than each element by itself.
  Integers dims;

  HloWindow(const HloNode& node, int rank)
      : sizes(node.by_dim("window_dimensions", rank, 1)),
        strides(node.by_dim("window_strides", rank, 1)),
        dilations(node.by_dim("window_dilations", rank, 1)),
        base_dilations(node.by_dim("base_dilations", rank, 1)),
        paddings(node.by_dim("padding", rank, 0, 2)) {
    for (int dim = 0; dim < rank; ++dim) {
      if (sizes[dim] != 1 || strides[dim] != 1 || base_dilations[dim] != 1 ||
          paddings[2 * dim] != 0 || paddings[2 * dim + 1] != 0) {
        dims.push_back(dim);
      }
    }
  }
};

/// JAX writes a running total as a window as long as the dim, padded on one side.
bool is_hlo_running_total(const HloNode& node, Value x, const HloWindow& window) {
  if (window.dims.size() != 1 || x->shape != node.shape()) return false;
  const int dim = static_cast<int>(window.dims[0]);
  return window.sizes[dim] == x->shape[dim] && window.dilations[dim] == 1 &&
         std::min(window.paddings[2 * dim], window.paddings[2 * dim + 1]) == 0;
}

/// As one of our pools, which know their halos. Those take two other dims, and then two or three.
Value hlo_pool(const HloNode& node, Value x, const HloWindow& window, Reduction reduction) {
  Integers order = other_dims(x->rank(), window.dims);
  const int batch_rank = order.size();
  const int spatial_rank = std::max(window.dims.size(), 2);
  if (spatial_rank > 3 || window.base_dilations != Integers(x->rank(), 1) ||
      !is_floating(x->dtype) ||
      (reduction != Reduction::kSum && reduction != Reduction::kMax &&
       reduction != Reduction::kMin)) {
    return nullptr;
  }
  order.append(window.dims);
  x = permute_hlo_dims(node, x, order);
  Shape shape{element_count(x->shape.slice(0, std::max(batch_rank - 1, 0))),
              batch_rank > 0 ? x->shape[batch_rank - 1] : 1};
  const int added = spatial_rank - window.dims.size();
  shape.resize(2 + added, 1);
  shape.append(x->shape.slice(batch_rank, x->rank()));
  Integers sizes(added, 1);
  Integers strides(added, 1);
  Integers dilations(added, 1);
  Integers paddings(2 * added, 0);
  Shape result = x->shape.slice(0, batch_rank);
  for (const Size listed : window.dims) {
    const int dim = static_cast<int>(listed);
    if (std::min(window.paddings[2 * dim], window.paddings[2 * dim + 1]) < 0) return nullptr;
    sizes.push_back(window.sizes[dim]);
    strides.push_back(window.strides[dim]);
    dilations.push_back(window.dilations[dim]);
    paddings.append({window.paddings[2 * dim], window.paddings[2 * dim + 1]});
    result.push_back(node.shape()[dim]);
  }
  // A minimum is the negated maximum of the negated values.
  const double sign = reduction == Reduction::kMin ? -1 : 1;
  Value pooled = node.apply(cat("pool", spatial_rank, 'd'),
                            {compose::scale(node, compose::reshape(node, x, shape), sign)},
                            {{"kernel_size", sizes},
                             {"strides", strides},
                             {"dilations", dilations},
                             {"paddings", paddings},
                             {"exclusive", false},
                             {"pooling_type", reduction == Reduction::kSum ? "avg" : "max"}});
  return permute_hlo_dims(node, compose::reshape(node, compose::scale(node, pooled, sign), result),
                          inverse_order(order));
}

Values hlo_reduce_window(const HloNode& node) {
  Value x = node.input(0, node.shape().size(), node.shape().size());
  const HloWindow window(node, x->rank());
  const std::optional<Reduction> reduction = hlo_reduction_of(node.op);
  if (reduction && length(node.inputs) == 2 && !is_hlo_running_total(node, x, window)) {
    if (Value pooled = hlo_pool(node, x, window, *reduction)) return {pooled};
  }
  return map_hlo_elements(node, window.dims);
}

/// Windows that tile a dim each lie on one device, so that dim splits by whole windows.
Values hlo_select_and_scatter(const HloNode& node) {
  const int rank = node.shape().size();
  Value x = node.input(0, rank, rank);
  Value source = node.input(1, rank, rank);
  const HloWindow window(node, rank);
  FactorRule rule;
  FactorRule::Dims of_x;
  FactorRule::Dims of_source;
  for (int dim = 0; dim < rank; ++dim) {
    const Size size = window.sizes[dim];
    const bool tiles = size == window.strides[dim] && window.paddings[2 * dim] == 0 &&
                       checked_mul(size, source->shape[dim]) == x->shape[dim];
    of_source.push_back(
        {tiles ? rule.add(source->shape[dim]) : rule.add_whole(source->shape[dim])});
    of_x.push_back(tiles ? of_source.back() : FactorRule::Dim{rule.add_whole(x->shape[dim])});
    if (tiles && size > 1) of_x.back().push_back(rule.add_whole(size));
  }
  rule.input(x, of_x);
  rule.input(source, of_source);
  rule.output(of_x, node.dtype());
  return rule.apply(node);
}

Values hlo_sort(const HloNode& node) {
  return map_hlo_elements(node, {node.dim("dimension", node.input(0)->rank())});
}

Values hlo_whole_in_xla(const HloNode& node) {
  return map_hlo_elements(node, dims_whole_in_xla(node));
}

/// The statistics of the forms that train are over every dim but the features.
Values hlo_batch_norm(const HloNode& node) {
  Value x = node.input(0);
  const int features = node.dim("feature_index", x->rank());
  FactorRule rule;
  const FactorRule::Dims all = rule.add(x->shape);
  FactorRule::Dims vector(all.begin(), all.begin() + node.lead);
  vector.push_back(all[features]);
  for (int dim = node.lead; dim < x->rank() && length(node.results) > 1; ++dim) {
    if (dim != features) rule.keep_whole(all[dim][0]);
  }
  for (Value input : node.inputs) rule.input(input, input->rank() == x->rank() ? all : vector);
  for (const HloType& result : node.results) {
    rule.output(result.shape.size() == x->rank() ? all : vector, result.dtype);
  }
  return rule.apply(node);
}

constexpr HloConversion kHloReductions[] = {
    {"reduce", hlo_reduce},
    {"reduce_window", hlo_reduce_window},
    {"select_and_scatter", hlo_select_and_scatter},
    {"sort", hlo_sort},
    {"fft top_k topk", hlo_whole_in_xla},
    {"batch_norm_grad batch_norm_inference batch_norm_training", hlo_batch_norm},
};

}  // namespace

std::span<const HloConversion> hlo_reduction_conversions() { return kHloReductions; }

Integers dims_whole_in_xla(const HloNode& node) {
  const std::string_view kind = node.op.kind();
  if (kind == "reduce_window") {
    const HloWindow window(node, node.input(0)->rank());
    return is_hlo_running_total(node, node.input(0), window) ? window.dims : Integers();
  }
  const bool is_whole =
      kind == "fft" || kind == "top_k" || kind == "topk" ||
      (kind == "custom_call" && node.op.attributes.text("symbol call_target_name") == "mhlo.topk");
  return is_whole ? compose::count_from(node.lead, node.input(0)->rank()) : Integers();
}

Values hlo_top_k_along(const HloNode& node, Size axis) {
  Value x = node.input(0, node.shape().size(), node.shape().size());
  return node.builder.apply_all("topk", {x}, {{"k", node.shape()[x->dim(axis)]}, {"axis", axis}});
}

}  // namespace shardlens
