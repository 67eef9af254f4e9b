#pragma once

#include "shardlens/check/graph_change.hpp"
#include "shardlens/formats/plan_stack.hpp"
#include "shardlens/model/program.hpp"
#include "shardlens/render/layout_text.hpp"

namespace shardlens {

/// All that a plan says about a model, in words, to set beside what another says.
class PlanSettings {
 public:
  /// By name, in the order in which they are to be shown.
  using List = std::vector<std::pair<std::string, std::string>>;

  PlanSettings(const LoadedModel& loaded, Notation notation);

  /// These come from the program, as pins imply roles.
  void take_mesh_and_roles(const Program& program);

  [[nodiscard]] bool trains() const { return !training_.empty(); }
  /// Folded by layer.
  [[nodiscard]] std::vector<SettingChange> changes_from(const PlanSettings& before) const;

 private:
  List mesh_and_roles_;
  List step_;
  List training_;
  std::string machine_name_;
  List machine_;
  List by_tensor_;
};

}  // namespace shardlens
