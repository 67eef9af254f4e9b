#pragma once

#include <deque>
#include <unordered_map>

#include "shardlens/model/program.hpp"

namespace shardlens {

/// Keeps each distinct layout once, so that layouts compare and hash as integers.
class LayoutPool {
 public:
  LayoutId add(const DistAttr& dist);
  LayoutId replicated(int rank);
  /// The reference stays good as layouts are added.
  const DistAttr& operator[](LayoutId id) const { return layouts_[id]; }
  [[nodiscard]] MeshDimSet split_dims(LayoutId id) const { return split_dims_[id]; }
  [[nodiscard]] std::vector<DistAttr> all() const { return {layouts_.begin(), layouts_.end()}; }

  // None of these results owes a reduction.

  /// Only the splits over `kept`.
  LayoutId restricted(LayoutId id, MeshDimSet kept);
  /// On each dim, the splits up to the first that is not over `kept`: what a gather can reach.
  LayoutId coarsened(LayoutId id, MeshDimSet kept);
  /// The finest layout from which both can be sliced.
  LayoutId shared(LayoutId a, LayoutId b);
  /// `held` with whatever splits of `offered` extend its own.
  LayoutId refined(LayoutId held, LayoutId offered);

  /// Whether a mesh dim splits neither, or is the outermost split of the same dim in both.
  [[nodiscard]] bool agree_on(LayoutId a, LayoutId b, MeshDim mesh_dim) const;

 private:
  /// Results by their two arguments. A model asks the same of every layer.
  using Answers = std::unordered_map<std::uint64_t, LayoutId>;

  template <typename Change>
  LayoutId changed(Answers& answers, LayoutId id, int other, const Change& change);

  std::deque<DistAttr> layouts_;
  std::vector<MeshDimSet> split_dims_;
  std::unordered_map<DistAttr, LayoutId> ids_;
  std::vector<LayoutId> replicated_;
  Answers restricted_;
  Answers shared_;
  Answers refined_;
};

/// Two layouts as one key.
inline std::uint64_t layout_pair_key(LayoutId from, LayoutId to) {
  return static_cast<std::uint64_t>(from) << 32U | static_cast<std::uint32_t>(to);
}

}  // namespace shardlens
