#include "shardlens/verify/real.hpp"

#include <cmath>
#include <numbers>

namespace shardlens {
namespace {

thread_local Tape* recording_tape = nullptr;

}  // namespace

Tape::Tape() { recording_tape = this; }

Tape::~Tape() { recording_tape = nullptr; }

Real Tape::record(double value, const Step& step) {
  Real result(value);
  result.step = static_cast<int>(steps_.size());
  steps_.push_back(step);
  return result;
}

Real Tape::variable(double value) { return record(value, {}); }

Real Tape::derived(double value, Real a, double slope_a, Real b, double slope_b) {
  if (a.step == Real::kConstant && b.step == Real::kConstant) return value;
  return recording_tape->record(value, {a.step, b.step, slope_a, slope_b});
}

void Tape::seed(Real result, double weight) {
  if (result.step != Real::kConstant) steps_[result.step].adjoint += weight;
}

void Tape::propagate() {
  for (int at = static_cast<int>(steps_.size()) - 1; at >= 0; --at) {
    const Step& step = steps_[at];
    // A value that nothing used may have an infinite slope.
    if (step.adjoint == 0) continue;
    if (step.a != Real::kConstant) steps_[step.a].adjoint += step.adjoint * step.slope_a;
    if (step.b != Real::kConstant) steps_[step.b].adjoint += step.adjoint * step.slope_b;
  }
}

Real exp(Real x) {
  const double value = std::exp(x.value);
  return Tape::derived(value, x, value);
}

Real log(Real x) { return Tape::derived(std::log(x.value), x, 1 / x.value); }

Real sqrt(Real x) { return pow(x, 0.5); }

Real sin(Real x) { return Tape::derived(std::sin(x.value), x, std::cos(x.value)); }

Real cos(Real x) { return Tape::derived(std::cos(x.value), x, -std::sin(x.value)); }

Real tanh(Real x) {
  const double value = std::tanh(x.value);
  return Tape::derived(value, x, 1 - value * value);
}

Real erf(Real x) {
  const double slope = 2 * std::numbers::inv_sqrtpi * std::exp(-x.value * x.value);
  return Tape::derived(std::erf(x.value), x, slope);
}

Real pow(Real base, Real exponent) {
  const double value = std::pow(base.value, exponent.value);
  return Tape::derived(value, base, exponent.value * std::pow(base.value, exponent.value - 1),
                       exponent, value * std::log(base.value));
}

Real atan2(Real y, Real x) {
  const double norm = x.value * x.value + y.value * y.value;
  return Tape::derived(std::atan2(y.value, x.value), y, x.value / norm, x, -y.value / norm);
}

Real gelu(Real x) { return 0.5 * x * (1 + erf(x / std::numbers::sqrt2)); }

}  // namespace shardlens
