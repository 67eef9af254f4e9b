#include <algorithm>

#include "shardlens/verify/kernels/tools.hpp"

namespace shardlens::kernels {
namespace {

int lane_axis(const Call& call) { return call.axis("axis", call.rank(0)); }

Size lane_length(const Reals& x, int axis) { return x.rank() == 0 ? 1 : x.shape[axis]; }

Outputs softmax(const Local& in) {
  const int axis = lane_axis(in.call());
  const bool logarithm = in.call().op() == "log_softmax";
  return along(in[0], axis, lane_length(in[0], axis), [&](Lane lane) {
    const Real total = log_sum_exp(lane);
    for (Real& value : lane) value = logarithm ? value - total : exp(value - total);
    return lane;
  });
}

Outputs cumsum(const Local& in) {
  const bool flat = in.call().flag("flatten");
  const bool reverse = in.call().flag("reverse");
  const bool exclusive = in.call().flag("exclusive");
  const Reals x = flat ? flattened(in[0]) : in[0];
  const int axis = flat ? 0 : lane_axis(in.call());
  return along(x, axis, lane_length(x, axis), [&](Lane lane) {
    if (reverse) std::reverse(lane.begin(), lane.end());
    Real total = 0;
    for (Real& value : lane) {
      const Real before = total;
      total += value;
      value = exclusive ? before : total;
    }
    if (reverse) std::reverse(lane.begin(), lane.end());
    return lane;
  });
}

/// The first `size` elements that `pick` chooses from each lane, and their positions.
Outputs picked(const Local& in, std::optional<Size> size,
               const std::function<std::vector<Size>(const Lane&)>& pick) {
  const int axis = lane_axis(in.call());
  const Size available = lane_length(in[0], axis);
  const Size count = size.value_or(available);
  require(count <= available, "it needs ", count, " elements of a dim that has ", available);
  Outputs outputs;
  for (const bool positions : {false, true}) {
    outputs.emplace_back(along(in[0], axis, count, [&](const Lane& lane) {
      Lane result;
      for (const Size at : pick(lane)) result.push_back(positions ? real_of(at) : lane[at]);
      return result;
    }));
  }
  return outputs;
}

Outputs running_extreme(const Local& in) {
  const bool largest = in.call().op() == "cummax";
  return picked(in, std::nullopt, [&](const Lane& lane) {
    std::vector<Size> positions;
    Size best = 0;
    for (Size at = 0; at < length(lane); ++at) {
      if (largest ? lane[at] >= lane[best] : lane[at] <= lane[best]) best = at;
      positions.push_back(best);
    }
    return positions;
  });
}

Outputs topk(const Local& in) {
  return picked(in, in.call().integer("k"), [&](const Lane& lane) {
    return sorted_positions(lane, in.call().flag("largest"));
  });
}

void shrink_topk(Sketch& twin) {
  twin.shrink_all();
  if (twin.call().rank(0) == 0) return;
  const Size k = twin.small(twin.call().integer("k"));
  twin.set("k", k);
  twin.keep_order(k, twin.shape(0)[lane_axis(twin.call())]);
}

Outputs argsort(const Local& in) {
  return picked(in, std::nullopt, [&](const Lane& lane) {
    return sorted_positions(lane, in.call().flag("descending"));
  });
}

Reals rolled(const Reals& x, int axis, Size shift) {
  return along(x, axis, lane_length(x, axis), [&](Lane lane) {
    const Size size = length(lane);
    if (size > 0) std::rotate(lane.begin(), lane.end() - (shift % size + size) % size, lane.end());
    return lane;
  });
}

Outputs roll(const Local& in) {
  const Integers& shifts = in.call().integers("shifts");
  const Integers& axes = in.call().integers("axis");
  if (shifts.empty()) return in[0];
  if (axes.empty()) return reshaped(rolled(flattened(in[0]), 0, shifts[0]), in[0].shape);
  Reals x = in[0];
  for (int i = 0; i < std::min(axes.size(), shifts.size()); ++i) {
    x = rolled(x, static_cast<int>(axes[i] < 0 ? axes[i] + x.rank() : axes[i]), shifts[i]);
  }
  return x;
}

/// A shift by a whole number of turns moves nothing, so it must stay one, or stay none.
void shrink_roll(Sketch& twin) {
  twin.shrink_all();
  const Integers& axes = twin.call().integers("axis");
  const Shape& shape = twin.shape(0);
  Integers shifts = twin.call().integers("shifts");
  for (int i = 0; i < shifts.size() && !shape.empty(); ++i) {
    shifts[i] = twin.small_signed(shifts[i]);
    const Size turn = i < axes.size()
                          ? shape[static_cast<int>(axes[i] + shape.size()) % shape.size()]
                          : element_count(shape);
    twin.keep_if(turn == 0 || shifts[i] % turn == 0);
  }
  twin.set("shifts", shifts);
}

Outputs flip(const Local& in) {
  Reals x = in[0];
  for (const int axis : in.call().axes("axis", x.rank())) {
    x = along(x, axis, lane_length(x, axis),
              [](const Lane& lane) { return Lane(lane.rbegin(), lane.rend()); });
  }
  return x;
}

}  // namespace

Kernels axis_kernels() {
  return {
      {"softmax log_softmax", softmax},
      {"cumsum", cumsum},
      {"cummax cummin", running_extreme},
      {"topk", topk, nullptr, shrink_topk},
      {"argsort", argsort},
      {"roll", roll, nullptr, shrink_roll},
      {"flip", flip},
  };
}

}  // namespace shardlens::kernels
