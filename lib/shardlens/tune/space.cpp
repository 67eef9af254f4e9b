#include "shardlens/tune/space.hpp"

#include <algorithm>
#include <numeric>

#include "shardlens/cost/timing.hpp"

namespace shardlens {
namespace {

/// With more slots than this, their order stands.
constexpr int kMostSlotsReordered = 7;

std::vector<Size> divisors_of(Size number) {
  std::vector<Size> divisors;
  for (Size small = 1; small <= number / small; ++small) {
    if (number % small != 0) continue;
    divisors.push_back(small);
    if (small != number / small) divisors.push_back(number / small);
  }
  std::sort(divisors.begin(), divisors.end());
  return divisors;
}

}  // namespace

void refuse_too_many_plans(const Job& job) {
  refuse(ErrorCode::kLimitExceeded, {}, job.devices, " devices and a batch of ", job.batch,
         " allow more than ", limits::kSearchedVariants, " plans. Fix some mesh dims, as in ",
         "--mesh tp=8,cp=1, or micro_batches.");
}

std::vector<SlotSizes> PlanSpace::meshes() const {
  const std::vector<Size> divisors = divisors_of(job_.devices);
  std::vector<SlotSizes> meshes;
  SlotSizes sizes;
  const auto share_out = [&](const auto& self, Size left) -> void {
    if (sizes.size() == length(job_.slots)) {
      if (left == 1) meshes.push_back(sizes);
      if (length(meshes) > limits::kSearchedVariants) refuse_too_many_plans(job_);
      return;
    }
    const bool is_last = sizes.size() + 1 == length(job_.slots);
    const std::optional<Size> fixed = job_.slots[sizes.size()].size;
    for (const Size size : divisors) {
      if (size > left) break;
      if (left % size != 0 || size != fixed.value_or(is_last ? left : size)) continue;
      sizes.push_back(size);
      self(self, left / size);
      sizes.pop_back();
    }
  };
  share_out(share_out, job_.devices);
  return meshes;
}

Size PlanSpace::devices_in(const SlotSizes& sizes, std::initializer_list<Role> roles) const {
  Size devices = 1;
  for (int slot = 0; slot < sizes.size(); ++slot) {
    const auto has = [&](Role role) { return job_.slots[slot].roles.contains(role); };
    if (std::any_of(roles.begin(), roles.end(), has)) devices *= sizes[slot];
  }
  return devices;
}

Size PlanSpace::replicas_of(const SlotSizes& sizes) const {
  return devices_in(sizes, {Role::kData, Role::kFsdp, Role::kExpert, Role::kContext}) /
         devices_in(sizes, {Role::kContext});
}

std::optional<std::string> PlanSpace::obstacle_to(const MeshSlot& slot, Size size) const {
  if (slot.size || size == 1) return std::nullopt;
  const auto unless_shared = [&](Role role, Size count,
                                 std::string_view noun) -> std::optional<std::string> {
    if (!slot.roles.contains(role) || count % size == 0) return std::nullopt;
    return cat(slot.name, size > count ? cat(" over ", count) : cat('=', size), ": ",
               counted(count, noun));
  };
  if (slot.roles.contains(Role::kPipeline) && size > outline_.layers) {
    return cat(slot.name, " over ", outline_.layers, ": ", counted(outline_.layers, "layer"));
  }
  const bool is_grouped = outline_.key_value_heads != outline_.heads;
  for (auto obstacle : {unless_shared(Role::kTensor, outline_.key_value_heads,
                                      is_grouped ? "key/value head" : "attention head"),
                        unless_shared(Role::kExpert, outline_.experts, "expert"),
                        unless_shared(Role::kContext, outline_.sequence, "position")}) {
    if (obstacle) return obstacle;
  }
  return std::nullopt;
}

std::optional<std::string> PlanSpace::obstacle_to(const SlotSizes& sizes) const {
  for (int slot = sizes.size() - 1; slot >= 0; --slot) {
    if (auto obstacle = obstacle_to(job_.slots[slot], sizes[slot])) return obstacle;
  }
  if (job_.batch % replicas_of(sizes) != 0) {
    return cat("a batch of ", job_.batch, " does not divide among the replicas");
  }
  if (!micro_batch_counts(sizes).empty()) return std::nullopt;
  const Size fixed = job_.train.micro_batches;
  if (!job_.open.micro_batches && job_.batch / replicas_of(sizes) % fixed != 0) {
    return cat("a replica's batch does not divide into ", fixed, " micro-batches");
  }
  return cat("no pipeline with ", job_.train.virtual_stages, " virtual stages can run");
}

std::vector<Size> PlanSpace::micro_batch_counts(const SlotSizes& sizes) const {
  std::vector<Size> counts = divisors_of(job_.batch / replicas_of(sizes));
  std::erase_if(counts, [&](Size count) {
    return (!job_.open.micro_batches && count != job_.train.micro_batches) ||
           interleavings(devices_in(sizes, {Role::kPipeline}), count).empty();
  });
  return counts;
}

std::vector<Size> PlanSpace::interleavings(Size pipeline_devices, Size micro_batches) const {
  const bool can = pipeline_devices > 1 && micro_batches % pipeline_devices == 0;
  const Size most = can ? std::max<Size>(1, outline_.layers / pipeline_devices) : 1;
  if (!job_.open.virtual_stages) {
    return std::vector<Size>(job_.train.virtual_stages <= most ? 1 : 0, job_.train.virtual_stages);
  }
  std::vector<Size> counts(static_cast<std::size_t>(most));
  std::iota(counts.begin(), counts.end(), 1);
  return counts;
}

std::vector<Variant> PlanSpace::variants(const SlotSizes& sizes) const {
  const TrainOptions& given = job_.train;
  const OpenOptions& open = job_.open;
  std::vector<Variant> variants;
  for (const Size count : micro_batch_counts(sizes)) {
    variants.push_back({count, given.recompute, false, given.shard_optimizer, given.regather});
  }
  const auto vary = [&]<typename Value>(Value Variant::* choice, const std::vector<Value>& values) {
    for (Variant variant : std::exchange(variants, {})) {
      for (const Value value : values) {
        variant.*choice = value;
        variants.push_back(variant);
      }
    }
  };
  if (open.recompute) {
    std::vector<Recompute> kinds{Recompute::kNone, Recompute::kSelective, Recompute::kFull};
    if (outline_.stores_scores) kinds.insert(kinds.begin() + 1, Recompute::kAttention);
    vary(&Variant::recompute, kinds);
  }
  bool may_split = false;
  for (int slot = 0; slot < sizes.size(); ++slot) {
    may_split = may_split || (job_.slots[slot].may_split_sequence && sizes[slot] > 1);
  }
  const Size pieces = devices_in(sizes, {Role::kTensor, Role::kContext});
  if (may_split && outline_.sequence > 0 && outline_.sequence % pieces == 0) {
    vary(&Variant::splits_sequence, {true, false});
  }
  const Size sharded = devices_in(sizes, {Role::kFsdp});
  if (open.shard_optimizer &&
      devices_in(sizes, {Role::kData, Role::kContext, Role::kFsdp}) > sharded) {
    vary(&Variant::shard_optimizer, {false, true});
  }
  if (open.regather && sharded > 1) vary(&Variant::regather, {true, false});
  return variants;
}

Axes PlanSpace::slots_in(const SlotSizes& sizes) const {
  Axes slots;
  for (int slot = 0; slot < sizes.size(); ++slot) {
    if (sizes[slot] > 1 || job_.slots[slot].kept) slots.push_back(slot);
  }
  return slots;
}

std::vector<Axes> PlanSpace::orders(const SlotSizes& sizes) const {
  Axes order = slots_in(sizes);
  if (job_.keeps_order || order.size() < 2 || order.size() > kMostSlotsReordered) return {order};
  std::vector<Axes> orders;
  std::vector<SlotSizes> seen;
  do {
    Shape shape;
    for (const int slot : order) shape.push_back(sizes[slot]);
    const Mesh mesh(shape);
    SlotSizes within_node = sizes;
    for (const MeshDim dim : mesh.dims()) {
      within_node[order[dim.index()]] =
          static_cast<Size>(span_of(job_.machine, mesh, {dim}).per_node);
    }
    if (std::find(seen.begin(), seen.end(), within_node) != seen.end()) continue;
    seen.push_back(within_node);
    orders.push_back(order);
  } while (std::next_permutation(order.begin(), order.end()));
  return orders;
}

Setup PlanSpace::setup_of(const SlotSizes& sizes, const Axes& order, const Variant& variant) const {
  Setup setup{.train = job_.train};
  setup.train.micro_batches = variant.micro_batches;
  setup.train.recompute = variant.recompute;
  setup.train.shard_optimizer = variant.shard_optimizer;
  setup.train.regather = variant.regather;
  Shape shape;
  std::vector<std::string> names;
  for (const int index : order) {
    const MeshSlot& slot = job_.slots[index];
    const MeshDim dim(shape.size());
    shape.push_back(sizes[index]);
    if (!slot.name.empty()) names.push_back(slot.name);
    for (const Role role : slot.roles) setup.roles.add(dim, role);
    if (slot.may_split_sequence && variant.splits_sequence) setup.roles.add(dim, Role::kSequence);
  }
  if (!shape.empty()) setup.mesh = Mesh(shape, std::move(names));
  return setup;
}

}  // namespace shardlens
