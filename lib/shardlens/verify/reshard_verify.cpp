#include "shardlens/verify/reshard_verify.hpp"

#include <numeric>

#include "shardlens/reshard/plan.hpp"
#include "shardlens/verify/reshard_run.hpp"

namespace shardlens {
namespace {

std::optional<std::string> miscounted_bytes(const ReshardRequest& request,
                                            const ReshardPlan& plan) {
  const DistAttr* before = &request.from;
  Size total = 0;
  for (const ReshardStep& step : plan.steps) {
    const Size local =
        local_bytes(request.shape, request.dtype, before->dims_mapping, request.mesh);
    const Size bytes = step_bytes(step.kind, local, request.mesh.shard_count(step.mesh_dims));
    if (bytes != step.bytes) {
      return cat("The ", name_of(step.kind), " sends ", bytes, " bytes, not ", step.bytes, '.');
    }
    total = add_bytes(total, bytes);
    before = &step.after;
  }
  if (total == plan.bytes) return std::nullopt;
  return cat("The steps send ", total, " bytes, not ", plan.bytes, '.');
}

/// The least size that every split of a tensor dim along the way divides.
Size split_period(const Mesh& mesh, const DistAttr& from, const ReshardPlan& plan, int dim) {
  Size period = mesh.shard_count(from.dims_mapping[dim]);
  for (const ReshardStep& step : plan.steps) {
    period = std::lcm(period, mesh.shard_count(step.after.dims_mapping[dim]));
  }
  return period;
}

ReshardRequest with_smaller_tensor(ReshardRequest twin, const ReshardPlan& plan) {
  const Size widest = *std::max_element(twin.mesh.shape().begin(), twin.mesh.shape().end());
  for (int dim = 0; dim < twin.shape.size(); ++dim) {
    Size& size = twin.shape[dim];
    const Size period = split_period(twin.mesh, twin.from, plan, dim);
    // An uneven dim stays long enough for its shortfall to fall on one shard, as it does now.
    const Size periods = size % period == 0 ? 1 : widest;
    size = size == kDynamic ? period : std::min(size, period * periods + size % period);
  }
  return twin;
}

/// Fewer devices on each mesh dim, unless the plan may rely on their numbers.
std::optional<ReshardRequest> with_smaller_mesh(ReshardRequest twin, const ReshardPlan& plan) {
  const auto permutes = [](const auto& step) { return step.kind == StepKind::kCollectivePermute; };
  Shape sizes = twin.mesh.shape();
  for (Size& size : sizes) size = std::min<Size>(size, 2);
  const Mesh real = std::exchange(twin.mesh, Mesh(sizes, twin.mesh.dim_names()));
  for (int dim = 0; dim < twin.shape.size(); ++dim) {
    const Size period = split_period(real, twin.from, plan, dim);
    const Size remainder = twin.shape[dim] % period == 0 ? 0 : 1;
    twin.shape[dim] = split_period(twin.mesh, twin.from, plan, dim) + remainder;
  }
  if (std::any_of(plan.steps.begin(), plan.steps.end(), permutes)) return std::nullopt;
  return twin;
}

/// How many of the reductions owed at either end are `any` or `all`, and how many are not.
std::pair<int, int> count_logical_reductions(const ReshardRequest& request) {
  std::pair<int, int> counts;
  for (const PartialStatus& partial : {request.from.partial, request.to.partial}) {
    for (const MeshDim dim : partial.dims()) {
      const bool logical = partial[dim] == Reduction::kAny || partial[dim] == Reduction::kAll;
      ++(logical ? counts.first : counts.second);
    }
  }
  return counts;
}

std::optional<std::string> reshard_trial(const ReshardRequest& request, const ReshardPlan& plan,
                                         std::uint64_t seed) {
  const Mesh& mesh = request.mesh;
  constexpr Size kWorkPerShard = 16;
  WorkLimit::charge({mesh.device_count(), plan.steps.size() + 1, kWorkPerShard});
  const bool logical = count_logical_reductions(request).first > 0;
  Random random(seed);
  Array whole(request.shape);
  for (double& value : whole.values) {
    value = logical ? static_cast<double>(random.below(2)) : random.between(1, 9) * random.sign();
  }
  Shards shards = cut(whole, request.from, mesh, random);
  if (auto failure = run_reshard(mesh, request.shape, request.from, plan, shards)) return failure;
  const auto wrong = compare_shards("tensor", whole, shards, request.to, mesh);
  return wrong ? std::optional(describe_counterexample(*wrong, mesh)) : std::nullopt;
}

/// Nothing if the trial takes more than `steps`.
std::optional<Verdict> reshard_verdict(const ReshardRequest& request, const ReshardPlan& plan,
                                       std::uint64_t seed, Size steps, std::string_view scale) {
  const std::string ran = cat("Ran ", counted(plan.steps.size(), "step"), " on ",
                              counted(request.mesh.device_count(), "simulated device"), scale,
                              " shape ", request.shape, '.');
  try {
    const WorkLimit limit(steps);
    const auto failure = reshard_trial(request, plan, seed);
    return failure ? Verdict{Verdict::Kind::kWrong, cat(*failure, ' ', ran)}
                   : Verdict{Verdict::Kind::kSound, ran};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kLimitExceeded) throw;
    return std::nullopt;
  }
}

}  // namespace

Verdict verify_reshard(const ReshardRequest& request, const ReshardPlan& plan,
                       const VerifyOptions& options) {
  if (const auto fault = miscounted_bytes(request, plan)) return {Verdict::Kind::kWrong, *fault};
  if (const auto counts = count_logical_reductions(request); counts.first * counts.second > 0) {
    return {Verdict::Kind::kUnverified, "No values suit both a logical and an arithmetic partial."};
  }
  std::optional<Verdict> verdict;
  if (is_static(request.shape)) {
    verdict = reshard_verdict(request, plan, options.seed, options.real_size_steps, ", at");
  }
  const auto try_twin = [&](const ReshardRequest& twin) {
    verdict = reshard_verdict(twin, plan, options.seed, limits::kTwinSteps, ", scaled down to");
  };
  if (!verdict) try_twin(with_smaller_tensor(request, plan));
  if (const auto twin = verdict ? std::nullopt : with_smaller_mesh(request, plan)) try_twin(*twin);
  return verdict.value_or(Verdict{Verdict::Kind::kUnverified,
                                  "It is too large to simulate, even scaled down. Try the same "
                                  "layouts on a smaller mesh."});
}

}  // namespace shardlens
