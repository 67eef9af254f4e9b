#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shardlens/core/shape.hpp"
#include "shardlens/json/value.hpp"

namespace shardlens {

/// A name that stands for those like it in repeated layers.
struct FoldedName {
  std::string first;
  std::string last = first;
};

/// Something that two plans say differently: the mesh, a role, an option, or a tensor's pin.
struct SettingChange {
  FoldedName name;
  /// Empty where a plan says nothing.
  std::string before;
  std::string after;
  /// How many there are like it, in repeated layers.
  int count = 1;
};

/// When a collective runs, and what it sends in a step.
struct CollectiveUse {
  std::string phase;
  FoldedName consumer;
  Size bytes = 0;
};

/// A collective that two results do not have alike.
struct ChangedCollective {
  std::string kind;
  /// The mesh dims, by name where the result has names.
  std::string over;
  FoldedName tensor;
  CollectiveUse use;
  /// In the earlier result, if that has it too.
  std::optional<CollectiveUse> earlier_use;
  /// Empty where the result does not say, as a golden file does not.
  std::string source;
  std::string reason;
  int count = 1;
};

struct TotalChange {
  std::string name;
  /// Nothing where a result lacks it, as one with no machine lacks `seconds`.
  std::optional<double> before;
  std::optional<double> after;
  /// Its figures are 1 for yes and 0 for no.
  bool is_flag = false;
  /// It has grown by more than it may, or it is a flag that no longer holds.
  bool exceeds = false;

  /// Whether it is bytes sent, FLOPs, memory or time.
  [[nodiscard]] bool is_cost() const;
};

/// What differs between two results of `graph`.
struct GraphChange {
  std::vector<SettingChange> settings;
  /// Each with the largest change in bytes first.
  std::vector<ChangedCollective> lost;
  std::vector<ChangedCollective> gained;
  std::vector<ChangedCollective> changed;
  /// Every one, changed or not, and then the bytes over each set of mesh dims.
  std::vector<TotalChange> totals;
  /// What the reviewer should know of the later plan, in whole sentences.
  std::vector<std::string> warnings;
  /// The share by which each cost may grow, if that is limited.
  std::optional<double> max_growth;

  [[nodiscard]] bool has_same_collectives() const;
  [[nodiscard]] bool grows_too_much() const;
};

/// The collectives and totals of two results, or of a golden one and a result. Collectives are
/// paired by what they are, in any order.
GraphChange change_between(JsonValue before, JsonValue after);

/// Makes one of each group whose names differ only in the number of their layer.
std::vector<SettingChange> folded_by_layer(std::vector<SettingChange> settings);

/// Marks the costs that grow by more than `share`, and a step that no longer fits.
void limit_growth(GraphChange& change, double share);

}  // namespace shardlens
