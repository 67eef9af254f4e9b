#pragma once

#include <map>

#include "shardlens/tune/layer_costs.hpp"
#include "shardlens/tune/space.hpp"

namespace shardlens {

/// Lower bounds on what a plan's layers cost, without solving them on its mesh. They are solved
/// once on each mesh dim alone, for the whole batch, and shared out: beside other mesh dims a
/// device has at least its share of that work and traffic, and its parameters move as their roles
/// promise.
class Sketcher {
 public:
  Sketcher(const Job& job, const PlanSpace& space);

  /// Says that a plan will be sketched. `solve` then does the work for all that were named.
  void expect(const SlotSizes& sizes, const Variant& variant);
  void solve(int threads);

  /// Nothing where the roles alone do not say what moves.
  [[nodiscard]] std::optional<LayerCosts> sketch(const SlotSizes& sizes, const Axes& order,
                                                 const Variant& variant, const Setup& setup) const;

 private:
  /// One mesh dim alone.
  struct Lone {
    int slot = 0;
    Size size = 1;
    Recompute recompute = Recompute::kNone;
    bool splits_sequence = false;

    auto operator<=>(const Lone&) const = default;
  };

  /// That of the role tensor comes first, even for a single device.
  [[nodiscard]] SmallVector<Lone, 3> lones_of(const SlotSizes& sizes, const Variant& variant) const;

  const Job& job_;
  const PlanSpace& space_;
  bool applies_ = true;
  /// With no costs for one that was refused.
  std::map<Lone, std::optional<LayerCosts>> solved_;
};

}  // namespace shardlens
