#include "shardlens/planner/search.hpp"

#include "shardlens/planner/turn.hpp"

namespace shardlens {
namespace {

/// Each round takes every mesh dim once. Two are nearly always enough.
constexpr int kMostRounds = 6;
constexpr int kMostTurnsOverSameDims = 3;
/// What all the turns over several mesh dims may look up, and how many distinct reshards may be
/// priced before no more rounds are begun.
constexpr Size kJointLookUps = 500'000;
constexpr int kMostDistinctPrices = 50'000;
/// A larger model has too many choices for three mesh dims together to be worth listing.
constexpr int kMostUnitsForThree = 16;

class Search {
 public:
  explicit Search(Problem& problem) : problem_(problem), solution_(problem.first_solution()) {}

  Solution run() && {
    descend();
    if (problem_.require_sequence_where_idle(solution_)) descend();
    return std::move(solution_);
  }

 private:
  void descend() {
    faults_ = problem_.total_faults(solution_);
    cost_ = problem_.total_cost(solution_);
    settle_each_dim();
    for (int round = 0; round < kMostRounds && improve_jointly(); ++round) settle_each_dim();
  }

  /// Where the model is too dense for one turn to decide everything, another decides the rest.
  bool improve(MeshDimSet mesh_dims, Size& budget) {
    std::set<int> held;
    bool improved = false;
    for (int turn = 0; turn < kMostTurnsOverSameDims; ++turn) {
      const std::size_t held_before = held.size();
      improved = accept(take_turn(problem_, solution_, mesh_dims, budget, held)) || improved;
      if (held.size() == held_before) break;
    }
    return improved;
  }

  bool accept(std::optional<Solution> other) {
    if (!other) return false;
    const int faults = problem_.total_faults(*other);
    const Cost cost = problem_.total_cost(*other);
    if (faults > faults_ || (faults == faults_ && !(cost < cost_))) return false;
    solution_ = std::move(*other);
    faults_ = faults;
    cost_ = cost;
    return true;
  }

  void settle_each_dim() {
    const MeshDims dims(problem_.searched_dims);
    int settled = 0;
    for (int turn = 0; settled < dims.size() && turn < kMostRounds * dims.size(); ++turn) {
      if (turn >= dims.size() && problem_.prices.count() > kMostDistinctPrices) return;
      const MeshDim dim = dims[turn % dims.size()];
      const bool is_settled =
          !unsettled_dims().contains(dim) && problem_.splits_freely(solution_, dim);
      MeshDimSet one;
      one.insert(dim);
      Size unlimited = std::numeric_limits<Size>::max();
      settled = !is_settled && improve(one, unlimited) ? 1 : settled + 1;
    }
  }

  /// The mesh dims that could gain by changing together with others. One that splits the
  /// batch throughout, and moves no activation, could not.
  [[nodiscard]] MeshDims unsettled_dims() const {
    const Roles& roles = problem_.intent.roles;
    const MeshDimSet of_batch =
        roles.dims({Role::kData, Role::kFsdp}) - roles.dims({Role::kContext, Role::kExpert});
    const bool kept = faults_ == 0 && cost_.broken == 0;
    return MeshDims(problem_.searched_dims - (kept ? of_batch : MeshDimSet()));
  }

  bool improve_jointly() {
    const MeshDims dims = unsettled_dims();
    const auto try_dims = [&](const MeshDims& some) {
      return joint_budget_ > 0 && problem_.prices.count() <= kMostDistinctPrices &&
             improve(some.as_set(), joint_budget_);
    };
    bool improved = false;
    for (int a = 0; a < dims.size(); ++a) {
      for (int b = a + 1; b < dims.size(); ++b) improved = try_dims({dims[a], dims[b]}) || improved;
    }
    const bool is_small = length(problem_.folded.units) <= kMostUnitsForThree;
    return improved || (dims.size() == 3 && is_small && try_dims(dims));
  }

  Problem& problem_;
  Solution solution_;
  int faults_ = 0;
  Cost cost_;
  Size joint_budget_ = kJointLookUps;
};

}  // namespace

Solution search(Problem& problem) { return Search(problem).run(); }

}  // namespace shardlens
