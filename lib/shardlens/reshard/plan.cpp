#include "shardlens/reshard/plan.hpp"

#include "shardlens/core/error.hpp"
#include "shardlens/reshard/detours.hpp"
#include "shardlens/reshard/direct.hpp"
#include "shardlens/reshard/respell.hpp"
#include "shardlens/reshard/search.hpp"

namespace shardlens {
namespace {

int count_changed_dims(const DistAttr& a, const DistAttr& b) {
  int count = 0;
  for (int dim = 0; dim < a.dims_mapping.size(); ++dim) {
    count += a.dims_mapping[dim] == b.dims_mapping[dim] ? 0 : 1;
  }
  return count;
}

/// Lets `step` do the work of `next` too, if the two are one step over both groups.
bool absorb_step(const ReshardProblem& problem, const DistAttr& before, ReshardStep& step,
                 const ReshardStep& next) {
  const MeshDimSet first = step.mesh_dims.as_set();
  const MeshDimSet second = next.mesh_dims.as_set();
  if (step.kind != next.kind || !(first & second).empty()) return false;
  const bool gathers_one_dim =
      step.kind == StepKind::kAllGather && count_changed_dims(before, next.after) == 1;
  const bool slices_alike =
      step.kind == StepKind::kSlice &&
      (before.partial == step.after.partial) == (step.after.partial == next.after.partial);
  if (!gathers_one_dim && !slices_alike) return false;
  const Size bytes =
      problem.unpadded_bytes(step.kind, first | second, problem.largest_shard(before));
  // On uneven shards, one wide gather sends more padding than two narrow ones.
  if (bytes != step.bytes + next.bytes) return false;
  if (bytes > 0 && problem.slowness(first) != problem.slowness(second)) return false;
  step = {step.kind, MeshDims(first | second), bytes, next.after};
  return true;
}

void merge_steps(const ReshardProblem& problem, ReshardPlan& plan) {
  for (int i = 0; i + 1 < plan.steps.size();) {
    const DistAttr& before = i == 0 ? problem.from : plan.steps[i - 1].after;
    if (absorb_step(problem, before, plan.steps[i], plan.steps[i + 1])) {
      plan.steps.erase_at(i + 1);
    } else {
      ++i;
    }
  }
}

}  // namespace

Size least_reshard_bytes(const Mesh& mesh, const Shape& shape, DType dtype, const DistAttr& from,
                         const DistAttr& to) {
  const DistAttr start = without_unit_dims(from, mesh);
  const DistAttr goal = without_unit_dims(to, mesh);
  if (start == goal) return 0;
  return ReshardProblem(mesh, shape, dtype, start, goal, {}).least_bytes(start);
}

ReshardPlan plan_reshard(const Mesh& mesh, const Shape& shape, DType dtype, const DistAttr& from,
                         const DistAttr& to, const ReshardOptions& options) {
  DistAttr start = without_unit_dims(from, mesh);
  DistAttr goal = without_unit_dims(to, mesh);
  const bool sectioned = !start.sections.empty() || !goal.sections.empty();
  if (sectioned) respell_alike(shape, mesh, start, goal);
  if (start == goal) return {};
  const ReshardProblem problem(mesh, shape, dtype, start, goal, options);
  ReshardRoute direct(problem, start);
  direct.finish();
  ReshardPlan plan = std::move(direct.plan);
  const auto bound = static_cast<ReshardCost>(plan.bytes == 0 ? 0 : problem.least_bytes(start));
  const auto is_unbeatable = [&] { return !is_cheaper(bound, problem.cost_of(plan)); };
  if (options.try_detours && !is_unbeatable()) try_detours(problem, plan);
  plan.cheapest = is_unbeatable();
  if (!plan.cheapest && options.search_limit > 0) {
    search_cheaper_plan(problem, options.search_limit, plan);
    // The search tries no sections but those of the two ends.
    plan.cheapest = (plan.cheapest && !sectioned) || is_unbeatable();
  }
  if (plan.bytes == kTooManyBytes) {
    refuse(ErrorCode::kLimitExceeded, {}, "Resharding a tensor of shape ", shape,
           " sends more bytes than 64 bits can count.");
  }
  merge_steps(problem, plan);
  plan.steps.back().after = to;
  return plan;
}

}  // namespace shardlens
