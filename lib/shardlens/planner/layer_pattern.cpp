#include "shardlens/planner/layer_pattern.hpp"

#include <numeric>

#include "shardlens/model/repeats.hpp"

namespace shardlens {
namespace {

/// Fewer operators than this are quick enough to decide one by one.
constexpr int kFewestOpsFolded = 256;
constexpr int kFewestOpsInLayer = 32;

/// What an operator must share with its counterpart in another layer. What comes in from the layer
/// before may differ for the first layer alone.
template <typename IsOwn>
void append_layer_op_key(std::string& key, const Dataflow& flow, const Intent& intent, OpId op,
                         const IsOwn& is_own) {
  append_key(key, intent.spread.ways[op]->id);
  flow.for_each_operand(op, [&](Slot slot, TensorId id) {
    if (slot.side == Side::kOutput || is_own(flow.tensors[id])) {
      append_keys(key, intent.pins[id].layout, intent.pins[id].open);
    }
  });
}

void fold_marked_layers(const Dataflow& flow, const Intent& intent, std::vector<OpId>& originals) {
  std::vector<std::vector<OpId>> layers;
  for (OpId op = 0; op < length(originals); ++op) {
    const int layer = flow.model.ops[op].layer;
    if (layer == kNoLayer || !flow.is_forward(op)) continue;
    if (layer >= length(layers)) layers.resize(static_cast<std::size_t>(layer) + 1);
    layers[layer].push_back(op);
  }
  std::unordered_map<std::string, const std::vector<OpId>*> firsts;
  for (const std::vector<OpId>& layer : layers) {
    std::string key;
    for (const OpId op : layer) {
      append_layer_op_key(key, flow, intent, op, [](const TensorFacts& of) { return of.weight; });
    }
    const std::vector<OpId>& first = *firsts.try_emplace(std::move(key), &layer).first->second;
    for (std::size_t i = 0; i < layer.size(); ++i) originals[layer[i]] = first[i];
  }
}

/// Where nothing marks the layers, as in a JAX program, they are the stretches that repeat. Such a
/// stretch may begin anywhere in a layer, so its first and last repeats are decided by themselves.
void fold_unmarked_layers(const Dataflow& flow, const Intent& intent,
                          std::vector<OpId>& originals) {
  std::vector<OpId> ops;
  for (OpId op = 0; op < length(originals); ++op) {
    if (flow.model.ops[op].layer == kNoLayer && flow.is_forward(op)) ops.push_back(op);
  }
  if (length(ops) < kFewestOpsFolded) return;
  KeyNumbers numbers;
  std::string key;
  std::vector<std::uint64_t> marks;
  for (const OpId op : ops) {
    key.clear();
    append_layer_op_key(key, flow, intent, op,
                        [](const TensorFacts& of) { return of.is_source(); });
    marks.push_back(static_cast<std::uint64_t>(numbers(key)));
  }
  for (const Repeat& repeat : find_repeats(marks)) {
    if (repeat.end() - repeat.first < kFewestOpsFolded) continue;
    // Products are split by columns and by rows in turn, which may take two short repeats.
    const int period = repeat.length * (repeat.length < kFewestOpsInLayer ? 2 : 1);
    for (int i = repeat.first + 2 * period; i < repeat.end() - period; ++i) {
      originals[ops[i]] = originals[ops[i - period]];
    }
  }
}

}  // namespace

std::vector<OpId> find_original_ops(const Dataflow& flow, const Intent& intent) {
  std::vector<OpId> originals(flow.kinds.size());
  std::iota(originals.begin(), originals.end(), 0);
  fold_marked_layers(flow, intent, originals);
  fold_unmarked_layers(flow, intent, originals);
  return originals;
}

}  // namespace shardlens
