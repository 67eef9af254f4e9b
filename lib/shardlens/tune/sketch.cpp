#include "shardlens/tune/sketch.hpp"

#include <algorithm>
#include <cmath>

#include "shardlens/step/update.hpp"
#include "shardlens/tune/parallel.hpp"

namespace shardlens {
namespace {

/// No role says how experts route a split sequence, so beside `tensor` the planner may find a way
/// that it has on neither mesh dim alone: up to a fiftieth quicker, and with any activation split.
constexpr double kShareOfRoutedContext = 0.9;

/// The pass of the same kind, which is added if there is none.
LayerPass& pass_like(LayerCost& layer, Phase phase, bool is_layer) {
  for (LayerPass& pass : layer.passes) {
    if (pass.phase == phase && pass.is_layer == is_layer) return pass;
  }
  return layer.passes.emplace_back(LayerPass{phase, is_layer});
}

void merge_like_passes(LayerCost& layer) {
  for (const LayerPass& pass : std::exchange(layer.passes, {})) {
    LayerPass& merged = pass_like(layer, pass.phase, pass.is_layer);
    merged.seconds += pass.seconds;
    merged.launching += pass.launching;
    for (const Segment::Traffic& traffic : pass.traffic) merged.traffic.push_back(traffic);
  }
}

/// Turns a layer of the whole batch, split by tensor alone, into a device's share under a plan.
class LayerSharer {
 public:
  LayerSharer(const Setup& setup, const Machine& machine, bool routes_context)
      : setup_(setup),
        train_(setup.train),
        machine_(machine),
        fsdp_(setup.roles.dims(Role::kFsdp)),
        copies_(setup.roles.dims({Role::kData, Role::kContext})),
        copy_count_(devices({Role::kData, Role::kContext})),
        token_share_((routes_context ? kShareOfRoutedContext : 1) /
                     devices({Role::kData, Role::kFsdp, Role::kExpert, Role::kContext}) /
                     static_cast<double>(train_.micro_batches)),
        held_share_(token_share_ / (routes_context ? devices({Role::kTensor}) : 1)),
        shards_(devices({Role::kFsdp})),
        weight_share_(1 / devices({Role::kExpert})),
        stored_share_(weight_share_ / shards_),
        state_share_(stored_share_ / (train_.shard_optimizer ? copy_count_ : 1)),
        keeps_whole_(shards_ > 1 && devices({Role::kPipeline}) > 1),
        has_buffers_(keeps_whole_ || has_gradient_buffers(train_, setup.mesh, setup.roles)) {}

  void share(LayerCost& layer) const {
    for (LayerPass& pass : layer.passes) {
      pass.seconds *= pass.phase == Phase::kOptimizer ? state_share_ : token_share_;
      for (Segment::Traffic& traffic : pass.traffic) {
        traffic.sending.bytes *= token_share_;
        traffic.sending.mesh_dims = MeshDims(setup_.roles.dims(Role::kTensor));
      }
    }
    layer.forward.bytes *= token_share_;
    layer.backward.bytes *= token_share_;
    share_memory(layer);
  }

  /// Adds what was found on a mesh dim of tokens alone, which the role tensor can at best share
  /// out.
  void add_lone(LayerCost& layer, const LayerCost& alone, MeshDim dim) const {
    const double share =
        token_share_ * static_cast<double>(setup_.mesh.size(dim)) / devices({Role::kTensor});
    const auto at_least = [&](double& figure, double whole) {
      figure = std::max(figure, whole * share);
    };
    for (const LayerPass& lone : alone.passes) {
      if (lone.phase == Phase::kOptimizer) continue;
      LayerPass& pass = pass_like(layer, lone.phase, lone.is_layer);
      at_least(pass.seconds, lone.seconds);
      for (Segment::Traffic traffic : lone.traffic) {
        Sending& sending = traffic.sending;
        sending = {sending.kind, {dim}, sending.bytes * share, sending.count};
        // With its heads split already, attention may have to do it another way.
        if (sending.kind == StepKind::kAllToAll && devices({Role::kTensor}) > 1 &&
            setup_.roles.has(dim, Role::kContext)) {
          sending = {StepKind::kAllGather, {dim}, sending.bytes};
        }
        pass.traffic.push_back(traffic);
      }
    }
    at_least(layer.memory.saved, alone.memory.saved);
    at_least(layer.memory.forward_peak, alone.memory.forward_peak);
    at_least(layer.memory.backward_peak, alone.memory.backward_peak);
  }

  void add_weights(LayerCost& layer) const {
    for (const bool is_layer : {false, true}) {
      const LayerWeights& weights = is_layer ? layer.inside : layer.outside;
      if (weights.stored == 0) continue;
      if (is_layer) read_weights(layer);
      move_weights(layer, is_layer, weights);
    }
    if (shards_ == 1) return;
    LayerMemory& memory = layer.memory;
    const double inside = layer.inside.used() * weight_share_;
    const double outside = layer.outside.used() * weight_share_;
    if (keeps_whole_) {
      memory.inputs += inside + outside;
      return;
    }
    memory.shared = outside + (train_.regather ? 0 : inside);
    memory.forward_peak += outside > 0 ? outside : inside;
    memory.backward_peak += outside > 0 ? std::min(outside, inside) : inside;
  }

 private:
  [[nodiscard]] double devices(std::initializer_list<Role> roles) const {
    return static_cast<double>(setup_.devices_in(roles));
  }

  [[nodiscard]] bool overlaps(std::initializer_list<Role> roles) const {
    return std::any_of(roles.begin(), roles.end(), [&](Role role) {
      return std::find(train_.overlap.begin(), train_.overlap.end(), role) != train_.overlap.end();
    });
  }

  [[nodiscard]] double memory_seconds(double bytes) const {
    return seconds_of(machine_, Work{.bytes = bytes}, false);
  }

  void share_memory(LayerCost& layer) const {
    const LayerMemory whole = layer.memory;
    const double gradient_share = keeps_whole_  ? weight_share_
                                  : shards_ > 1 ? state_share_
                                                : stored_share_;
    const double gradients = (whole.gradient_buffers + whole.gradients) * gradient_share;
    LayerMemory& memory = layer.memory;
    memory = {.parameters = whole.parameters * stored_share_,
              .state = whole.state * state_share_,
              .saved = whole.saved * held_share_,
              .forward_peak = whole.forward_peak * held_share_,
              .backward_peak = whole.backward_peak * held_share_,
              .optimizer_peak = whole.optimizer_peak * state_share_};
    (has_buffers_ ? memory.gradient_buffers : memory.gradients) = gradients;
  }

  /// However few the tokens, products read all their weights, and write their gradients.
  void read_weights(LayerCost& layer) const {
    const double used = layer.inside.used();
    for (const auto& [phase, bytes] :
         {std::pair(Phase::kForward, used),
          std::pair(Phase::kBackward, 2 * std::min(used, layer.inside.gradients))}) {
      double& seconds = pass_like(layer, phase, true).seconds;
      seconds = std::hypot(seconds, memory_seconds(bytes * weight_share_) * (1 - token_share_));
    }
  }

  /// Of something that is scattered or gathered over a group, the share that has to take its
  /// slowest links: all that is between nodes, if it is first reduced within each.
  [[nodiscard]] double slowest_share(const MeshDims& group) const {
    const NodeSpan span = span_of(machine_, setup_.mesh, group);
    return 1 - (span.crosses_nodes() ? span.per_node : 1) / span.devices;
  }

  void move_shards(LayerCost& layer, bool is_layer, double used, double gradients) const {
    const auto is_once = [&](Phase phase, StepKind kind) {
      return keeps_whole_ && train_.micro_batches > 1 &&
             (phase == Phase::kForward || kind == StepKind::kReduceScatter);
    };
    const auto send = [&](Phase phase, StepKind kind, const MeshDims& over, double bytes) {
      const bool hides =
          overlaps({Role::kFsdp}) || (over != fsdp_ && overlaps({Role::kData, Role::kContext}));
      auto& traffic = pass_like(layer, phase, is_layer).traffic;
      traffic.push_back({{kind, over, bytes}, hides, is_once(phase, kind)});
      if (is_layer) traffic.push_back({{kind, fsdp_, 0, 1}, hides, is_once(phase, kind)});
    };
    const auto send_all = [&](Phase phase, StepKind kind, double whole) {
      const double bytes = whole * (shards_ - 1) / shards_;
      send(phase, kind, fsdp_, bytes);
      if (is_once(phase, kind)) return;
      pass_like(layer, phase, is_layer).seconds += memory_seconds(kFsdpPassesOverMemory * bytes);
    };
    send_all(Phase::kForward, StepKind::kAllGather, used);
    if (is_layer && train_.regather) send_all(Phase::kBackward, StepKind::kAllGather, used);
    if (gradients == 0) return;
    if (copy_count_ == 1) return send_all(Phase::kBackward, StepKind::kReduceScatter, gradients);
    // Copies that share a node can reduce first, and then each send a part.
    const bool is_spread = span_of(machine_, setup_.mesh, fsdp_).crosses_nodes();
    send(Phase::kBackward, StepKind::kReduceScatter,
         is_spread ? MeshDims(fsdp_.as_set() | copies_.as_set()) : fsdp_,
         gradients * slowest_share(fsdp_));
  }

  void move_weights(LayerCost& layer, bool is_layer, const LayerWeights& weights) const {
    const double used = weights.used() * weight_share_;
    const double gradients = weights.gradients * weight_share_;
    if (shards_ > 1) move_shards(layer, is_layer, used, gradients);
    if (gradients == 0) return;
    if (!train_.fused && (has_buffers_ || shards_ > 1)) {
      // The gradient is read, and written to its buffer.
      pass_like(layer, Phase::kBackward, is_layer).seconds +=
          memory_seconds(std::min(used, gradients) + gradients) * (1 - token_share_);
    }
    if (copy_count_ == 1) return;
    const double share = slowest_share(copies_) / shards_;
    const bool hides = overlaps({Role::kData, Role::kContext});
    const double reduced = gradients * share * (train_.shard_optimizer ? 1 : 2);
    pass_like(layer, Phase::kBackward, is_layer)
        .traffic.push_back({{StepKind::kReduceScatter, copies_, reduced}, hides, true});
    if (!train_.shard_optimizer) return;
    const double trained = std::min(weights.stored * weight_share_, gradients);
    pass_like(layer, Phase::kOptimizer, false)
        .traffic.push_back({{StepKind::kAllGather, copies_, trained * share}, hides, true});
  }

  const Setup& setup_;
  const TrainOptions& train_;
  const Machine& machine_;
  MeshDims fsdp_;
  /// The mesh dims along which a parameter has copies.
  MeshDims copies_;
  double copy_count_;
  double token_share_;
  /// Of the activations in memory.
  double held_share_;
  double shards_;
  /// Of a parameter as it is used, as it is stored, and of the optimiser's state.
  double weight_share_;
  double stored_share_;
  double state_share_;
  /// As `Model::keeps_stages_whole`.
  bool keeps_whole_;
  bool has_buffers_;
};

}  // namespace

Sketcher::Sketcher(const Job& job, const PlanSpace& space) : job_(job), space_(space) {
  int tensor_slots = 0;
  for (const MeshSlot& slot : job.slots) {
    tensor_slots += slot.roles.contains(Role::kTensor) ? 1 : 0;
    applies_ = applies_ && slot.roles.size() == (slot.roles.contains(Role::kSequence) ? 2 : 1);
  }
  applies_ = applies_ && !job.has_pins && tensor_slots < 2;
}

SmallVector<Sketcher::Lone, 3> Sketcher::lones_of(const SlotSizes& sizes,
                                                  const Variant& variant) const {
  SmallVector<Lone, 3> lones{{.recompute = variant.recompute}};
  for (int slot = 0; slot < sizes.size(); ++slot) {
    const auto& roles = job_.slots[slot].roles;
    if (sizes[slot] == 1) continue;
    if (roles.contains(Role::kTensor)) {
      lones[0] = {slot, sizes[slot], variant.recompute, variant.splits_sequence};
    } else if (roles.contains(Role::kContext) || roles.contains(Role::kExpert)) {
      lones.push_back({slot, sizes[slot], variant.recompute});
    }
  }
  return lones;
}

void Sketcher::expect(const SlotSizes& sizes, const Variant& variant) {
  if (!applies_) return;
  for (const Lone& lone : lones_of(sizes, variant)) solved_.try_emplace(lone);
}

void Sketcher::solve(int threads) {
  std::vector<decltype(solved_)::value_type*> entries;
  for (auto& entry : solved_) {
    if (!entry.second) entries.push_back(&entry);
  }
  for_each_index(length(entries), threads, [&](int index) {
    auto& [lone, costs] = *entries[index];
    SlotSizes sizes;
    sizes.resize(length(job_.slots), 1);
    sizes[lone.slot] = lone.size;
    const Setup setup =
        space_.setup_of(sizes, space_.slots_in(sizes),
                        {.recompute = lone.recompute, .splits_sequence = lone.splits_sequence});
    try {
      costs = solve_layers(job_, setup, LayerPart::kActivations);
      std::for_each(costs->kinds.begin(), costs->kinds.end(), merge_like_passes);
    } catch (const Error&) {
      // The plans that have this mesh dim are tried without a sketch, and say what is wrong.
      costs.reset();
    }
  });
}

std::optional<LayerCosts> Sketcher::sketch(const SlotSizes& sizes, const Axes& order,
                                           const Variant& variant, const Setup& setup) const {
  if (!applies_) return std::nullopt;
  const SmallVector<Lone, 3> lones = lones_of(sizes, variant);
  std::optional<LayerCosts> costs = solved_.at(lones[0]);
  if (!costs) return std::nullopt;
  const bool routes_context = job_.outline.experts > 1 && setup.devices_in({Role::kTensor}) > 1 &&
                              setup.devices_in({Role::kContext}) > 1;
  const LayerSharer sharer(setup, job_.machine, routes_context);
  for (LayerCost& layer : costs->kinds) sharer.share(layer);
  for (int i = 1; i < lones.size(); ++i) {
    const std::optional<LayerCosts>& alone = solved_.at(lones[i]);
    if (!alone || *alone->kind_of != *costs->kind_of) continue;
    const MeshDim dim(
        static_cast<int>(std::find(order.begin(), order.end(), lones[i].slot) - order.begin()));
    for (int kind = 0; kind < length(costs->kinds); ++kind) {
      sharer.add_lone(costs->kinds[kind], alone->kinds[kind], dim);
    }
  }
  for (LayerCost& layer : costs->kinds) sharer.add_weights(layer);
  return costs;
}

}  // namespace shardlens
