#pragma once

#include "shardlens/tune/job.hpp"

namespace shardlens {

ModelOutline outline_of(Model model);

/// A slot for each role that the model has a use for, in the customary order.
std::vector<MeshSlot> customary_slots(const ModelOutline& outline);

/// A slot for each dim of a mesh, at its size.
std::vector<MeshSlot> slots_of(const Mesh& mesh, const Roles& roles);

/// Gives each slot that has no role the one that its name stands for. Refuses another name.
void give_customary_roles(std::vector<MeshSlot>& slots);

/// Adds the customary slots for the roles that none has, and puts all in the customary order.
void add_missing_slots(std::vector<MeshSlot>& slots, const ModelOutline& outline);

}  // namespace shardlens
