#include "shardlens/tune/slots.hpp"

#include <algorithm>
#include <numeric>

#include "shardlens/model/mesh_roles.hpp"
#include "shardlens/step/batch.hpp"
#include "shardlens/step/edit.hpp"
#include "shardlens/step/kinds.hpp"
#include "shardlens/step/layers.hpp"

namespace shardlens {
namespace {

/// Experts are a stack of matrices in one parameter.
Size count_experts(const Model& model) {
  const std::vector<bool> weights = find_weights(model);
  Size experts = 0;
  for (const ModelOp& op : model.ops) {
    if (!is_product(op) || op.signature->name.starts_with("conv")) continue;
    for (const TensorId id : op.inputs) {
      if (id == kNoTensor || !weights[id]) continue;
      const ModelTensor& weight = model.tensors[id];
      if (weight.role == TensorRole::kParameter && weight.shape.size() == 3) {
        experts = std::gcd(experts, weight.shape[0]);
      }
    }
  }
  return experts;
}

/// The dim of the first input that the role `context` splits.
Size context_length(const Model& model) {
  if (const auto tokens = sequence_length(model, model.roles)) return *tokens;
  for (const ModelTensor& tensor : model.tensors) {
    if (tensor.role != TensorRole::kInput || tensor.shape.empty()) continue;
    return tensor.shape.size() < 3 ? 0 : tensor.shape[tensor.shape.size() == 3 ? 1 : 2];
  }
  return 0;
}

}  // namespace

ModelOutline outline_of(Model model) {
  mark_layers(model);
  return {.layers = layer_count(model),
          .sequence = context_length(model),
          .experts = count_experts(model),
          .heads = model.usual_styles.heads,
          .key_value_heads = model.usual_styles.key_value_heads,
          .takes_tokens = sequence_length(model, model.roles).has_value(),
          .stores_scores = std::none_of(model.ops.begin(), model.ops.end(), is_fused_attention) &&
                           std::any_of(model.ops.begin(), model.ops.end(),
                                       [](const ModelOp& op) { return is_op(op, "softmax"); })};
}

std::vector<MeshSlot> customary_slots(const ModelOutline& outline) {
  std::vector<MeshSlot> slots;
  if (outline.layers > 1) slots.push_back({"pp", {Role::kPipeline}});
  slots.push_back({"dp", {Role::kData}});
  slots.push_back({"fsdp", {Role::kFsdp}});
  if (outline.experts > 1) slots.push_back({"ep", {Role::kExpert}});
  if (outline.sequence > 1) slots.push_back({"cp", {Role::kContext}});
  slots.push_back({.name = "tp", .roles = {Role::kTensor}, .may_split_sequence = true});
  return slots;
}

std::vector<MeshSlot> slots_of(const Mesh& mesh, const Roles& roles) {
  std::vector<MeshSlot> slots;
  for (const MeshDim dim : mesh.dims()) {
    slots.push_back({.name = mesh.dim_names().empty() ? "" : mesh.dim_names()[dim.index()],
                     .roles = roles.of(dim),
                     .size = mesh.size(dim),
                     .kept = true});
  }
  return slots;
}

void give_customary_roles(std::vector<MeshSlot>& slots) {
  for (int index = 0; index < length(slots); ++index) {
    MeshSlot& slot = slots[index];
    if (!slot.roles.empty()) continue;
    if (const std::optional<Role> role = customary_role(slot.name)) {
      slot.roles = {*role};
      slot.may_split_sequence = role == Role::kTensor;
    } else if (slot.size != 1) {
      refuse(ErrorCode::kInvalidMesh, {"mesh"}, "Nothing says what mesh dim ",
             slot.name.empty() ? cat(index) : in_quotes(slot.name), " is for. Give it a role ",
             "under \"roles\", or one of the names dp, fsdp, tp, cp, ep and pp.");
    }
  }
}

void add_missing_slots(std::vector<MeshSlot>& slots, const ModelOutline& outline) {
  std::vector<MeshSlot> customary;
  for (const MeshSlot& usual : customary_slots(outline)) {
    const auto given = std::find_if(slots.begin(), slots.end(), [&](const MeshSlot& slot) {
      return slot.name == usual.name || slot.roles.contains(usual.roles[0]);
    });
    customary.push_back(given == slots.end() ? usual : *given);
    if (given != slots.end()) slots.erase(given);
  }
  slots.insert(slots.end(), customary.begin(), customary.end());
  for (MeshSlot& slot : slots) slot.kept = false;
}

}  // namespace shardlens
