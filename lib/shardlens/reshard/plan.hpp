#pragma once

#include <vector>

#include "shardlens/core/shard.hpp"
#include "shardlens/core/step.hpp"

namespace shardlens {

namespace limits {
/// Candidate steps that the search for one plan may look at.
inline constexpr int kReshardSearch = 2'000'000;
}  // namespace limits

struct ReshardOptions {
  /// Whether a plan may share out its work over mesh dims that neither layout uses. That can send
  /// fewer bytes, but over links that would otherwise be left alone.
  bool borrow_idle_dims = true;
  /// Whether to try any route but the direct one, which may send more but takes far less finding.
  bool try_detours = true;
  /// With 0 there is no search: the plan is the best of a few routes, found in microseconds.
  int search_limit = limits::kReshardSearch;
  /// Bytes a second that one device can send along each mesh dim. If given, the cheapest plan is
  /// the quickest, a step taking its bytes over the bandwidth of its slowest mesh dim.
  std::vector<double> bandwidth;
};

/// The cheapest plan between two legal layouts of a tensor.
/// Refuses a run-time size if the layouts differ, and bytes past 64 bits.
ReshardPlan plan_reshard(const Mesh& mesh, const Shape& shape, DType dtype, const DistAttr& from,
                         const DistAttr& to, const ReshardOptions& options = {});

/// No plan between the two layouts sends less. Far quicker than planning.
Size least_reshard_bytes(const Mesh& mesh, const Shape& shape, DType dtype, const DistAttr& from,
                         const DistAttr& to);

}  // namespace shardlens
