#pragma once

#include "shardlens/core/shape.hpp"

namespace shardlens {

/// While one lives, the arrays made and the loops run on this thread may come to `steps` elements
/// in all. Going further throws an Error with kLimitExceeded, before the memory or time is spent.
class WorkLimit {
 public:
  explicit WorkLimit(Size steps);
  ~WorkLimit();
  WorkLimit(const WorkLimit&) = delete;
  WorkLimit& operator=(const WorkLimit&) = delete;

  [[nodiscard]] Size spent() const { return spent_; }

  /// Charges one step per element of `shape` to the innermost limit, and returns their number.
  static Size charge(const Shape& shape);

 private:
  Size steps_;
  Size spent_ = 0;
  WorkLimit* outer_;
};

}  // namespace shardlens
