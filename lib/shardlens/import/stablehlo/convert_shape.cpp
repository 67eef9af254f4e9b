#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {
namespace {

Values hlo_reshape(const HloNode& node) {
  return {compose::reshape(node, node.input(0), node.shape())};
}

Values hlo_transpose(const HloNode& node) {
  Value x = node.input(0);
  return {permute_hlo_dims(node, x, node.batch_dims("dims permutation", x->rank()))};
}

Values hlo_broadcast(const HloNode& node) {
  Value x = node.input(0);
  const int rank = node.shape().size();
  Integers targets = node.batch_dims("dims broadcast_dimensions", rank);
  if (node.op.kind() == "broadcast")
    targets.append(compose::count_from(rank - x->rank() + node.lead, rank));
  if (targets.size() != x->rank()) refuse_model("It needs a place for each dim of its operand.");
  x = permute_hlo_dims(node, x, inverse_order(targets));
  const Integers added = other_dims(rank, targets);
  // `expand` adds dims in front by itself.
  const bool all_in_front = added.empty() || added.back() == added.size() - 1;
  if (!added.empty() && (!all_in_front || element_count(x->shape) == element_count(node.shape()))) {
    x = node.apply("unsqueeze", {x}, {{"axis", added}});
  }
  return {expand_hlo_dims(node, x, node.shape())};
}

/// The starts, ends and steps of `[0:4, 1:9:2]`, or of the generic form's three lists.
std::array<Integers, 3> hlo_slice_bounds(const HloOp& op) {
  std::optional<Lexer> text = op.attributes.find("ranges");
  if (!text) {
    return {op.attributes.integers("start_indices"), op.attributes.integers("limit_indices"),
            op.attributes.integers("strides")};
  }
  std::array<Integers, 3> bounds;
  text->expect('[');
  text->items_until(']', [&] {
    bounds[0].push_back(text->integer());
    text->expect(':');
    bounds[1].push_back(text->integer());
    bounds[2].push_back(text->take(':') ? text->integer() : 1);
  });
  return bounds;
}

/// Summing so few indices over eight devices sends no more than splitting the whole operand anew.
bool is_short_hlo_range(Size start, Size end, Size size) {
  constexpr Size kShare = 16;
  return start >= 0 && start < end && end <= size && end - start <= ceil_div(size, kShare);
}

Values hlo_slice(const HloNode& node) {
  Value x = node.input(0);
  const auto [starts, ends, steps] = hlo_slice_bounds(node.op);
  const int rank = x->rank() - node.lead;
  if (starts.size() != rank || ends.size() != rank || steps.size() != rank) {
    refuse_model("It needs a range for each dim of its operand.");
  }
  const auto is_lookup = [&](int i) {
    return steps[i] == 1 && node.input(0)->role != TensorRole::kConstant &&
           is_short_hlo_range(starts[i], ends[i], node.input(0)->shape[node.lead + i]);
  };
  // Lookups come last and together, so that their sum is as small as it can be.
  for (int i = 0; i < rank; ++i) {
    const int dim = node.lead + i;
    if (is_lookup(i) || (starts[i] == 0 && ends[i] == x->shape[dim] && steps[i] == 1)) continue;
    Value part = compose::slice(node, x, dim, starts[i], ends[i], steps[i]);
    if (steps[i] == 1) part->cut_from = ImportedValue::Cut{x, dim, starts[i]};
    x = part;
  }
  Shape shape = x->shape;
  std::vector<ImportedValue::Cut> cuts;
  for (int i = 0; i < rank; ++i) {
    const int dim = node.lead + i;
    if (!is_lookup(i) || shape[dim] == 1) continue;
    shape[dim] = ends[i] - starts[i];
    cuts.push_back({x, dim, starts[i]});
  }
  if (!cuts.empty()) x = look_up_hlo_part(node, x, shape);
  if (cuts.size() == 1) x->cut_from = cuts[0];
  return {x};
}

Values hlo_concatenate(const HloNode& node) {
  const int dim = node.dim("dim dimension", node.shape().size());
  Values items;
  for (int i = 0; i < length(node.inputs); ++i) {
    if (!node.input(i)->shape.contains(0)) items.push_back(node.input(i));
  }
  if (items.size() == 2 && items[0]->cut_from && items[1]->cut_from) {
    // JAX rolls by swapping two slices. Taken as a roll, only the elements that cross a shard's
    // edge move.
    const ImportedValue::Cut& tail = *items[0]->cut_from;
    const ImportedValue::Cut& head = *items[1]->cut_from;
    if (tail.whole == head.whole && tail.dim == dim && head.dim == dim && head.start == 0 &&
        tail.start == items[1]->size(dim) && tail.whole->shape == node.shape()) {
      const Size shift = items[0]->size(dim) <= tail.start ? items[0]->size(dim) : -tail.start;
      return {node.apply("roll", {tail.whole}, {{"shifts", shift}, {"axis", dim}})};
    }
  }
  return {items.size() == 1 ? items[0] : compose::concat(node, items, dim)};
}

Values hlo_reverse(const HloNode& node) {
  Value x = node.input(0);
  const Integers dims = node.dims("dims dimensions", x->rank());
  return {dims.empty() ? x : node.apply("flip", {x}, {{"axis", dims}})};
}

Values hlo_pad(const HloNode& node) {
  Value x = node.input(0);
  Value fill = node.input(1);
  const Integers low = node.by_dim("low edge_padding_low", x->rank(), 0);
  const Integers high = node.by_dim("high edge_padding_high", x->rank(), 0);
  const Integers interior = node.by_dim("interior interior_padding", x->rank(), 0);
  Integers paddings;
  Integers changed;
  for (int dim = 0; dim < x->rank(); ++dim) {
    paddings.append({low[dim], high[dim]});
    if (low[dim] != 0 || high[dim] != 0 || interior[dim] != 0) changed.push_back(dim);
  }
  if (fill->role != TensorRole::kConstant || interior != Integers(x->rank(), 0)) {
    return map_hlo_elements(node, changed);
  }
  // All that matters of a constant is whether it is 0, which lets a partial sum through.
  return {compose::pad(node, x, paddings, known_hlo_scalar(fill).value_or(1))};
}

/// These work on the last two dims; a solve takes each right-hand side by itself.
Values hlo_linear_algebra(const HloNode& node) {
  const int rank = node.input(0, node.lead + 2, limits::kTensorRank)->rank();
  if (node.op.kind() == "cholesky") return map_hlo_elements(node, {rank - 2, rank - 1});
  Integers to = compose::count_from(0, rank);
  to[node.op.attributes.text("left_side") == "true" ? rank - 2 : rank - 1] = -1;
  return {compose::carry(node,
                         {{node.input(1), to}, {node.input(0), compose::count_from(0, rank - 2)}},
                         node.shape())};
}

constexpr HloConversion kHloShapes[] = {
    {"reshape dynamic_reshape", hlo_reshape},
    {"transpose", hlo_transpose},
    {"broadcast broadcast_in_dim dynamic_broadcast_in_dim", hlo_broadcast},
    {"slice", hlo_slice},
    {"concatenate", hlo_concatenate},
    {"reverse", hlo_reverse},
    {"pad", hlo_pad},
    {"cholesky triangular_solve", hlo_linear_algebra},
};

}  // namespace

std::span<const HloConversion> hlo_shape_conversions() { return kHloShapes; }

std::optional<double> known_hlo_scalar(Value value) {
  if (value == nullptr || value->items || element_count(value->shape) != 1 || !value->is_known())
    return std::nullopt;
  return value->number();
}

}  // namespace shardlens
