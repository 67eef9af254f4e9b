#include "shardlens/strategy/ways.hpp"

#include "shardlens/reshard/plan.hpp"

namespace shardlens {
namespace {

MeshDims with_inserted(const MeshDims& dims, int position, MeshDim dim) {
  MeshDims longer;
  for (int i = 0; i <= dims.size(); ++i) {
    longer.push_back(i == position ? dim : dims[i < position ? i : i - 1]);
  }
  return longer;
}

class WayWalk {
 public:
  WayWalk(const Request& request, const Rule& rule, int limit,
          const std::function<void(WayToRun)>& visit)
      : request_(request), rule_(rule), visit_(visit), tries_left_(limit) {
    for (const MeshDim dim : request.mesh.dims()) {
      if (request.mesh.size(dim) > 1) mesh_dims_.push_back(dim);
    }
  }

  bool run() {
    constexpr int kLeadingInputs = 8;
    for (int i = 0; i < std::min(rule_.inputs.size(), kLeadingInputs); ++i) follow_inputs_from(i);
    assignment_ = Assignment(rule_.factors.size());
    assign(0);
    return tries_left_ >= 0;
  }

 private:
  [[nodiscard]] bool is_read(int input) const {
    return rule_.inputs[input].present && !rule_.inputs[input].shape_only;
  }

  /// These are the likeliest to be cheap, so a walk that is cut short must have them.
  void follow_inputs_from(int leader) {
    assignment_ = Assignment(rule_.factors.size());
    for (int turn = 0; turn < rule_.inputs.size(); ++turn) {
      const int input = (leader + turn) % rule_.inputs.size();
      if (!is_read(input)) continue;
      const DistAttr given = without_unit_dims(request_.call.input(input).dist, request_.mesh);
      for (int dim = 0; dim < given.dims_mapping.size(); ++dim) {
        offer_dim(rule_, request_.mesh, rule_.inputs[input].dims[dim], given.dims_mapping[dim],
                  assignment_);
      }
    }
    finish_assignment();
  }

  void assign(int next) {
    if (tries_left_ < 0) return;
    if (next == mesh_dims_.size()) {
      finish_assignment();
      return;
    }
    const MeshDim dim = mesh_dims_[next];
    assign(next + 1);
    for (FactorId id = 0; id < rule_.factors.size(); ++id) {
      const MeshDims held = assignment_[id];
      const Size shards = request_.mesh.shard_count(held) * request_.mesh.size(dim);
      if (!can_split(rule_.factors[id], shards)) continue;
      for (int position = held.size(); position >= 0; --position) {
        assignment_[id] = with_inserted(held, position, dim);
        assign(next + 1);
      }
      assignment_[id] = held;
    }
  }

  void finish_assignment() {
    if (is_valid(rule_, request_.mesh, assignment_)) {
      pass_partials(0, layouts_of(rule_, assignment_));
    } else {
      --tries_left_;
    }
  }

  /// The reductions that the inputs of a linearity came owing on a mesh dim.
  [[nodiscard]] SmallVector<Reduction, 2> owed_by(const Linearity& linearity, MeshDim dim) const {
    SmallVector<Reduction, 2> owed;
    for (int i = linearity.first; i < linearity.last; ++i) {
      if (!is_read(i)) continue;
      const PartialStatus& partial = request_.call.input(i).dist.partial;
      if (partial.contains(dim) && !owed.contains(partial[dim])) owed.push_back(partial[dim]);
    }
    return owed;
  }

  void pass_partials(int next, const Layouts& layouts) {
    if (tries_left_ < 0) return;
    if (next == mesh_dims_.size()) {
      if (--tries_left_ >= 0) visit_(way_of(request_, rule_, assignment_, layouts));
      return;
    }
    for (const Linearity& linearity : rule_.linear) {
      for (const Reduction reduction : owed_by(linearity, mesh_dims_[next])) {
        Layouts passed = layouts;
        if (pass_partial(rule_, linearity, mesh_dims_[next], reduction, passed)) {
          pass_partials(next + 1, passed);
        }
      }
    }
    pass_partials(next + 1, layouts);
  }

  const Request& request_;
  const Rule& rule_;
  const std::function<void(WayToRun)>& visit_;
  int tries_left_;
  MeshDims mesh_dims_;
  Assignment assignment_;
};

}  // namespace

WayToRun way_of(const Request& request, const Rule& rule, const Assignment& assignment,
                Layouts layouts) {
  WayToRun way{std::move(layouts)};
  for (int i = 0; i < rule.inputs.size(); ++i) {
    if (rule.inputs[i].present && rule.inputs[i].shape_only) {
      way.layouts.inputs[i] = request.call.input(i).dist;
    }
  }
  for (FactorId id = 0; id < assignment.size(); ++id) {
    way.communicates = way.communicates || (rule.factors[id].kind == FactorKind::kCommunicating &&
                                            request.mesh.shard_count(assignment[id]) > 1);
  }
  return way;
}

bool for_each_way(const Request& request, const Rule& rule, int limit,
                  const std::function<void(WayToRun)>& visit) {
  return WayWalk(request, rule, limit, visit).run();
}

}  // namespace shardlens
