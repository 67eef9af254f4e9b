#include "shardlens/planner/catalogue.hpp"

#include "shardlens/rule/exchange.hpp"
#include "shardlens/step/op_rule.hpp"

namespace shardlens {
namespace {

template <typename Question, typename Answer, typename WorkOut>
const Answer& remembered(std::vector<std::pair<Question, Answer>>& answers,
                         const Question& question, const WorkOut& work_out) {
  for (const auto& [asked, answer] : answers) {
    if (asked == question) return answer;
  }
  Answer answer = work_out();
  return answers.emplace_back(question, std::move(answer)).second;
}

}  // namespace

OpKind& Catalogue::kind_of(const Model& model, const ModelOp& op) {
  key_.clear();
  append_op_key(key_, model, op);
  const auto [entry, is_new] = kinds_.try_emplace(key_);
  OpKind& kind = entry->second;
  if (!is_new) return kind;
  kind.rule = rule_of(model, op);
  const bool is_gradient = op.signature != nullptr && op.signature->forward != nullptr;
  for (int i = 0; is_gradient && i < kind.rule.outputs.size(); ++i) {
    kind.wanted_outputs.push_back(tensor_at(op.outputs, i) != kNoTensor);
  }
  kind.flops = flops_of(kind.rule, mesh_, idle_way(kind.rule), kind.wanted_outputs);
  kind.idle = find(kind, idle_way(kind.rule));
  return kind;
}

Candidate* Catalogue::find(OpKind& kind, const Way& way) {
  const std::size_t hash = hash_of(way);
  for (auto [entry, end] = kind.known.equal_range(hash); entry != end; ++entry) {
    if (entry->second->way == way) return entry->second;
  }
  if (kind.invalid.contains(way)) return nullptr;
  if (const auto layouts = layouts_of(kind.rule, mesh_, way)) {
    return kind.known.emplace(hash, &add(kind, way, *layouts))->second;
  }
  kind.invalid.insert(way);
  return nullptr;
}

Candidate& Catalogue::add(OpKind& kind, const Way& way, const Layouts& layouts) {
  const Rule& rule = kind.rule;
  Launch launch;
  for (int i = 0; i < rule.inputs.size(); ++i) {
    const bool is_read = rule.inputs[i].present && !rule.inputs[i].shape_only;
    launch.inputs.push_back(is_read ? layouts_.add(layouts.inputs[i]) : kNoLayout);
  }
  for (const DistAttr& output : layouts.outputs) launch.outputs.push_back(layouts_.add(output));
  launch.split = way.split_dims();
  launch.exchanges = exchanges_of(rule, mesh_, way);
  launch.products = products_of(rule, mesh_, way, kind.wanted_outputs);
  for (const MatrixProduct& product : launch.products) launch.flops += product.flops();
  launch.model_flops = kind.flops;
  if (rule.view) launch.viewed_input = rule.view_input;
  return candidates_.emplace_back(
      Candidate{&kind, length(candidates_), way, std::move(launch), {}});
}

Candidate& Catalogue::without(Candidate& candidate, MeshDimSet mesh_dims) {
  return *remembered(candidate.answers.without, mesh_dims, [&] {
    Way way = candidate.way;
    for (const MeshDim dim : mesh_dims) way = way.without(dim);
    if (Candidate* found = find(*candidate.kind, way)) return found;
    Candidate* kept = candidate.kind->idle;
    for (int i = 0; i < candidate.launch.outputs.size(); ++i) {
      kept = &offered(*kept, Slot::output(i),
                      layouts_.coarsened(candidate.launch.outputs[i], mesh_.dims() - mesh_dims));
    }
    return kept;
  });
}

std::span<Candidate* const> Catalogue::alternatives(Candidate& candidate, MeshDim mesh_dim) {
  return remembered(candidate.answers.alternatives, mesh_dim, [&] {
    std::vector<Candidate*> found;
    for (const Way& way :
         shardlens::alternatives(candidate.kind->rule, mesh_, candidate.way, mesh_dim)) {
      found.push_back(find(*candidate.kind, way));
    }
    return found;
  });
}

Candidate& Catalogue::offered(Candidate& candidate, Slot slot, LayoutId layout) {
  if ((layouts_.split_dims(layout) - candidate.launch.split).empty()) return candidate;
  return *remembered(candidate.answers.offered, std::pair(slot, layout), [&] {
    Way way = candidate.way;
    offer_layout(candidate.kind->rule, mesh_, slot, layouts_[layout], way);
    Candidate* found = find(*candidate.kind, way);
    return found == nullptr ? &candidate : found;
  });
}

Candidate& Catalogue::mirrored(OpKind& gradient, Candidate& forward, MeshDimSet passing) {
  const std::pair<const OpKind*, MeshDimSet> question(&gradient, passing);
  return *remembered(forward.answers.mirrored, question, [&] {
    Candidate* mirror = passing.empty()
                            ? find(gradient, gradient_way(gradient.rule, mesh_, forward.way))
                            : &mirrored(gradient, forward, {});
    if (mirror == nullptr) mirror = gradient.idle;
    for (const MeshDim dim : passing) {
      if (Candidate* other = passing_sum(*mirror, dim)) mirror = other;
    }
    return mirror;
  });
}

/// The first of its alternatives that lets a partial sum through, or null.
Candidate* Catalogue::passing_sum(Candidate& candidate, MeshDim mesh_dim) {
  const Rule& rule = candidate.kind->rule;
  const PassedPartial* passed = candidate.way.passed_on(mesh_dim);
  if (passed != nullptr && passed->reduction == Reduction::kSum) return &candidate;
  for (int linearity = 0; linearity < rule.linear.size(); ++linearity) {
    if (!rule.linear[linearity].passes(Reduction::kSum)) continue;
    Way way = candidate.way.without(mesh_dim);
    way.passed.push_back({mesh_dim, linearity, Reduction::kSum});
    std::sort(way.passed.begin(), way.passed.end(),
              [](const auto& a, const auto& b) { return a.mesh_dim < b.mesh_dim; });
    if (Candidate* found = find(*candidate.kind, way)) return found;
  }
  return nullptr;
}

}  // namespace shardlens
