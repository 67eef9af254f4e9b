#pragma once

#include "shardlens/core/call.hpp"
#include "shardlens/verify/real.hpp"
#include "shardlens/verify/shards.hpp"

namespace shardlens {

using Reals = Dense<Real>;

Reals to_reals(const Array& array);
Array to_array(const Reals& reals);

/// A forward call spread over a mesh. The unsplit run is one on a single device.
struct Spread {
  const Call& call;
  const Mesh& mesh;
  /// A tensor that is left off the end, or has an empty dims_mapping, is whole.
  const Layouts& layouts;
  /// Null where an input is absent.
  std::vector<const Shards*> inputs;
};

/// All that a kernel knows: one device's shards, the whole call, and where its shards lie.
class Local {
 public:
  Local(const Spread& spread, Size device);

  [[nodiscard]] const Call& call() const { return spread_.call; }
  [[nodiscard]] bool has(int input) const { return inputs_[input].has_value(); }
  [[nodiscard]] int count() const { return length(inputs_); }
  const Reals& operator[](int input) const { return *inputs_[input]; }

  [[nodiscard]] Region region(int input) const;
  /// This device's part of an output whose whole shape is `shape`.
  [[nodiscard]] Region output_region(int output, const Shape& shape) const;

  /// An input joined along `axis` with the shards of the devices that split input 0 there.
  /// Only cross entropy, which communicates inside, may use it.
  [[nodiscard]] Reals gathered(int input, int axis) const;

  /// Stands in for a random number from 0 to 1 drawn for one element of input 0. It depends on the
  /// element's place in the whole tensor, as a counter-based generator's does.
  [[nodiscard]] double noise(const Index& at, Size stream = 0) const;

  /// Makes an input's elements variables of the tape.
  void track(int input, Tape& tape);

 private:
  [[nodiscard]] Region region_in(const DistAttr* dist, const Shape& shape) const;

  const Spread& spread_;
  Size device_;
  std::vector<std::optional<Reals>> inputs_;
};

}  // namespace shardlens
