#pragma once

#include <cstdint>

#include "shardlens/core/shape.hpp"

namespace shardlens {

/// SplitMix64. The standard distributions differ between libraries, and a seed must give the same
/// counterexample everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }
  /// From 0 up to, but not including, a positive `count`.
  Size below(Size count) { return static_cast<Size>(bits() % static_cast<std::uint64_t>(count)); }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(bits() >> 11U) * 0x1p-53;
  }
  bool chance(double probability) { return between(0, 1) < probability; }
  double sign() { return chance(0.5) ? 1 : -1; }

 private:
  std::uint64_t state_;
};

}  // namespace shardlens
