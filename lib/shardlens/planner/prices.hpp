#pragma once

#include <span>

#include "shardlens/cost/cost.hpp"
#include "shardlens/cost/rates.hpp"
#include "shardlens/planner/promises.hpp"
#include "shardlens/planner/tariff.hpp"

namespace shardlens {

/// How a tensor's wanted layouts are made from its own: each from one that exists by then.
struct Route {
  struct Leg {
    LayoutId from = kNoLayout;
    LayoutId to = kNoLayout;
  };

  SmallVector<Leg, 3> legs;
  Cost cost;
};

/// What it costs to run an operator some way, and to reshard a tensor. Each is worked out once.
class Prices {
 public:
  Prices(Workbench& bench, const Intent& intent, const Promises& promises);

  /// Tensors of one class cost the same to reshard.
  [[nodiscard]] int class_of(TensorId id) const { return class_by_tensor_[id]; }
  /// Whether a gathered copy of this weight is freed after the forward pass.
  [[nodiscard]] bool is_regathered(TensorId id) const { return classes_[class_of(id)].regathered; }
  /// Whether a step gathers along a mesh dim with the role `fsdp`.
  [[nodiscard]] bool unshards(StepKind kind, const MeshDims& mesh_dims) const;

  [[nodiscard]] Cost run(const Launch& launch) const;
  /// By the steps that one would write by hand, which are far quicker to find than the cheapest.
  Cost reshard(TensorId id, LayoutId from, LayoutId to);
  /// `wanted` are distinct, and in the order in which they are first read.
  Route route(TensorId id, LayoutId home, std::span<const LayoutId> wanted);
  /// The cheapest steps that the model's share of the search can find.
  ReshardPlan steps(TensorId id, LayoutId from, LayoutId to);

  /// How many distinct reshards have been priced.
  [[nodiscard]] int count() const { return count_; }

 private:
  struct TensorClass {
    TensorId example = kNoTensor;
    Cargo cargo = Cargo::kActivation;
    bool regathered = false;
    std::unordered_map<std::uint64_t, Cost> costs;
  };

  [[nodiscard]] Cost cost_of(const TensorClass& of, const Tariff::Transfers& transfers) const;
  Route route_through(TensorId id, LayoutId home, LayoutId first, std::span<const LayoutId> wanted);

  Workbench& bench_;
  const Intent& intent_;
  const Promises& promises_;
  Rates rates_;
  ReshardOptions options_;
  Tariff tariff_;
  std::vector<TensorClass> classes_;
  std::vector<int> class_by_tensor_;
  int count_ = 0;
  int search_left_;  // NOLINT(modernize-use-default-member-init)
};

}  // namespace shardlens
