#include "shardlens/verify/work.hpp"

#include "shardlens/core/error.hpp"

namespace shardlens {
namespace {

thread_local WorkLimit* innermost_work_limit = nullptr;

}  // namespace

WorkLimit::WorkLimit(Size steps) : steps_(steps), outer_(innermost_work_limit) {
  innermost_work_limit = this;
}

WorkLimit::~WorkLimit() { innermost_work_limit = outer_; }

Size WorkLimit::charge(const Shape& shape) {
  Size count = 1;
  for (const Size size : shape) {
    if (size < 0) refuse(ErrorCode::kInvalidShape, {}, "no array can have the shape ", shape);
    count = checked_mul(count, size);
  }
  if (WorkLimit* limit = innermost_work_limit) {
    // An empty array costs a step too, or a mesh full of them would be free.
    if (count >= limit->steps_ - limit->spent_) {
      refuse(ErrorCode::kLimitExceeded, {}, "The simulation needs more than ", limit->steps_,
             " steps.");
    }
    limit->spent_ += count + 1;
  }
  return count;
}

}  // namespace shardlens
