#include "shardlens/rule/propagate.hpp"

#include <map>
#include <tuple>

#include "shardlens/rule/given.hpp"
#include "shardlens/rule/sectioned.hpp"

namespace shardlens {
namespace {

class Propagation {
 public:
  Propagation(const Request& request, Answer& answer)
      : call_(request.call),
        mesh_(request.mesh),
        rule_(answer.rule),
        policy_(answer.policy),
        answer_(answer) {
    answer_.assignment.resize(rule_.factors.size());
  }

  void from_inputs() {
    if (policy_.decided_by_majority) {
      offer_by_majority();
    } else {
      for_each_decider([&](int index) { offer_tensor(Slot::input(index), mapping_of(index)); });
    }
    lay_out();
    if (policy_.passes_partial) pass_partials();
  }

  void from_outputs() {
    const std::vector<GivenOutput>& outputs = call_.given_outputs();
    const int count = std::min(length(outputs), rule_.outputs.size());
    for (int index = 0; index < count; ++index) {
      const std::optional<DimsMapping>& mapping = outputs[index].dims_mapping;
      if (mapping && rule_.outputs[index].present) offer_tensor(Slot::output(index), *mapping);
    }
    for (int index = 0; index < count; ++index) {
      if (!outputs[index].partial.empty()) keep_producers(index, outputs[index].partial);
    }
    lay_out();
  }

 private:
  [[nodiscard]] const DimsMapping& mapping_of(int index) const {
    return call_.input(index).dist.dims_mapping;
  }

  template <typename Visit>
  void for_each_decider(Visit visit) const {
    for (const int index : policy_.deciders) {
      if (call_.has_input(index)) visit(index);
    }
    for (int index = 0; policy_.deciders.empty() && index < call_.input_count(); ++index) {
      if (call_.has_input(index) && !rule_.inputs[index].shape_only) visit(index);
    }
  }

  /// The offer that most inputs make is heard first; a tie goes by argument order.
  void offer_by_majority() {
    std::vector<SlotDim> offers;
    std::map<std::pair<MeshDim, FactorId>, int> votes;
    const auto ballot = [&](SlotDim at) {
      return std::pair(mapping_of(at.slot.index)[at.dim][0],
                       rule_.operand(at.slot).dims[at.dim].first);
    };
    for_each_decider([&](int index) {
      for (int dim = 0; dim < call_.rank(index); ++dim) {
        if (mapping_of(index)[dim].empty()) continue;
        offers.push_back({Slot::input(index), dim});
        ++votes[ballot(offers.back())];
      }
    });
    const auto rank = [&](SlotDim at) {
      return std::tuple(-votes[ballot(at)], at.slot.index, at.dim);
    };
    std::sort(offers.begin(), offers.end(),
              [&](SlotDim a, SlotDim b) { return rank(a) < rank(b); });
    for (const SlotDim at : offers) offer(at, mapping_of(at.slot.index)[at.dim]);
  }

  void offer_tensor(Slot slot, const DimsMapping& mapping) {
    if (rule_.separate_inputs) taken_ = {};
    for (int dim = 0; dim < mapping.size(); ++dim) {
      if (!mapping[dim].empty()) offer({slot, dim}, mapping[dim]);
    }
  }

  [[nodiscard]] std::optional<Obstacle::Cause> bar_to_any_split(const Dim& dim,
                                                                const MeshDims& offered) const {
    if (dim.count == 0) return Obstacle::Cause::kNoFactor;
    const FactorId id = rule_.factors_of(dim).front();
    const Factor& factor = rule_.factors[id];
    if (factor.kind == FactorKind::kWhole || policy_.why_whole(rule_, id) != nullptr)
      return Obstacle::Cause::kWhole;
    if (factor.minor) return Obstacle::Cause::kMinor;
    const MeshDims& held = answer_.assignment[id];
    if (!offered.starts_with(held) || answer_.sections.touches(held)) {
      return Obstacle::Cause::kFactorTaken;
    }
    return std::nullopt;
  }

  [[gnu::noinline]] void lose(SlotDim from, MeshDim mesh_dim, Obstacle::Cause cause, Size shards) {
    Obstacle obstacle{.cause = cause, .dim = from.dim, .shards = shards};
    if (const Dim& dim = rule_.operand(from.slot).dims[from.dim]; dim.count > 0) {
      const FactorId id = rule_.factors_of(dim).front();
      obstacle.size = rule_.factors[id].size;
      obstacle.reason = cause == Obstacle::Cause::kWhole ? policy_.why_whole(rule_, id)
                                                         : rule_.factors[id].reason;
    }
    answer_.losses.push_back({from.slot, mesh_dim, obstacle});
  }

  [[gnu::flatten]] void offer(SlotDim from, const MeshDims& offered) {
    if (sections_at(from.slot).touches(offered)) {
      offer_in_sections(from, offered);
      return;
    }
    const Dim& dim = rule_.operand(from.slot).dims[from.dim];
    if (const auto cause = bar_to_any_split(dim, offered)) {
      for (const MeshDim mesh_dim : offered)
        lose(from, mesh_dim, *cause, mesh_.shard_count(offered));
      return;
    }
    const FactorId id = rule_.factors_of(dim).front();
    MeshDims& held = answer_.assignment[id];
    bool divides = true;
    Size shards = mesh_.shard_count(held);
    for (int next = held.size(); next < offered.size(); ++next) {
      const MeshDim mesh_dim = offered[next];
      if (taken_.contains(mesh_dim)) {
        lose(from, mesh_dim, Obstacle::Cause::kMeshDimTaken, shards);
        continue;
      }
      shards *= mesh_.size(mesh_dim);
      divides = divides && can_split(rule_.factors[id], shards);
      if (!divides) {
        lose(from, mesh_dim, Obstacle::Cause::kIndivisible, shards);
        continue;
      }
      held.push_back(mesh_dim);
      taken_.insert(mesh_dim);
      answer_.grants.push_back({from, id, mesh_dim});
    }
  }

  [[nodiscard]] const SectionMap& sections_at(Slot slot) const {
    return slot.side == Side::kInput ? call_.input(slot.index).dist.sections
                                     : call_.given_outputs()[slot.index].sections;
  }

  /// Paddle has no sections, so here `infer` keeps whatever it would keep of a plain split.
  [[gnu::noinline]] void offer_in_sections(SlotDim from, const MeshDims& offered) {
    DistAttr layout = DistAttr::replicated(rule_.operand(from.slot).rank());
    layout.dims_mapping[from.dim] = offered;
    for (const MeshDim dim : offered) layout.sections.set(dim, sections_at(from.slot)[dim]);
    Way way = answer_.way();
    if (!rule_.separate_inputs) {
      offer_sectioned_dim(rule_, mesh_, from, layout, way, [&](const Way& extended, FactorId id) {
        return policy_.why_whole(rule_, id) == nullptr || splits_part_by_part(rule_, extended, id);
      });
    }
    for (const MeshDim mesh_dim : offered) {
      const std::optional<FactorId> id = way.factor_on(mesh_dim);
      if (!id || rule_.separate_inputs) {
        answer_.losses.push_back({from.slot, mesh_dim, sections_obstacle(from.dim)});
      } else if (!taken_.contains(mesh_dim)) {
        taken_.insert(mesh_dim);
        answer_.grants.push_back({from, *id, mesh_dim});
        sectioned_ = true;
      } else if (rule_.dim_holding(rule_.operand(from.slot), *id) != from.dim) {
        lose(from, mesh_dim, Obstacle::Cause::kMeshDimTaken, 1);
      }
    }
    answer_.assignment = std::move(way.assignment);
    answer_.sections = std::move(way.sections);
  }

  /// An output stays partial where the inputs, as they are given, split a factor that makes it so.
  void keep_producers(int output, const PartialStatus& wanted) {
    for (int index = 0; index < call_.input_count(); ++index) {
      const Operand& input = rule_.inputs[index];
      for (int dim = 0; dim < input.rank() && !input.shape_only; ++dim) {
        const MeshDims& offered = call_.input(index).dist.dims_mapping[dim];
        if (offered.empty() || input.dims[dim].count == 0) continue;
        const FactorId id = rule_.factors_of(input.dims[dim]).front();
        const auto owed = rule_.owed_over(Slot::output(output), id);
        if (std::all_of(offered.begin(), offered.end(), [&](MeshDim mesh_dim) {
              return wanted.contains(mesh_dim) && owed == wanted[mesh_dim];
            })) {
          offer({Slot::input(index), dim}, offered);
        }
      }
    }
  }

  void lay_out() {
    if (sectioned_) {
      answer_.layouts = sectioned_layouts(rule_, mesh_, answer_.way()).value();
    } else {
      fill_layouts(rule_, answer_.assignment, answer_.layouts);
    }
    for (int index = 0; index < call_.input_count(); ++index) {
      DistAttr& dist = answer_.layouts.inputs[index];
      if (rule_.inputs[index].shape_only) dist = call_.input(index).dist;
      if (!rule_.inputs[index].values_unused) continue;
      const PartialStatus& owed = call_.input(index).dist.partial;
      for (const MeshDim dim : owed.dims() - taken_) dist.partial.set(dim, owed[dim]);
    }
  }

  void pass_partials() {
    const Linearity& linearity = rule_.linear.front();
    const PartialStatus& partial = call_.input(linearity.first).dist.partial;
    for (const MeshDim dim : partial.dims()) {
      pass_partial(rule_, linearity, dim, partial[dim], answer_.layouts);
    }
  }

  const Call& call_;
  const Mesh& mesh_;
  const Rule& rule_;
  const InferPolicy& policy_;
  Answer& answer_;
  MeshDimSet taken_;
  bool sectioned_ = false;
};

}  // namespace

void propagate(const Request& request, Answer& answer) {
  validate_given(request, answer.rule);
  Propagation propagation(request, answer);
  if (request.direction == Direction::kForward) {
    propagation.from_inputs();
  } else {
    propagation.from_outputs();
  }
}

}  // namespace shardlens
