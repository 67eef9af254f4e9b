#pragma once

#include "shardlens/estimate/estimate.hpp"
#include "shardlens/tune/job.hpp"

namespace shardlens {

/// A plan, with the figures that `graph` gives for it.
struct RatedPlan {
  Setup setup;
  Totals totals;
  StepTime time;
  /// The estimate cannot tell it from the fastest.
  bool is_close = false;
};

/// A dropped candidate's most promising plan: the fastest that may fit, or else the smallest. Its
/// figures are lower bounds.
struct BoundedPlan {
  Setup setup;
  double seconds = 0;
  Size needed_bytes = 0;
};

/// Candidates that went for one reason, which follows their count: `over 80 GiB`.
struct DroppedPlans {
  std::string reason;
  Size count = 0;
};

struct SearchResult {
  /// Fastest first, and all fit.
  std::vector<RatedPlan> plans;
  /// A candidate is a mesh, with the best plan on it; or a plan, where only one mesh is possible.
  bool compares_meshes = true;
  Size candidates = 0;
  /// Most first.
  std::vector<DroppedPlans> dropped;
  /// The rest of those that were worked out in full, whether or not they fit.
  std::vector<RatedPlan> others;
  std::vector<BoundedPlan> bounded;
  /// How many plans had their repeated layers solved, and how many were worked out in full.
  int solved = 0;
  int rated = 0;
};

enum class SearchGoal : std::uint8_t {
  kFastest,
  kAnyThatFits,
  /// The plan that needs least memory, which alone need not fit.
  kSmallest,
};

struct SearchOptions {
  SearchGoal goal = SearchGoal::kFastest;
  int top = 5;
  int threads = 1;
  /// Works every plan out in full, and trusts no bound.
  bool exhaustive = false;
  /// Also lists in `bounded` the candidates that were dropped on a sketch alone.
  bool bounds_the_rest = false;
  /// If set, is shown the result as it grows.
  std::function<void(const SearchResult&)> progress;
};

/// The result does not depend on the number of threads.
SearchResult search_plans(const Job& job, const SearchOptions& options = {});

/// How much slower than another an estimate on this machine must be to be told from it: the error
/// that nine in ten measured runs were within or, with no such runs, a tenth.
double margin_of_doubt(const StepTime& time);

}  // namespace shardlens
