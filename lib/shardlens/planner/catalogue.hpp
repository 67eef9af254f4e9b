#pragma once

#include <span>
#include <unordered_set>

#include "shardlens/model/key.hpp"
#include "shardlens/planner/layout_pool.hpp"
#include "shardlens/rule/flops.hpp"

namespace shardlens {

struct Candidate;

struct WayHash {
  std::size_t operator()(const Way& way) const { return hash_of(way); }
};

/// Operators that are alike in type, attributes and shapes, as those of repeated layers are.
/// They share one rule and its ways.
struct OpKind {
  Rule rule;
  WantedOutputs wanted_outputs;
  /// Unsplit. An operator with any is heavy: it multiplies matrices, in some guise.
  double flops = 0;
  Candidate* idle = nullptr;
  /// By the hash of the way, which is too large to keep twice.
  std::unordered_multimap<std::size_t, Candidate*> known;
  std::unordered_set<Way, WayHash> invalid;

  [[nodiscard]] bool heavy() const { return flops > 0; }
};

/// One valid way to run a kind of operator, with all that follows from it.
struct Candidate {
  OpKind* kind = nullptr;
  /// Position among all candidates.
  int id = 0;
  Way way;
  Launch launch;

  [[nodiscard]] LayoutId layout(Slot slot) const {
    return slot.side == Side::kInput ? launch.inputs[slot.index] : launch.outputs[slot.index];
  }

  /// What the catalogue has been asked about it. Each list is short.
  struct Answers {
    template <typename Question, typename Answer = Candidate*>
    using List = std::vector<std::pair<Question, Answer>>;

    List<MeshDimSet> without;
    List<MeshDim, std::vector<Candidate*>> alternatives;
    List<std::pair<Slot, LayoutId>> offered;
    List<std::pair<const OpKind*, MeshDimSet>> mirrored;
  };
  Answers answers;
};

/// Makes kinds and their candidates on demand, owns them, and remembers what was asked before.
class Catalogue {
 public:
  Catalogue(const Mesh& mesh, LayoutPool& layouts) : mesh_(mesh), layouts_(layouts) {}

  OpKind& kind_of(const Model& model, const ModelOp& op);
  /// Null if the way is not valid.
  Candidate* find(OpKind& kind, const Way& way);
  /// For layouts that do not follow from the way alone, as `infer`'s may not.
  Candidate& add(OpKind& kind, const Way& way, const Layouts& layouts);

  /// With those mesh dims idle, and with them any split that depended on them.
  Candidate& without(Candidate& candidate, MeshDimSet mesh_dims);
  /// It, and the candidates that differ from it only in what `mesh_dim` does.
  std::span<Candidate* const> alternatives(Candidate& candidate, MeshDim mesh_dim);
  /// Extended by as many of an operand's splits as it can keep.
  Candidate& offered(Candidate& candidate, Slot slot, LayoutId layout);
  /// Of a gradient: split as `forward` is, and letting a partial sum through on those of `passing`
  /// where it can.
  Candidate& mirrored(OpKind& gradient, Candidate& forward, MeshDimSet passing);

 private:
  Candidate* passing_sum(Candidate& candidate, MeshDim mesh_dim);

  const Mesh& mesh_;
  LayoutPool& layouts_;
  std::unordered_map<std::string, OpKind> kinds_;
  std::deque<Candidate> candidates_;
  std::string key_;
};

}  // namespace shardlens
