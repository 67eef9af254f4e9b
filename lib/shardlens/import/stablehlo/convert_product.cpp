#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {
namespace {

/// Both lists of `contracting_dims = [1] x [0]`, or the generic form's two attributes.
std::array<Integers, 2> hlo_dot_dims(const HloNode& node, std::string_view kind) {
  std::array<Integers, 2> dims;
  std::optional<Lexer> text = node.op.attributes.find(cat(kind, "_dims"));
  for (const int side : {0, 1}) {
    Integers given =
        node.op.attributes.integers(cat(side == 0 ? "lhs_" : "rhs_", kind, "_dimensions"));
    if (text) {
      text->take('x');
      text->expect('[');
      text->items_until(']', [&] { given.push_back(text->integer()); });
    }
    dims[side] = node.shifted(given, node.input(side)->rank());
  }
  if (dims[0].size() != dims[1].size())
    refuse_model("Its operands differ in their ", kind, " dims.");
  return dims;
}

Values hlo_dot(const HloNode& node) {
  std::array<Integers, 2> contracted = hlo_dot_dims(node, "contracting");
  if (node.op.kind() == "dot") {
    contracted = {Integers{node.input(0)->dim(-1)}, Integers{node.input(1)->dim(node.lead)}};
  }
  std::array<Integers, 2> batch = hlo_dot_dims(node, "batching");
  std::array<std::string, 2> terms;
  std::string result;
  char next = 'a';
  for (const int side : {0, 1}) {
    terms[side].resize(static_cast<std::size_t>(node.input(side)->rank()));
    for (int dim = node.lead - 1; dim >= 0; --dim) batch[side].insert_at(0, dim);
  }
  const auto name_pairs = [&](const std::array<Integers, 2>& dims) {
    for (int i = 0; i < dims[0].size(); ++i) terms[0][dims[0][i]] = terms[1][dims[1][i]] = next++;
  };
  if (node.shape().size() + contracted[0].size() > 'z' - 'a') lack_rule("It has too many dims.");
  name_pairs(batch);
  for (const Size dim : batch[0]) result += terms[0][dim];
  name_pairs(contracted);
  for (std::string& term : terms) {
    for (char& letter : term) {
      if (letter == '\0' && next <= 'z') result += letter = next++;
    }
  }
  return {node.apply("einsum", {node.input(0), node.input(1)},
                     {{"equation", cat(terms[0], ',', terms[1], "->", result)}})};
}

/// From `[b, 0, 1, f]`, the order that puts the dims `first` and `second` before the spatial ones.
Integers read_hlo_conv_order(const HloNode& node, Lexer& text, char first, char second, int rank) {
  Integers places;
  text.expect('[');
  text.items_until(']', [&] {
    places.push_back(text.take(first) ? 0 : text.take(second) ? 1 : checked_add(text.integer(), 2));
  });
  if (places.size() != rank - node.lead) refuse_model("Its dim_numbers do not fit its ranks.");
  Integers all = compose::count_from(0, node.lead);
  all.append(node.shifted(places, rank));
  return inverse_order(all);
}

struct HloConvolution {
  Integers strides;
  Integers paddings;
  Integers input_dilations;
  Integers dilations;
  Size groups = 1;
};

/// A dilated input is a transposed convolution's stride. Null where ours has no such form.
Value hlo_transposed_convolution(const HloNode& node, Value x, Value filter,
                                 const HloConvolution& conv) {
  const int spatial_rank = conv.strides.size();
  if (spatial_rank < 2 || conv.strides != Integers(spatial_rank, 1) || conv.groups != 1)
    return nullptr;
  Integers paddings;
  Integers extra;
  for (int i = 0; i < spatial_rank; ++i) {
    const Size reach = checked_mul(filter->shape[2 + i] - 1, conv.dilations[i]);
    const Size before = checked_add(reach, checked_mul(conv.paddings[2 * i], -1));
    const Size after = checked_add(reach, checked_mul(conv.paddings[2 * i + 1], -1));
    if (before < 0 || after <= -conv.input_dilations[i]) return nullptr;
    paddings.append({before, std::max<Size>(after, 0)});
    extra.push_back(std::max<Size>(-after, 0));
  }
  Integers swapped = compose::count_from(0, x->rank());
  std::swap(swapped[0], swapped[1]);
  return node.apply(cat("conv", spatial_rank, "d_transpose"),
                    {x, compose::transpose(node, filter, swapped)},
                    {{"strides", conv.input_dilations},
                     {"paddings", paddings},
                     {"dilations", conv.dilations},
                     {"output_padding", extra}});
}

/// `x` is `[batch, features, ...]` and `filter` is `[outputs, inputs, ...]`.
Value hlo_convolve(const HloNode& node, Value x, Value filter, HloConvolution conv) {
  const int spatial_rank = conv.strides.size();
  if (conv.input_dilations != Integers(spatial_rank, 1)) {
    if (Value out = hlo_transposed_convolution(node, x, filter, conv)) return out;
    Shape spread = x->shape;
    for (int i = 0; i < spatial_rank; ++i) {
      spread[2 + i] = checked_add(checked_mul(spread[2 + i] - 1, conv.input_dilations[i]), 1);
    }
    x = compose::rework(node, x, spread, {});
  }
  Integers crops(4, 0);
  for (Size& padding : conv.paddings) {
    crops.push_back(std::min<Size>(padding, 0));
    padding = std::max<Size>(padding, 0);
  }
  return node.apply(cat("conv", spatial_rank, 'd'), {compose::pad(node, x, crops, 0), filter},
                    {{"strides", conv.strides},
                     {"paddings", conv.paddings},
                     {"dilations", conv.dilations},
                     {"groups", conv.groups}});
}

/// JAX finds a filter's gradient by convolving the input with the output's gradient, batch and
/// features swapped. As a gradient, it splits along space too. Null where ours has no such form.
Value hlo_filter_gradient(const HloNode& node, Value x, Value gradient, const Shape& shape,
                          const HloConvolution& conv) {
  const int spatial_rank = conv.strides.size();
  const Integers ones(spatial_rank, 1);
  if (conv.groups != 1 || conv.input_dilations != ones || conv.strides != ones ||
      std::any_of(conv.paddings.begin(), conv.paddings.end(), [](Size pad) { return pad < 0; })) {
    return nullptr;
  }
  Integers swapped = compose::count_from(0, x->rank());
  std::swap(swapped[0], swapped[1]);
  Shape filter = shape;
  std::swap(filter[0], filter[1]);
  const Values gradients = node.builder.apply_all(
      cat("conv", spatial_rank, "d_grad"),
      {compose::transpose(node, x, swapped), node.builder.constant(filter, x->dtype),
       compose::transpose(node, gradient, swapped)},
      {{"strides", conv.dilations}, {"paddings", conv.paddings}});
  return compose::transpose(node, gradients.at(1), swapped);
}

/// `[groups..., n, rest...]` as `[n, groups * rest[0], ...]`, where `count` dims are groups.
Value hlo_groups_into_features(const HloNode& node, Value x, int count) {
  if (count == 0) return x;
  Integers order{count};
  order.append(other_dims(x->rank(), {count}));
  return node.apply("flatten", {compose::transpose(node, x, order)},
                    {{"start_axis", 1}, {"stop_axis", count + 1}});
}

Values hlo_convolution(const HloNode& node) {
  const int rank = node.shape().size();
  const int lead = node.lead;
  const int spatial_rank = rank - lead - 2;
  std::optional<Lexer> text = node.op.attributes.find("dim_numbers dimension_numbers");
  if (!text || spatial_rank < 0) refuse_model("It needs dim_numbers, with a batch and features.");
  if (text->take('#')) text->skip_past("<");
  const Integers input_order = read_hlo_conv_order(node, *text, 'b', 'f', rank);
  Value x = permute_hlo_dims(node, node.input(0, rank, rank), input_order);
  text->expect('x');
  Value filter = permute_hlo_dims(node, node.input(1, rank, rank),
                                  read_hlo_conv_order(node, *text, 'o', 'i', rank));
  text->expect("->");
  const Integers order = read_hlo_conv_order(node, *text, 'b', 'f', rank);
  Shape shape;
  for (const Size dim : order) shape.push_back(node.shape()[static_cast<int>(dim)]);
  if (spatial_rank < 1 || spatial_rank > 3) {
    Value out = compose::carry(
        node, {{x, compose::count_from(0, lead + 1)}, {filter, compose::count_from(0, lead)}},
        shape);
    return {permute_hlo_dims(node, out, inverse_order(order))};
  }

  const auto listed = [&](std::string_view names, Size usual, int each = 1) {
    return node.by_dim(names, lead + spatial_rank, usual, each)
        .slice(each * lead, each * (lead + spatial_rank));
  };
  HloConvolution conv{listed("stride window_strides", 1), listed("pad padding", 0, 2),
                      listed("lhs_dilate lhs_dilation", 1), listed("rhs_dilate rhs_dilation", 1),
                      node.op.attributes.integer("feature_group_count", 1)};
  // Groups of the batch, and each device's own copy, are groups of features in another place.
  const Size batch_groups = node.op.attributes.integer("batch_group_count", 1);
  const bool sums_over_batch =
      lead == 0 && batch_groups == 1 && input_order[1] == 0 && filter->shape[2] >= shape[2];
  if (Value out = sums_over_batch ? hlo_filter_gradient(node, x, filter, shape, conv) : nullptr) {
    return {permute_hlo_dims(node, out, inverse_order(order))};
  }
  if (batch_groups > 1) {
    Shape grouped = x->shape;
    grouped[lead] /= batch_groups;
    grouped.insert_at(lead, batch_groups);
    x = compose::reshape(node, x, grouped);
  }
  const int group_dims = x->rank() - spatial_rank - 2;
  conv.groups = checked_mul(conv.groups, element_count(x->shape.slice(0, group_dims)));
  if (lead > 0) filter = node.apply("flatten", {filter}, {{"start_axis", 0}, {"stop_axis", lead}});
  Value out = hlo_convolve(node, hlo_groups_into_features(node, x, group_dims), filter, conv);
  if (lead > 0) {
    Shape apart = shape;
    apart.erase_at(lead);
    apart.insert_at(0, shape[lead]);
    Integers back = compose::count_from(1, rank);
    back.insert_at(lead, 0);
    out = compose::transpose(node, compose::reshape(node, out, apart), back);
  }
  return {permute_hlo_dims(node, out, inverse_order(order))};
}

constexpr HloConversion kHloProducts[] = {
    {"dot dot_general", hlo_dot},
    {"convolution", hlo_convolution},
};

}  // namespace

std::span<const HloConversion> hlo_product_conversions() { return kHloProducts; }

}  // namespace shardlens
