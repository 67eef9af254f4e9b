#pragma once

#include <string>
#include <unordered_map>

#include "shardlens/planner/layout_pool.hpp"
#include "shardlens/reshard/plan.hpp"

namespace shardlens {

/// What the reshards of one model send, by the steps that one would write by hand. Those that
/// differ only in the order of a tensor's dims, or in sizes that split evenly, are worked out once
/// for all.
class Tariff {
 public:
  /// A step that communicates.
  struct Transfer {
    StepKind kind = StepKind::kAllGather;
    MeshDims mesh_dims;
    Size bytes = 0;
  };
  using Transfers = SmallVector<Transfer, 4>;

  Tariff(const Mesh& mesh, const LayoutPool& layouts) : mesh_(mesh), layouts_(layouts) {}

  /// `options` apply only if these steps are not known yet.
  Transfers transfers(const ModelTensor& tensor, LayoutId from, LayoutId to,
                      const ReshardOptions& options);

  static Transfers transfers_of(const ReshardPlan& plan);

 private:
  const Mesh& mesh_;
  const LayoutPool& layouts_;
  std::unordered_map<std::string, Transfers> known_;
  std::string key_;
};

}  // namespace shardlens
