#include "shardlens/explain/graph/warnings.hpp"

#include <map>
#include <set>

#include "shardlens/core/quantity.hpp"
#include "shardlens/explain/graph/cause.hpp"

namespace shardlens {
namespace {

/// Nobody wants a longer list of mesh sizes, or larger ones.
constexpr int kMostSizesSuggested = 8;
constexpr Size kLargestSizeSuggested = 4096;
/// Repeated work below this share of a device's FLOPs, as in making a rotary table, is no news.
constexpr double kLeastRepeatedShare = 0.01;

/// `1, 2 or 4`
std::string dividing_sizes_text(Size size) {
  std::vector<Size> sizes;
  for (Size n = 1;
       n <= std::min(size, kLargestSizeSuggested) && length(sizes) < kMostSizesSuggested; ++n) {
    if (size % n == 0) sizes.push_back(n);
  }
  if (sizes.size() < 2) return "1";
  const Size last = sizes.back();
  sizes.pop_back();
  return cat(join(sizes), " or ", last);
}

class WarningFinder {
 public:
  explicit WarningFinder(const Wiring& wiring)
      : wiring_(wiring), program_(wiring.program), mesh_(program_.mesh) {}

  std::vector<GraphWarning> run() {
    for (const std::string& message : program_.model.import_warnings) {
      warnings_.push_back({"import", kNoTensor, message});
    }
    for (TensorId id = 0; id < length(program_.tensors); ++id) {
      check_evenness(id);
      for (const Port& use : wiring_.uses(id)) {
        if (program_.model.ops[use.op].phase == Phase::kForward) check_divisibility(id, use);
      }
    }
    for (const Collective& collective : program_.collectives) check_parameter_stays(collective);
    for (const MeshDim mesh_dim : program_.used_dims) {
      check_promises(mesh_dim);
      check_work_is_shared(mesh_dim);
    }
    check_mesh_is_used();
    for (const auto& [key, like] : like_cases_) {
      if (like.count == 1) continue;
      append_all(warnings_[like.warning].message, " The same goes for ",
                 counted(like.count - 1, "other tensor"), '.');
    }
    return std::move(warnings_);
  }

 private:
  struct LikeCases {
    int warning = 0;
    int count = 0;
    TensorId latest = kNoTensor;
  };

  /// Cases with the same code and `likeness` are alike.
  void warn(std::string_view code, const std::string& likeness, TensorId tensor,
            std::string message) {
    const auto [entry, is_new] = like_cases_.try_emplace(cat(code, ' ', likeness));
    LikeCases& like = entry->second;
    if (is_new) {
      like.warning = length(warnings_);
      warnings_.push_back({code, tensor, std::move(message)});
    }
    if (is_new || like.latest != tensor) ++like.count;
    like.latest = tensor;
  }

  [[nodiscard]] const std::string& name(TensorId id) const { return program_.name_of(id); }

  [[nodiscard]] MeshDimSet fsdp_dims() const { return program_.roles.dims(Role::kFsdp); }

  void check_evenness(TensorId id) {
    const ProgramTensor& tensor = program_.tensors[id];
    // Full sharding pads what it stores, and nobody need care.
    const MeshDimSet asked =
        tensor.pinned_on | (tensor.by_role_on - (tensor.weight ? fsdp_dims() : MeshDimSet()));
    if (asked.empty()) return;
    const DimsMapping& mapping = program_.layout_of(id).dims_mapping;
    for (int dim = 0; dim < mapping.size(); ++dim) {
      const Size size = program_.model.tensors[id].shape[dim];
      const Size shards = mesh_.shard_count(mapping[dim]);
      if (size % shards == 0 || !(mapping[dim].as_set() - asked).empty()) continue;
      warn("uneven", cat(size, ' ', shards), id,
           cat(name(id), " has ", size, " on dim ", dim, ", which the ", shards, " devices of ",
               mesh_.label(mapping[dim]), " do not divide, so some hold ",
               size < shards ? "nothing" : "less", ". A size of ",
               checked_mul(ceil_div(size, shards), shards), " would work, or a device count of ",
               dividing_sizes_text(size), '.'));
    }
  }

  /// The search may have moved the collective elsewhere, so what propagation found counts too.
  void check_divisibility(TensorId id, Port use) {
    for (const LayoutId layout : {program_.tensors[id].reached, program_.layout_id_of(id)}) {
      const std::tuple situation(wiring_.launch_number(use.op), use.slot.index, layout,
                                 program_.tensors[id].weight);
      if (layout == wiring_.layout_at(use) || divisible_.contains(situation)) continue;
      bool divides = true;
      for (const MeshDim mesh_dim : program_.layouts[layout].split_dims()) {
        if (program_.tensors[id].weight && fsdp_dims().contains(mesh_dim)) continue;
        const auto obstacle = wiring_.obstacle(use, layout, mesh_dim);
        if (!obstacle || obstacle->cause != Obstacle::Cause::kIndivisible) continue;
        divides = false;
        const Size size = obstacle->size;
        const Size others = obstacle->shards / mesh_.size(mesh_dim);
        warn("indivisible", cat(size, ' ', mesh_dim), id,
             cat(name(id), " is split over ", mesh_.label(mesh_dim), " on dim ", obstacle->dim,
                 ", but ", program_.model.ops[use.op].type, " takes that dim as ", size,
                 " groups (heads, say), which ", obstacle->shards,
                 " devices cannot share. It would work with ", mesh_.label(mesh_dim), " of size ",
                 dividing_sizes_text(size / others), ", or with a multiple of ", obstacle->shards,
                 " groups."));
      }
      if (divides) divisible_.insert(situation);
    }
  }

  void check_parameter_stays(const Collective& collective) {
    const TensorId id = collective.tensor;
    const MeshDim mesh_dim = collective.mesh_dims[0];
    if (!program_.tensors[id].weight || collective.kind != StepKind::kAllGather ||
        fsdp_dims().contains(mesh_dim)) {
      return;
    }
    warn("gathered_parameter", cat(mesh_dim), id,
         cat(name(id), " is gathered over ", mesh_.label(mesh_dim),
             " before use, so its split saves memory but shares no work."));
  }

  /// Names the operator behind the largest collective that the mesh dim's role rules out.
  void check_promises(MeshDim mesh_dim) {
    const Collective* largest = nullptr;
    Size bytes = 0;
    Size count = 0;
    for (const Collective& each : program_.collectives) {
      if (!each.breaks || !each.mesh_dims.contains(mesh_dim) ||
          !program_.roles.has(mesh_dim, *each.breaks)) {
        continue;
      }
      if (largest == nullptr || each.bytes > largest->bytes) largest = &each;
      bytes = checked_add(bytes, program_.bytes_in_step(each));
      count += program_.instruction_of(each).times;
    }
    if (largest == nullptr) return;
    const OpId culprit = program_.instruction_of(*largest).moment == Moment::kBefore
                             ? largest->consumer
                             : program_.instruction_of(*largest).op;
    warn("broken_promise", cat(mesh_dim), largest->tensor,
         cat(mesh_.label(mesh_dim), " has the role ", name_of(*largest->breaks), ", under which ",
             name(largest->tensor), " should stay where it is, but ", describe_op(culprit),
             " cannot run so. That costs ", human_bytes(bytes), " in ",
             counted(count, "collective"), count > 1 ? ", with the others like it." : "."));
  }

  [[nodiscard]] std::string describe_op(OpId id) const {
    const ModelOp& op = program_.model.ops[id];
    const std::string place = place_of(op);
    return cat(op.name, " (", op.type, place.empty() ? "" : " in ", place, ')');
  }

  void check_work_is_shared(MeshDim mesh_dim) {
    double all = 0;
    double repeated = 0;
    double most = 0;
    OpId largest = kNoOp;
    int count = 0;
    for (OpId op = 0; op < length(program_.model.ops); ++op) {
      const Launch& launch = wiring_.launch(op);
      const double flops = launch.flops * static_cast<double>(program_.model.ops[op].times);
      all += flops;
      if (flops == 0 || launch.split.contains(mesh_dim)) continue;
      repeated += flops;
      ++count;
      if (flops > most) largest = op;
      most = std::max(most, flops);
    }
    if (mesh_.size(mesh_dim) == 1 || count == 0 || repeated < kLeastRepeatedShare * all) return;
    const std::vector<TensorId>& outputs = program_.model.ops[largest].outputs;
    warn("repeated_work", cat(mesh_dim), *std::max_element(outputs.begin(), outputs.end()),
         cat("All ", mesh_.size(mesh_dim), " devices of ", mesh_.label(mesh_dim), " repeat ",
             describe_op(largest),
             count > 1 ? cat(" and ", counted(count - 1, "other operator")) : "", ": ",
             human_flops(repeated), " of the ", human_flops(all), " that each does."));
  }

  void check_mesh_is_used() {
    const MeshDimSet used = program_.used_dims | program_.roles.dims(Role::kPipeline);
    for (const MeshDim mesh_dim : mesh_.dims() - used) {
      if (mesh_.size(mesh_dim) == 1) continue;
      warn("unused_mesh_dim", cat(mesh_dim), kNoTensor,
           cat("No tensor is split over ", mesh_.label(mesh_dim), ", so its ", mesh_.size(mesh_dim),
               " devices all do the same work."));
    }
  }

  /// A launch, an input, its layout and whether it is a weight, as every layer has them again.
  std::set<std::tuple<int, int, LayoutId, bool>> divisible_;
  const Wiring& wiring_;
  const Program& program_;
  const Mesh& mesh_;
  std::vector<GraphWarning> warnings_;
  std::map<std::string, LikeCases> like_cases_;
};

}  // namespace

std::vector<GraphWarning> find_warnings(const Wiring& wiring) {
  return WarningFinder(wiring).run();
}

}  // namespace shardlens
