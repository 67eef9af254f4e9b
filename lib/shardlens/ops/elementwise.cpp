#include "shardlens/ops/spec.hpp"

namespace shardlens {
namespace {

void unary(RuleBuilder& rule, const Call& /*call*/) { rule.output(rule.input(0)); }

void unary_test(RuleBuilder& rule, const Call& /*call*/) {
  rule.output(rule.input(0), DType::kBool);
}

void linear_unary(RuleBuilder& rule, const Call& call) {
  unary(rule, call);
  rule.linear(0, 1);
}

void copy(RuleBuilder& rule, const Call& call) {
  unary(rule, call);
  rule.keeps_values();
}

Dims binary_dims(RuleBuilder& rule, const Call& call) {
  // The legacy operators could align the shorter shape anywhere.
  const Size axis = call.integer("axis");
  if (axis != -1 && axis != std::abs(call.rank(0) - call.rank(1))) {
    call.refuse_attribute("axis",
                          "shapes are aligned only from the right. Add trailing dims of "
                          "size 1 to the shorter one, and leave axis out.");
  }
  return rule.broadcast(0, 2);
}

void binary(RuleBuilder& rule, const Call& call) { rule.output(binary_dims(rule, call)); }

void comparison(RuleBuilder& rule, const Call& call) {
  rule.output(binary_dims(rule, call), DType::kBool);
}

void add_or_subtract(RuleBuilder& rule, const Call& call) {
  binary(rule, call);
  rule.linear(0, 2);
}

void multiply(RuleBuilder& rule, const Call& call) {
  binary(rule, call);
  rule.linear(0, 1);
  rule.linear(1, 2);
}

void divide(RuleBuilder& rule, const Call& call) {
  binary(rule, call);
  if (is_floating(call.input(0).dtype)) rule.linear(0, 1);
}

// What a unary operator's gradient is given besides out_grad.
constexpr std::string_view kFromX = "x, out_grad -> x_grad";
constexpr std::string_view kFromOut = "out, out_grad -> x_grad";
constexpr std::string_view kFromBoth = "x, out, out_grad -> x_grad";
constexpr std::string_view kFromNothing = "out_grad -> x_grad";
constexpr std::string_view kBinaryGradient = "x, y, out_grad -> x_grad, y_grad";
constexpr std::string_view kNoGradient;

constexpr OperatorSpec unary_spec(std::string_view names, std::string_view gradient,
                                  std::string_view attributes = {},
                                  decltype(OperatorSpec::describe) describe = unary) {
  return {names, "x -> out", attributes, describe, "[a,b]", gradient, "out_grad"};
}

constexpr OperatorSpec binary_spec(std::string_view names, std::string_view gradient,
                                   decltype(OperatorSpec::describe) describe = binary) {
  return {names,    "x, y -> out", "axis=-1", describe, "[a,b] [b] | [a,1,c] [b,1]",
          gradient, "out_grad"};
}

constexpr OperatorSpec kElementwise[] = {
    unary_spec("abs acos acosh asin asinh atan atanh cos cosh digamma erf lgamma log log10 log1p "
               "log2 logsigmoid sin sinh softsign square tan tanh_shrink",
               kFromX),
    unary_spec("erfinv exp expm1 reciprocal relu rsqrt sigmoid sqrt tanh", kFromOut),
    unary_spec("ceil floor poisson sign", kFromNothing),
    unary_spec("bernoulli bitwise_not", kNoGradient),
    unary_spec("logical_not isfinite isinf isnan", kNoGradient, "", unary_test),
    unary_spec("assign", kFromNothing, "", copy),
    unary_spec("share_data=share_data_", kNoGradient, "", copy),
    unary_spec("conj", kFromNothing, "", linear_unary),
    unary_spec("celu", kFromX, "alpha=1.0"),
    unary_spec("clip", kFromX, "min:float?, max:float?"),
    unary_spec("elu", kFromBoth, "alpha=1.0"),
    unary_spec("fill=fill_any", kFromNothing, "value=0.0"),
    unary_spec("gelu", kFromX, "approximate=false"),
    unary_spec("hardshrink=hard_shrink", kFromX, "threshold=0.5"),
    unary_spec("hardsigmoid=hard_sigmoid", kFromOut, "slope=0.2, offset=0.5"),
    unary_spec("hardswish=hard_swish", kFromX, "threshold=6.0, scale=6.0, offset=3.0"),
    unary_spec("hardtanh=brelu", kFromX, "t_min=0.0, t_max=24.0"),
    unary_spec("leaky_relu", kFromX, "negative_slope|alpha=0.02"),
    unary_spec("logit", kFromX, "eps=1e-6"),
    unary_spec("mish", kFromX, "lambda|threshold=20.0"),
    unary_spec("pow", kFromX, "y|factor=1.0"),
    unary_spec("relu6", kFromOut, "threshold=6.0"),
    unary_spec("round", kFromNothing, "decimals=0"),
    unary_spec("selu", kFromOut, "scale=1.0507009873554805, alpha=1.6732632423543772"),
    unary_spec("silu", kFromBoth),
    unary_spec("softplus", kFromX, "beta=1.0, threshold=20.0"),
    unary_spec("softshrink", kFromX, "threshold|lambda=0.5"),
    unary_spec("stanh", kFromX, "scale_a=0.67, scale_b=1.7159"),
    unary_spec("swish", kFromX, "beta=1.0"),
    unary_spec("thresholded_relu", kFromX, "threshold=1.0, value=0.0"),
    {"trunc", "input -> out", "", unary, "[a,b]", "out_grad -> input_grad"},

    binary_spec("add=elementwise_add subtract=elementwise_sub",
                "x:shape, y:shape, out_grad -> x_grad, y_grad", add_or_subtract),
    binary_spec("multiply=elementwise_mul", kBinaryGradient, multiply),
    binary_spec("divide=elementwise_div", "x, y, out, out_grad -> x_grad, y_grad", divide),
    binary_spec("atan2 elementwise_pow fmax=elementwise_fmax fmin=elementwise_fmin "
                "heaviside=elementwise_heaviside maximum=elementwise_max minimum=elementwise_min "
                "remainder=elementwise_mod",
                kBinaryGradient),
    binary_spec("bitwise_and bitwise_or bitwise_xor floor_divide=elementwise_floordiv",
                kNoGradient),
    binary_spec("equal greater_equal greater_than less_equal less_than logical_and logical_or "
                "logical_xor not_equal",
                kNoGradient, comparison),
};

}  // namespace

std::span<const OperatorSpec> elementwise_operators() { return kElementwise; }

}  // namespace shardlens
