#include "shardlens/explain/wording.hpp"

#include "shardlens/core/shard.hpp"
#include "shardlens/rule/given.hpp"
#include "shardlens/rule/halo.hpp"
#include "shardlens/rule/notation.hpp"
#include "shardlens/rule/sectioned.hpp"

namespace shardlens {
namespace {

constexpr std::string_view kFrameworkSaysSo = "Paddle's rule has it so";

void append_pieces(std::string& out, const Shape& sizes) {
  out += '(';
  append_joined(out, sizes);
  out += ')';
}

}  // namespace

Wording::Wording(const Request& request, const Answer& answer)
    : request_(request), answer_(answer), rule_(answer.rule) {
  // A view is explained by its DimTrans, and never names a factor.
  if (!rule_.view) factor_names_ = shardlens::factor_names(rule_);
}

std::string Wording::name(Slot slot) const { return name_at(request_.call, rule_, slot); }

void Wording::append_dim(std::string& out, SlotDim at) const {
  append_all(out, name(at.slot), " dim ", at.dim);
}

const Grant* Wording::grant_of(MeshDim mesh_dim) const {
  const auto* grant = std::find_if(answer_.grants.begin(), answer_.grants.end(),
                                   [&](const Grant& made) { return made.mesh_dim == mesh_dim; });
  return grant == answer_.grants.end() ? nullptr : grant;
}

DimTrans Wording::fate_of(SlotDim at) const {
  const Slot source = Slot::input(rule_.view_input);
  if (at.slot != source) return (*rule_.view)[at.dim];
  return invert(*rule_.view, rule_.operand(source).shape())[at.dim];
}

void Wording::append_loss(std::string& out, SlotDim at, MeshDim mesh_dim) const {
  for (const Loss& loss : answer_.losses) {
    if (loss.slot == at.slot && loss.obstacle.dim == at.dim && loss.mesh_dim == mesh_dim) {
      append_cause(out, loss);
      return;
    }
  }
  // The tensor had no say, but what would have stopped it anyway is the better reason.
  const Dim& dim = dim_at(at);
  if (dim.count == 0) {
    append_cause(out, {at.slot, mesh_dim, {Obstacle::Cause::kNoFactor, at.dim}});
  } else if (const char* reason = answer_.policy.why_whole(rule_, rule_.factors_of(dim).front())) {
    out += reason;
  } else {
    append_outvoted(out, at);
  }
}

void Wording::append_outvoted(std::string& out, SlotDim at) const {
  const FactorId id = rule_.factors_of(dim_at(at)).front();
  const MeshDims& held = answer_.assignment[id];
  if (!held.empty()) {
    out += "it must match ";
    append_dim(out, grant_of(held[0])->from);
    append_all(out, ", which is split over ", request_.mesh.label(held));
    return;
  }
  if (request_.direction == Direction::kReverse) {
    out += "in reverse the outputs decide, and they leave it whole";
    return;
  }
  std::vector<std::string> deciders;
  for (const int index : answer_.policy.deciders) {
    if (Slot::input(index) == at.slot) break;
    if (rule_.inputs[index].present) deciders.push_back(name(Slot::input(index)));
  }
  if (deciders.empty() || answer_.policy.deciders.contains(at.slot.index)) {
    out += kFrameworkSaysSo;
  } else {
    append_all(out, "the layout follows ", join(deciders, " and "), ", and there it stays whole");
  }
}

void Wording::append_cause(std::string& out, const Loss& loss) const {
  switch (loss.obstacle.cause) {
    case Obstacle::Cause::kNoFactor:
      out += rule_.view ? "it has size 1, and the other side has no such dim"
                        : "it has size 1, and every device needs that one element";
      break;
    case Obstacle::Cause::kWhole: out += loss.obstacle.reason; break;
    case Obstacle::Cause::kMinor:
      append_merge(out, loss.from());
      out += ", and only the first dim of a merge can stay split";
      break;
    case Obstacle::Cause::kIndivisible: append_indivisible(out, loss); break;
    case Obstacle::Cause::kMeshDimTaken:
      append_dim(out, grant_of(loss.mesh_dim)->from);
      out += " asked for it first, and a mesh dim can split only one factor";
      break;
    case Obstacle::Cause::kFactorTaken: append_outvoted(out, loss.from()); break;
  }
}

void Wording::append_merge(std::string& out, SlotDim at) const {
  const DimTrans fate = rule_.view ? fate_of(at) : DimTrans();
  if (const auto* split = std::get_if<Split>(&fate)) {
    out += "it is merged in ";
    append_pieces(out, split->pieces);
  } else {
    out += "it is part of a merged dim";
  }
}

void Wording::append_indivisible(std::string& out, const Loss& loss) const {
  const Dim& dim = dim_at(loss.from());
  const FactorId id = rule_.factors_of(dim).front();
  const Size shards = loss.obstacle.shards;
  Size size = loss.obstacle.size;
  if (rule_.view) {
    const DimTrans fate = fate_of(loss.from());
    const auto* split = std::get_if<Split>(&fate);
    const Axes& others = split != nullptr ? split->dims : std::get<Flatten>(fate).dims;
    if (split != nullptr) append_merge(out, loss.from());
    size = dim.size;
    if (others.size() > 1 && (split == nullptr || (size != kDynamic && size % shards == 0))) {
      const bool is_source = loss.slot == Slot::input(rule_.view_input);
      const Operand& other = is_source ? rule_.outputs[0] : rule_.inputs[rule_.view_input];
      Shape pieces;
      for (const int piece : others) pieces.push_back(other.dims[piece].size);
      out += split != nullptr ? ", which becomes " : "it becomes ";
      append_pieces(out, pieces);
      size = pieces[0];
    }
  } else if (loss.obstacle.reason != nullptr) {
    out += loss.obstacle.reason;
  } else if (rule_.factors[id].reduction == Reduction::kAvg) {
    out += "a mean of means needs equal shards";
  } else {
    append_all(out, factor(id), " is part of a merged dim");
  }
  if (size == kDynamic) {
    append_all(out, ", and ", shards, " may not divide a size that is known only at run time");
  } else {
    append_all(out, ", and ", shards, " does not divide ", size);
  }
}

void Wording::append_gain(std::string& out, SlotDim at, MeshDim mesh_dim) const {
  const Grant* grant = grant_of(mesh_dim);
  if (grant == nullptr || rule_.dim_holding(rule_.operand(at.slot), grant->factor) != at.dim) {
    out += kFrameworkSaysSo;
    return;
  }
  if (rule_.view) {
    out += "it follows ";
  } else {
    append_all(out, "it shares ", factor(grant->factor), " with ");
  }
  append_dim(out, grant->from);
}

void Wording::append_partial_dropped(std::string& out, Slot slot, MeshDim mesh_dim,
                                     Reduction reduction) const {
  const std::string label = request_.mesh.label(mesh_dim);
  if (slot.side == Side::kOutput) {
    append_all(out, " is not a partial ", name_of(reduction), " on ", label,
               ": no split of the inputs leaves that owing.");
    return;
  }
  append_all(out, " must finish its ", name_of(reduction), " on ", label, " first: ");
  const bool could_pass =
      std::any_of(rule_.linear.begin(), rule_.linear.end(), [&](const Linearity& linearity) {
        return linearity.first <= slot.index && slot.index < linearity.last &&
               linearity.passes(reduction) && !rule_.inputs[slot.index].selects;
      });
  if (const Grant* grant = grant_of(mesh_dim)) {
    append_all(out, label, " splits ");
    append_dim(out, grant->from);
    out += '.';
  } else if (request_.direction == Direction::kReverse) {
    out += "in reverse the outputs decide, and they do not owe it.";
  } else if (could_pass) {
    out += "this rule takes finished values, though `strategies` may find a way to keep it.";
  } else {
    append_all(out, request_.call.op(), " of the terms does not reduce to ", request_.call.op(),
               " of the whole.");
  }
}

void Wording::append_partial_owed(std::string& out, Slot slot, MeshDim mesh_dim,
                                  Reduction reduction) const {
  append_all(out, slot.side == Side::kInput ? " becomes" : " is", " a partial ", name_of(reduction),
             " on ", request_.mesh.label(mesh_dim), ": ");
  const Grant* grant = grant_of(mesh_dim);
  if (grant != nullptr && !rule_.view && rule_.owed_over(slot, grant->factor) == reduction) {
    if (slot.side == Side::kInput) {
      append_all(out, "it is a term of the sum over ", factor(grant->factor),
                 ", which is split, and must count only once.");
      return;
    }
    append_all(out, "it reduces over ", factor(grant->factor), " (");
    append_dim(out, grant->from);
    out += "), and each device has only its own part of that.";
  } else if (answer_.policy.passes_partial && slot.side == Side::kOutput &&
             request_.call.input(rule_.linear[0].first).dist.partial.contains(mesh_dim)) {
    append_all(out, "it passes through from ", name(Slot::input(rule_.linear[0].first)), '.');
  } else {
    append_all(out, kFrameworkSaysSo, '.');
  }
}

void Wording::add_kernel_notes(std::vector<std::string>& lines, FactorId id) const {
  const Factor& split = rule_.factors[id];
  const Mesh& mesh = request_.mesh;
  const MeshDims& mesh_dims = answer_.assignment[id];
  if (split.in_parts && splits_part_by_part(rule_, answer_.way(), id)) {
    lines.push_back(cat("each part of ", factor(id), " is split on its own"));
  } else if (split.kind == FactorKind::kExchanging) {
    lines.push_back(
        cat(has_halo(rule_, id) ? "the kernel exchanges halos along " : "the kernel reduces over ",
            factor(id), " inside, across ", mesh.label(mesh_dims)));
  }
  if (!split.offset_aware || split.size == kDynamic) return;
  constexpr Size kShardsShown = 8;
  const Size shards = mesh.shard_count(mesh_dims);
  for (Size shard = 0; shard < std::min(shards, kShardsShown); ++shard) {
    Coordinates device(mesh.rank());
    Size rest = shard;
    for (int i = mesh_dims.size() - 1; i >= 0; --i) {
      device[mesh_dims[i].index()] = rest % mesh.size(mesh_dims[i]);
      rest /= mesh.size(mesh_dims[i]);
    }
    const Range range = shard_range(split.size, mesh_dims, mesh, device);
    std::string line = cat("rank ", shard, " of ", mesh.label(mesh_dims), ": index i becomes ");
    if (range.size() > 0) {
      append_all(line, "i - ", range.begin, " if ", range.begin, " <= i < ", range.end, ", else ");
    }
    lines.push_back(line + "-1 (no match)");
  }
  if (shards > kShardsShown) lines.push_back(cat("and so on, for ", shards, " ranks in all"));
}

}  // namespace shardlens
