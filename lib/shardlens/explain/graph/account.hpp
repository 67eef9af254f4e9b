#pragma once

#include "shardlens/estimate/estimate.hpp"
#include "shardlens/explain/graph/cause.hpp"
#include "shardlens/explain/graph/warnings.hpp"
#include "shardlens/model/repeats.hpp"

namespace shardlens {

/// A program with what every report on it needs.
class GraphAccount {
 public:
  explicit GraphAccount(Program planned);
  GraphAccount(const GraphAccount&) = delete;
  GraphAccount& operator=(const GraphAccount&) = delete;

  [[nodiscard]] Cause cause(const Collective& collective) const {
    return cause_of(wiring, provenance, collective);
  }

  const Program program;
  const Estimate estimate;
  const Wiring wiring;
  const Provenance provenance;
  const std::vector<GraphWarning> warnings;
  /// Operators that have no rule, and run replicated.
  std::vector<OpId> unsupported;
  /// Runs of operators that are alike in layouts and collectives: in order, and never overlapping.
  std::vector<Repeat> repeats;
};

/// A collective, standing for those at the same place in the later repeats of its layer. A send
/// between stages stands for itself.
struct FoldedCollective {
  const Collective* first = nullptr;
  const Collective* last = nullptr;
  int count = 1;
};

std::vector<FoldedCollective> fold_collectives(const GraphAccount& account);

}  // namespace shardlens
