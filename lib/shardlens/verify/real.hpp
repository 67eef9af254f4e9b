#pragma once

#include <compare>
#include <vector>

namespace shardlens {

/// A double that remembers how it was computed while a Tape is recording. Kernels are written
/// once, on these, and that gives every gradient.
struct Real {
  static constexpr int kConstant = -1;

  double value = 0;
  int step = kConstant;

  Real() = default;
  Real(double number) : value(number) {}  // NOLINT(google-explicit-constructor)

  friend bool operator==(Real a, Real b) { return a.value == b.value; }
  friend std::partial_ordering operator<=>(Real a, Real b) { return a.value <=> b.value; }
};

/// Reverse-mode differentiation of whatever this thread computes from its variables.
class Tape {
 public:
  Tape();
  ~Tape();
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  Real variable(double value);
  /// Adds `weight * result` to the sum that is differentiated.
  void seed(Real result, double weight);
  /// Call once, after seeding and before reading any gradient.
  void propagate();
  [[nodiscard]] double gradient(Real variable) const { return steps_[variable.step].adjoint; }

  /// `value`, as a function of `a` and `b` with these slopes.
  static Real derived(double value, Real a, double slope_a, Real b = {}, double slope_b = 0);

 private:
  struct Step {
    int a = Real::kConstant;
    int b = Real::kConstant;
    double slope_a = 0;
    double slope_b = 0;
    double adjoint = 0;
  };

  Real record(double value, const Step& step);

  std::vector<Step> steps_;
};

inline Real operator+(Real a, Real b) { return Tape::derived(a.value + b.value, a, 1, b, 1); }
inline Real operator-(Real a, Real b) { return Tape::derived(a.value - b.value, a, 1, b, -1); }
inline Real operator-(Real a) { return Tape::derived(-a.value, a, -1); }
inline Real operator*(Real a, Real b) {
  return Tape::derived(a.value * b.value, a, b.value, b, a.value);
}
inline Real operator/(Real a, Real b) {
  return Tape::derived(a.value / b.value, a, 1 / b.value, b, -a.value / (b.value * b.value));
}
inline Real& operator+=(Real& a, Real b) { return a = a + b; }

Real exp(Real x);
Real log(Real x);
Real sqrt(Real x);
Real sin(Real x);
Real cos(Real x);
Real tanh(Real x);
Real erf(Real x);
Real pow(Real base, Real exponent);
Real atan2(Real y, Real x);
inline Real abs(Real x) { return x < 0 ? -x : x; }
inline Real sigmoid(Real x) { return 1 / (1 + exp(-x)); }
Real gelu(Real x);

}  // namespace shardlens
