#include "shardlens/tune/advice.hpp"

#include <algorithm>

#include "shardlens/core/limits.hpp"

namespace shardlens {
namespace {

constexpr int kMostDoublings = 10;
constexpr int kMostHalvings = 3;

}  // namespace

std::vector<Advice> find_advice(const Job& job, const std::vector<Machine>& machines,
                                const JobChanger& changed, int threads) {
  using Kind = JobChange::Kind;
  std::vector<Advice> advice;
  const auto helps = [&](const JobChange& change) {
    const std::optional<Job> other = changed(change);
    if (!other) return false;
    const SearchResult found =
        search_plans(*other, {.goal = SearchGoal::kAnyThatFits, .top = 1, .threads = threads});
    if (!found.plans.empty()) advice.push_back({change, found.plans[0].time.needed_bytes});
    return !found.plans.empty();
  };
  if (job.open != OpenOptions()) helps({Kind::kFreeOptions});
  if (!job.train.fused) helps({Kind::kFused});
  for (int times = 1; times <= kMostDoublings && (job.devices << times) <= limits::kDevices;
       ++times) {
    if (helps({Kind::kDevices, job.devices << times})) break;
  }
  std::vector<Machine> larger = machines;
  std::erase_if(larger, [&](const Machine& other) { return other.memory <= job.machine.memory; });
  std::sort(larger.begin(), larger.end(), [](const Machine& a, const Machine& b) {
    return std::tie(a.memory, a.name) < std::tie(b.memory, b.name);
  });
  for (const Machine& machine : larger) {
    if (helps({.kind = Kind::kMachine, .machine = machine.name})) break;
  }
  for (int times = 1; times <= kMostHalvings && (job.outline.sequence >> times) > 0; ++times) {
    if (helps({Kind::kSequence, job.outline.sequence >> times})) break;
  }
  return advice;
}

}  // namespace shardlens
