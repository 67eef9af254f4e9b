#pragma once

#include "shardlens/core/call.hpp"
#include "shardlens/verify/array.hpp"
#include "shardlens/verify/random.hpp"

namespace shardlens {

/// Numbers of both signs, away from 0 and, for floats, without ties. Whole for an integer dtype.
Array random_array(const Shape& shape, DType dtype, Random& random);

/// The random inputs of a call, for a kernel to redraw those that must be in some range.
/// Redrawing an absent input does nothing.
class Draw {
 public:
  Draw(const Call& call, Random& random);

  [[nodiscard]] const Call& call() const { return call_; }
  Random& random() { return random_; }
  Arrays& inputs() { return inputs_; }

  void between(int input, double low, double high);
  void positive(int input) { between(input, 0.25, 3); }
  /// 1 with this chance, else 0.
  void truths(int input, double chance = 0.5);
  /// Whole numbers from `first`, of which there are `count`. They repeat only once all are used.
  void indices(int input, Size count, Size first = 0);
  /// Each row along the last dim is an index into the leading dims of `shape`.
  void coordinates(int input, const Shape& shape);

 private:
  const Call& call_;
  Random& random_;
  Arrays inputs_;
};

}  // namespace shardlens
