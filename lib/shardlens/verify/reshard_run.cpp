#include "shardlens/verify/reshard_run.hpp"

#include <limits>

#include "shardlens/reshard/plan.hpp"

namespace shardlens {
namespace {

double identity_term(Reduction reduction) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (reduction == Reduction::kMax) return -kInfinity;
  if (reduction == Reduction::kMin) return kInfinity;
  return reduction == Reduction::kProd || reduction == Reduction::kAll ? 1 : 0;
}

/// Whether reducing copies of a value changes it.
bool accumulates(Reduction reduction) {
  return reduction == Reduction::kSum || reduction == Reduction::kProd;
}

/// What two boxes have in common, in the coordinates of the first.
Region overlap_within(const Region& frame, const Region& other) {
  Region common;
  for (int dim = 0; dim < frame.size(); ++dim) {
    const Size begin = std::max(frame[dim].begin, other[dim].begin);
    const Size end = std::max(begin, std::min(frame[dim].end, other[dim].end));
    common.push_back({begin - frame[dim].begin, end - frame[dim].begin});
  }
  return common;
}

/// One step on every device.
class CollectiveRun {
 public:
  CollectiveRun(const Mesh& mesh, const Shape& shape, const DistAttr& before,
                const ReshardStep& step, const Shards& shards)
      : mesh_(mesh),
        shape_(shape),
        kind_(step.kind),
        group_(step.mesh_dims.as_set()),
        before_(without_unit_dims(before, mesh)),
        after_(without_unit_dims(step.after, mesh)),
        shards_(shards),
        has_sent_(shards.size()) {}

  /// Whether each mesh dim changes its role as this collective changes it.
  [[nodiscard]] bool roles_fit() const {
    for (const MeshDim dim : mesh_.dims()) {
      const bool owes_alike = before_.partial.contains(dim) == after_.partial.contains(dim) &&
                              before_.partial[dim] == after_.partial[dim];
      if (!(group_.contains(dim) ? role_fits(dim) : owes_alike)) return false;
    }
    return true;
  }

  /// What a device holds afterwards, or nothing if the collective cannot bring it all of that.
  std::optional<Array> receive(Size device) {
    const Region wanted = region_of(after_, device);
    Array result(shape_of(wanted));
    if (result.count() == 0) return result;
    Size received = 0;
    if (kind_ == StepKind::kAllGather || kind_ == StepKind::kAllToAll) {
      for (const Size peer : peers(group_, device)) {
        received += copy(shards_[peer], peer, wanted, result);
      }
    } else if (kind_ == StepKind::kCollectivePermute) {
      received = take_from_one_peer(device, wanted, result);
    } else if (kind_ == StepKind::kSlice) {
      received = keep_part(device, wanted, result);
    } else if (const auto reduced = reduce(group_, device)) {
      received = copy(*reduced, device, wanted, result);
    }
    return received == result.count() ? std::optional(std::move(result)) : std::nullopt;
  }

 private:
  [[nodiscard]] bool role_fits(MeshDim dim) const {
    const bool was_split = before_.split_dims().contains(dim);
    const bool was_partial = before_.partial.contains(dim);
    const bool is_split = after_.split_dims().contains(dim);
    const bool is_partial = after_.partial.contains(dim);
    switch (kind_) {
      case StepKind::kAllGather: return was_split && !is_split && !is_partial;
      case StepKind::kReduceScatter: return was_partial && is_split;
      case StepKind::kAllReduce: return was_partial && !is_split && !is_partial;
      case StepKind::kAllToAll: return was_split && is_split && exchanges_with_all();
      case StepKind::kCollectivePermute: return !was_partial && !is_partial;
      case StepKind::kSlice: break;
    }
    return !was_partial;
  }

  /// Each device has a piece for every other only if no tensor dim both gives and takes.
  [[nodiscard]] bool exchanges_with_all() const {
    for (int dim = 0; dim < shape_.size(); ++dim) {
      if (!(before_.dims_mapping[dim].as_set() & group_).empty() &&
          !(after_.dims_mapping[dim].as_set() & group_).empty()) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] Region region_of(const DistAttr& dist, Size device) const {
    return shard_region(shape_, dist.dims_mapping, mesh_, mesh_.coordinates(device));
  }

  [[nodiscard]] std::vector<Size> peers(MeshDimSet dims, Size device) const {
    WorkLimit::charge({mesh_.shard_count(dims)});
    return peers_along(MeshDims(dims), mesh_, device);
  }

  /// Copies what is `wanted` of an array that covers the shard of `holder`; returns how much.
  Size copy(const Array& source, Size holder, const Region& wanted, Array& result) const {
    const Region held = region_of(before_, holder);
    const Array piece = source.part(overlap_within(held, wanted));
    result.set_part(overlap_within(wanted, held), piece);
    return piece.count();
  }

  Size take_from_one_peer(Size device, const Region& wanted, Array& result) {
    for (const Size peer : peers(group_, device)) {
      if (has_sent_[peer] || region_of(before_, peer) != wanted) continue;
      has_sent_[peer] = true;
      return copy(shards_[peer], peer, wanted, result);
    }
    return 0;
  }

  /// The lowest mesh dim is reduced first, so the highest is the outermost.
  [[nodiscard]] std::optional<Array> reduce(MeshDimSet dims, Size device) const {
    if (dims.empty()) return shards_[device];
    const MeshDim last = MeshDims(dims).back();
    dims.erase(last);
    std::vector<Array> terms;
    for (const Size peer : peers(MeshDims{last}.as_set(), device)) {
      std::optional<Array> term = reduce(dims, peer);
      if (!term || term->shape != shards_[device].shape) return std::nullopt;
      WorkLimit::charge(term->shape);
      terms.push_back(std::move(*term));
    }
    return reduce_terms(terms, before_.partial[last]);
  }

  /// Reads the device's own shard alone. The shards of peers only mark out where it pads.
  Size keep_part(Size device, const Region& wanted, Array& result) const {
    const Coordinates at = mesh_.coordinates(device);
    Size covered = 0;
    for (const Size owner : peers(before_.split_dims() & after_.partial.dims(), device)) {
      Array piece = owner == device ? shards_[device] : Array(shape_of(region_of(before_, owner)));
      const Coordinates owner_at = mesh_.coordinates(owner);
      for (double& value : piece.values) value = term_of(value, at, owner_at);
      covered += copy(piece, owner, wanted, result);
    }
    return covered;
  }

  /// A device's term of a value, along the mesh dims that become partial.
  [[nodiscard]] double term_of(double value, const Coordinates& at,
                               const Coordinates& owner) const {
    const MeshDims made(after_.partial.dims() - before_.partial.dims());
    for (int i = made.size() - 1; i >= 0; --i) {
      const MeshDim dim = made[i];
      const Reduction reduction = after_.partial[dim];
      const bool pads = before_.split_dims().contains(dim);
      const bool keeps = pads ? at[dim.index()] == owner[dim.index()]
                              : at[dim.index()] == 0 || !accumulates(reduction);
      if (!keeps) value = padding(dim, at);
      if (pads && reduction == Reduction::kAvg) value *= static_cast<double>(mesh_.size(dim));
    }
    return value;
  }

  /// A term that the reductions on lower mesh dims turn into the identity of the one on `dim`.
  [[nodiscard]] double padding(MeshDim dim, const Coordinates& at) const {
    for (const MeshDim lower : before_.partial.dims() & MeshDimSet::first(dim.index())) {
      const Reduction reduction = before_.partial[lower];
      if (accumulates(reduction) && at[lower.index()] != 0) return identity_term(reduction);
    }
    return identity_term(after_.partial[dim]);
  }

  const Mesh& mesh_;
  const Shape& shape_;
  StepKind kind_;
  MeshDimSet group_;
  DistAttr before_;
  DistAttr after_;
  const Shards& shards_;
  std::vector<bool> has_sent_;
};

}  // namespace

std::optional<std::string> run_reshard(const Mesh& mesh, const Shape& shape, const DistAttr& from,
                                       const ReshardPlan& plan, Shards& shards) {
  for (int i = 0; i < plan.steps.size(); ++i) {
    const ReshardStep& step = plan.steps[i];
    const auto failure = [&](const auto&... parts) {
      return cat("Step ", i + 1, ", ", name_of(step.kind), " over ", mesh.label(step.mesh_dims),
                 ", ", parts...);
    };
    if (!is_legal(step.after, shape.size(), mesh)) return failure("ends in an illegal layout.");
    CollectiveRun run(mesh, shape, i == 0 ? from : plan.steps[i - 1].after, step, shards);
    if (!run.roles_fit()) return failure("cannot make that change of layout.");
    Shards next;
    for (Size device = 0; device < mesh.device_count(); ++device) {
      std::optional<Array> shard = run.receive(device);
      if (!shard) return failure("does not bring device ", mesh.process_id(device), " its shard.");
      next.push_back(std::move(*shard));
    }
    shards = std::move(next);
  }
  return std::nullopt;
}

}  // namespace shardlens
