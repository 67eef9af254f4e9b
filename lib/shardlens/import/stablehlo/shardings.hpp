#pragma once

#include "shardlens/import/builder.hpp"
#include "shardlens/import/stablehlo/syntax.hpp"
#include "shardlens/model/plan.hpp"
#include "shardlens/notation/tiling.hpp"

namespace shardlens {

/// A program's mesh, and its shardings as layouts on it. A sharding is known by its place in the
/// text.
class HloShardings {
 public:
  HloShardings(const HloModule& module, ModelBuilder& builder);

  /// Refined, if a sharding uses a part of one of its dims.
  [[nodiscard]] const std::optional<Mesh>& mesh() const { return mesh_; }
  /// Shardy has laid out every value, so one with no sharding is replicated.
  [[nodiscard]] bool is_propagated() const { return is_propagated_; }

  /// The shardings in the first of these attributes: one, or one for each value.
  [[nodiscard]] static std::vector<Lexer> listed(const HloAttributes& attributes,
                                                 std::string_view names);
  /// Nothing, with a warning, for one that no layout on the mesh can stand for.
  [[nodiscard]] std::optional<LayoutPin> pin_of(const Lexer& sharding, const Shape& shape) const;
  /// `{"x", "y"}`
  [[nodiscard]] MeshDimSet axes_of(Lexer axes) const;

  /// The attributes that hold the shardings of an operator's results, or of an argument.
  static constexpr std::string_view kOfResults =
      "sdy.sharding out_sharding out_shardings sharding mhlo.sharding";

 private:
  void choose_mesh(const HloModule& module);
  void collect(const HloRegion& region, std::vector<Tiling>& tilings);
  void collect(const HloAttributes& attributes, std::vector<Tiling>& tilings) const;
  [[nodiscard]] std::optional<Tiling> tiling_of(Lexer sharding) const;

  ModelBuilder& builder_;
  Mesh given_;
  std::optional<Mesh> mesh_;
  /// Whether each mesh of the program is `given_`.
  std::map<std::string, bool, std::less<>> is_given_;
  bool is_propagated_ = false;
};

}  // namespace shardlens
