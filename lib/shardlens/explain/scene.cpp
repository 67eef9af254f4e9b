#include "shardlens/explain/scene.hpp"

#include "shardlens/explain/explain.hpp"
#include "shardlens/ops/paddle_warning.hpp"
#include "shardlens/rule/given.hpp"
#include "shardlens/rule/halo.hpp"
#include "shardlens/rule/notation.hpp"
#include "shardlens/rule/sectioned.hpp"

namespace shardlens {
namespace {

SceneTensor scene_tensor_at(const Request& request, const Answer& answer, Slot slot) {
  const Operand& operand = answer.rule.operand(slot);
  SceneTensor shown{Tensor(operand.shape(), operand.dtype), slot,
                    given_layout(request, answer.rule, slot)};
  shown.tensor.name = name_at(request.call, answer.rule, slot);
  shown.tensor.dist = layout_at(answer.layouts, slot);
  if (shown.given == shown.tensor.dist) shown.given.reset();
  return shown;
}

std::string describe_factor_role(const Answer& answer, FactorId id) {
  const Factor& factor = answer.rule.factors[id];
  const bool declined = answer.policy.why_whole(answer.rule, id) != nullptr;
  if (declined && factor.needs_distributed_kernel() && answer.assignment[id].empty()) {
    return "stays whole";
  }
  switch (factor.kind) {
    case FactorKind::kParallel: return "";
    case FactorKind::kReduced: return std::string(name_of(factor.reduction));
    case FactorKind::kWhole: return "stays whole";
    case FactorKind::kExchanging: return has_halo(answer.rule, id) ? "halo" : "reduced inside";
  }
  return "";
}

std::vector<Link> factor_links(const Answer& answer, const std::vector<SceneTensor>& tensors) {
  const Rule& rule = answer.rule;
  std::vector<Link> links;
  for (std::string& name : factor_names(rule)) {
    const FactorId id = length(links);
    links.push_back({std::move(name), describe_factor_role(answer, id), {}, answer.assignment[id]});
  }
  for (FactorId id = 0; id < length(links); ++id) {
    if (splits_part_by_part(rule, answer.way(), id)) links[id].detail = "part by part";
  }
  for (const SceneTensor& shown : tensors) {
    const Operand& operand = rule.operand(shown.slot);
    for (int dim = 0; dim < operand.rank(); ++dim) {
      for (const FactorId id : rule.parts_of(operand.dims[dim])) {
        links[id].dims.push_back({shown.slot, dim});
      }
    }
  }
  std::erase_if(links, [](const Link& link) { return link.dims.empty(); });
  return links;
}

Link dim_trans_link(const DimTrans& trans, Slot source) {
  Link link{"Singleton", "", {}, {}};
  Axes sources;
  if (const auto* kept = std::get_if<InputDim>(&trans)) {
    link.name = "InputDim";
    sources = {kept->dim};
  } else if (const auto* merged = std::get_if<Flatten>(&trans)) {
    link.name = "Flatten";
    sources = merged->dims;
  } else if (const auto* cut = std::get_if<Split>(&trans)) {
    link.name = "Split";
    link.detail = cat('(', join(cut->pieces), "), ", cut->piece);
    sources = cut->dims;
  }
  for (const int dim : sources) link.dims.push_back({source, dim});
  return link;
}

std::vector<Link> view_links(const Answer& answer) {
  std::vector<Link> links;
  for (const DimTrans& trans : *answer.rule.view) {
    const int dim = length(links);
    Link& link = links.emplace_back(dim_trans_link(trans, Slot::input(answer.rule.view_input)));
    link.dims.push_back({Slot::output(0), dim});
    link.mesh_dims = answer.layouts.outputs[0].dims_mapping[dim];
  }
  return links;
}

}  // namespace

Tensor SceneTensor::as_given() const {
  Tensor before = tensor;
  if (given) before.dist = *given;
  return before;
}

MeshDims SceneTensor::dropped(int dim) const {
  if (!given) return {};
  return MeshDims(given->dims_mapping[dim].as_set() - tensor.dist.dims_mapping[dim].as_set());
}

Scene scene_of(const Request& request, const Answer& answer) {
  Scene scene;
  scene.mesh = request.mesh;
  scene.op = request.call.op();
  scene.direction = request.direction;
  scene.warning = warning_for_people(request, answer);
  scene.notes = request.notes;
  const auto add = [&](Slot slot) {
    if (answer.rule.operand(slot).present) {
      scene.tensors.push_back(scene_tensor_at(request, answer, slot));
    }
  };
  for (int i = 0; i < answer.rule.inputs.size(); ++i) add(Slot::input(i));
  for (int i = 0; i < answer.rule.outputs.size(); ++i) add(Slot::output(i));
  scene.links = answer.rule.view ? view_links(answer) : factor_links(answer, scene.tensors);
  for (Reason& reason : explain(request, answer).reasons) {
    scene.reasons.push_back(std::move(reason.text));
  }
  return scene;
}

Scene scene_of(const Mesh& mesh, const std::vector<Tensor>& tensors) {
  Scene scene;
  scene.mesh = mesh;
  for (Tensor tensor : tensors) {
    const int index = length(scene.tensors);
    if (tensor.name.empty()) tensor.name = tensors.size() == 1 ? "x" : cat('x', index);
    try {
      validate_shape(tensor.shape, tensor.name);
    } catch (const Error& error) {
      throw error.within({"inputs", index, "shape"});
    }
    try {
      validate_dist_attr(tensor.dist, tensor.rank(), mesh, tensor.name);
    } catch (const Error& error) {
      throw error.within({"inputs", index});
    }
    scene.tensors.push_back({std::move(tensor), Slot::input(index), std::nullopt});
  }
  return scene;
}

}  // namespace shardlens
