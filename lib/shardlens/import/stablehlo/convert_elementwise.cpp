#include "shardlens/import/stablehlo/node.hpp"

namespace shardlens {
namespace {

/// StableHLO's name, and ours where it differs.
constexpr std::string_view kHloRenamed =
    "abs acos acosh add asin asinh atan atan2 atanh ceil conj cosh digamma divide erf floor lgamma "
    "log maximum minimum multiply remainder rsqrt sign sinh sqrt square subtract tan tanh "
    "cosine=cos "
    "erf_inv=erfinv exponential=exp exponential_minus_one=expm1 is_finite=isfinite is_inf=isinf "
    "log_plus_one=log1p logistic=sigmoid power=elementwise_pow round_nearest_even=round "
    "select=where "
    "sine=sin";

/// One of ours where it takes these types, as it then knows which partial values pass.
Values apply_hlo_elementwise(const HloNode& node, std::string_view op, Attributes attributes = {}) {
  Values operands = node.inputs;
  for (int i = 0; i < length(operands) && node.lead > 0; ++i) {
    // A scalar has only the leading dims.
    Shape shape = node.input(i)->shape;
    if (shape.size() < node.shape().size()) shape.resize(node.shape().size(), 1);
    operands[i] = compose::reshape(node, node.input(i), shape);
  }
  try {
    return {node.apply(op, operands, std::move(attributes))};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kLimitExceeded) throw;
    if (error.code() == ErrorCode::kInvalidShape) refuse_model(error.message());
    return map_hlo_elements(node);
  }
}

Values hlo_renamed(const HloNode& node) {
  static const auto kOurs = [] {
    std::map<std::string_view, std::string_view> ours;
    for (const std::string_view pair : split_outside_brackets(kHloRenamed, ' ')) {
      ours[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
    }
    return ours;
  }();
  return apply_hlo_elementwise(node, kOurs.at(node.op.kind()));
}

Values hlo_logic(const HloNode& node) {
  return apply_hlo_elementwise(
      node, cat(node.dtype() == DType::kBool ? "logical_" : "bitwise_", node.op.kind()));
}

Values hlo_negate(const HloNode& node) {
  return apply_hlo_elementwise(node, "scale", {{"scale", -1.0}});
}

Values hlo_convert(const HloNode& node) {
  if (node.input(0)->dtype == node.dtype()) return {node.input(0)};
  return apply_hlo_elementwise(node, "cast", {{"dtype", std::string(name_of(node.dtype()))}});
}

Values hlo_compare(const HloNode& node) {
  static const std::map<std::string_view, std::string_view> kByDirection{
      {"EQ", "equal"},      {"NE", "not_equal"},    {"LT", "less_than"},
      {"LE", "less_equal"}, {"GT", "greater_than"}, {"GE", "greater_equal"}};
  const auto found = kByDirection.find(hlo_direction_of(node.op));
  if (found == kByDirection.end()) refuse_model("It needs a direction, such as LT.");
  return apply_hlo_elementwise(node, found->second);
}

Values hlo_other_elementwise(const HloNode& node) { return map_hlo_elements(node); }

/// Between types of different widths, the narrower has one more dim.
Values hlo_bitcast(const HloNode& node) {
  return map_hlo_elements(node, {std::min(node.input(0)->rank(), node.shape().size())});
}

Values hlo_constant(const HloNode& node) {
  const std::optional<Lexer> value = node.op.attributes.find("value");
  const std::optional<double> number = value ? read_hlo_splat(*value, node.dtype()) : std::nullopt;
  const bool is_followed = number && node.shape().size() == node.lead;
  return {node.builder.constant(node.shape(), node.dtype(),
                                is_followed ? Elements{*number} : Elements())};
}

/// Each device makes or draws the part that it needs.
Values hlo_generate(const HloNode& node) {
  Values outputs;
  for (const HloType& result : node.results)
    outputs.push_back(node.builder.constant(result.shape, result.dtype));
  return outputs;
}

Values hlo_dimension_size(const HloNode& node) {
  Value x = node.input(0);
  const Size size = x->shape[node.dim("dim dimension", x->rank())];
  return {node.builder.constant(node.shape(), node.dtype(), {static_cast<double>(size)})};
}

constexpr HloConversion kHloElementwise[] = {
    {kHloRenamed, hlo_renamed},
    {"and or xor not", hlo_logic},
    {"negate", hlo_negate},
    {"convert", hlo_convert},
    {"compare", hlo_compare},
    {"bessel_i1e cbrt clamp complex count_leading_zeros erfc imag is_neg_inf is_pos_inf map mulhi "
     "next_after polygamma popcnt real reduce_precision round_nearest_afz shift_left "
     "shift_right_arithmetic shift_right_logical uniform_dequantize uniform_quantize zeta",
     hlo_other_elementwise},
    {"bitcast_convert", hlo_bitcast},
    {"constant sdy.constant", hlo_constant},
    {"after_all constant_like create_token dynamic_iota iota replica_id rng rng_bit_generator",
     hlo_generate},
    {"get_dimension_size", hlo_dimension_size},
};

}  // namespace

std::span<const HloConversion> hlo_elementwise_conversions() { return kHloElementwise; }

std::string hlo_direction_of(const HloOp& compare) {
  return compare.words.empty() ? compare.attributes.text("comparison_direction")
                               : std::string(compare.words[0]);
}

}  // namespace shardlens
