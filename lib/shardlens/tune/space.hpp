#pragma once

#include "shardlens/tune/job.hpp"

namespace shardlens {

namespace limits {
/// Of meshes, and of meshes with each of their variants.
inline constexpr int kSearchedVariants = 1'000'000;
}  // namespace limits

[[noreturn]] void refuse_too_many_plans(const Job& job);

/// A size for each slot of a job.
using SlotSizes = Shape;

/// One value for each of the choices that are neither the mesh nor the interleaving.
struct Variant {
  Size micro_batches = 1;
  Recompute recompute = Recompute::kNone;
  bool splits_sequence = false;
  bool shard_optimizer = false;
  bool regather = true;
};

/// The plans that a job allows. Of plans that must come out alike, it has only the simplest.
class PlanSpace {
 public:
  explicit PlanSpace(const Job& job) : job_(job), outline_(job.outline) {}

  /// Every way to share out the devices, whether or not it suits the model.
  [[nodiscard]] std::vector<SlotSizes> meshes() const;
  /// Why no plan on this mesh can run: `tp=16: 8 key/value heads`.
  [[nodiscard]] std::optional<std::string> obstacle_to(const SlotSizes& sizes) const;

  [[nodiscard]] std::vector<Variant> variants(const SlotSizes& sizes) const;
  /// One order of the slots for each way in which they can lie over the nodes.
  [[nodiscard]] std::vector<Axes> orders(const SlotSizes& sizes) const;
  /// The counts of virtual stages that a plan can have.
  [[nodiscard]] std::vector<Size> interleavings(Size pipeline_devices, Size micro_batches) const;

  [[nodiscard]] Setup setup_of(const SlotSizes& sizes, const Axes& order,
                               const Variant& variant) const;
  /// The slots that are in the mesh, in the job's order.
  [[nodiscard]] Axes slots_in(const SlotSizes& sizes) const;

 private:
  [[nodiscard]] Size devices_in(const SlotSizes& sizes, std::initializer_list<Role> roles) const;
  [[nodiscard]] Size replicas_of(const SlotSizes& sizes) const;
  [[nodiscard]] std::vector<Size> micro_batch_counts(const SlotSizes& sizes) const;
  [[nodiscard]] std::optional<std::string> obstacle_to(const MeshSlot& slot, Size size) const;

  const Job& job_;
  const ModelOutline& outline_;
};

}  // namespace shardlens
