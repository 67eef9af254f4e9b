#pragma once

#include "shardlens/import/stablehlo/locations.hpp"
#include "shardlens/import/stablehlo/node.hpp"
#include "shardlens/import/stablehlo/shardings.hpp"

namespace shardlens {

/// Runs through a program from `main`, with calls and the bodies of control flow inlined.
/// importer.cpp has plain operators and pins; control_flow.cpp has what runs a region.
class HloImporter {
 public:
  explicit HloImporter(const HloModule& module);
  Model run();

 private:
  /// The values that a region can see.
  struct Scope {
    const Scope* outer = nullptr;
    /// What the names of its values begin with.
    std::string_view function;
    std::unordered_map<HloUse, Value, HloUseHash> values;

    [[nodiscard]] Value find(HloUse use) const;
  };

  /// Where in the user's program the current operator stands.
  struct Site {
    std::string_view name;
    std::string_view module;
    std::string_view source;
  };

  Values run_region(const HloRegion& region, Scope scope, const Values& arguments);
  void run_op(const HloOp& op, Scope& scope);
  HloNode node_of(const HloOp& op, const Scope& scope, const Site& site);
  void stand_at(const Site& site, std::string_view type);
  Values convert(HloNode& node, const Scope& scope);
  Values convert_plain(HloNode& node);
  /// Says so where XLA has to gather a laid-out operand, and keeps its other splits where they are.
  void gather_as_xla_does(HloNode& node);
  /// Gives all of a node's inputs and results the same leading sizes.
  void align_leads(HloNode& node) const;

  /// `shardings[index]` for a value of this shape, or what no sharding means here.
  [[nodiscard]] std::optional<LayoutPin> pin_at(const std::vector<Lexer>& shardings,
                                                std::size_t index, const Shape& shape,
                                                bool absent_is_replicated) const;
  /// A value that is not new is copied, so that its other readers keep their freedom.
  Value pinned(Value value, const std::optional<LayoutPin>& pin);
  Values pinned(Values values, const std::vector<HloArgument>& declared);

  Values call(const HloNode& node);
  Values loop(const HloNode& node, const Scope& scope);
  Values run_trip(const HloNode& node, const Scope& scope, const Values& start, Size trips);
  Values branch(const HloNode& node, const Scope& scope);
  Values shard_map(const HloNode& node, const Scope& scope);

  const HloModule& module_;
  ModelBuilder builder_;
  HloLocations locations_;
  HloShardings shardings_;
  Mesh mesh_;
  /// Of the call or loop around the current operator.
  Site caller_;
  MeshDimSet manual_;
  int lead_ = 0;
  int depth_ = 0;
  /// The builder has stood at other operators since the current one began.
  bool has_run_region_ = false;
  /// What runs though no result needs it.
  Values conditions_;
};

}  // namespace shardlens
