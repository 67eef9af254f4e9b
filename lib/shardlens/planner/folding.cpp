#include "shardlens/planner/folding.hpp"

#include "shardlens/planner/layer_pattern.hpp"

namespace shardlens {
namespace {

void append_port_key(std::string& key, const UnitPort& port) {
  append_keys(key, port.unit, port.member, port.slot.side, port.slot.index);
}

class Folder {
 public:
  Folder(const Dataflow& flow, const Intent& intent, const Prices& prices)
      : flow_(flow), model_(flow.model), intent_(intent), prices_(prices) {}

  FoldedModel run() && {
    describe_tensors();
    fold_ops();
    folded_.link_of.assign(model_.tensors.size(), -1);
    for (TensorId id = 0; id < length(model_.tensors); ++id) link(id);
    return std::move(folded_);
  }

 private:
  /// Tensors get the same number if nothing but their neighbours tells them apart.
  void describe_tensors() {
    KeyNumbers numbers;
    for (TensorId id = 0; id < length(model_.tensors); ++id) {
      const Pin& pin = intent_.pins[id];
      const TensorFacts& facts = flow_.tensors[id];
      const ModelTensor& tensor = model_.tensors[id];
      key_.clear();
      append_keys(key_, prices_.class_of(id), pin.layout, pin.open, pin.by_role, facts.is_output,
                  facts.free, facts.constant, tensor.pinned.has_value(), tensor.closed_dims,
                  tensor.spread_over, tensor.role == TensorRole::kParameter);
      if (facts.is_output) append_key(key_, id);
      tensor_kinds_.push_back(numbers(key_));
    }
  }

  /// An operator that only follows the forward pass, such as a sum of gradients, is told by the
  /// operator that it waits for.
  void append_predecessor_key(OpId op) {
    Port latest;
    flow_.for_each_input(op, [&](Slot, TensorId id) {
      if (flow_.tensors[id].producer.op > latest.op) latest = flow_.tensors[id].producer;
    });
    latest.op == kNoOp ? append_key(key_, op) : append_port_key(key_, unit_port(latest));
  }

  void fold_ops() {
    const int count = length(model_.ops);
    std::vector<SmallVector<OpId, 3>> members(count);
    for (OpId op = 0; op < count; ++op) members[flow_.leader_of(op)].push_back(op);
    const std::vector<OpId> originals = find_original_ops(flow_, intent_);
    KeyNumbers numbers;
    folded_.unit_of.resize(count);
    for (OpId op = 0; op < count; ++op) {
      if (members[op].empty()) continue;
      key_.clear();
      append_keys(key_, model_.ops[op].phase, model_.ops[op].layer == kNoLayer);
      flow_.is_forward(op) ? append_key(key_, originals[op]) : append_predecessor_key(op);
      for (const OpId member : members[op]) {
        append_keys(key_, flow_.kinds[member]->idle->id, model_.ops[member].times);
      }
      const int unit = numbers(key_);
      if (unit == length(folded_.units)) folded_.units.push_back({members[op]});
      ++folded_.units[unit].count;
      for (int i = 0; i < members[op].size(); ++i) folded_.unit_of[members[op][i]] = {unit, i, {}};
    }
  }

  [[nodiscard]] UnitPort unit_port(Port port) const {
    UnitPort at = folded_.unit_of[port.op];
    at.slot = port.slot;
    return at;
  }

  int link(TensorId id) {
    if (folded_.link_of[id] >= 0) return folded_.link_of[id];
    const TensorFacts& facts = flow_.tensors[id];
    TensorLink found{.tensor = id};
    if (const TensorId like = model_.tensors[id].laid_out_like; like != kNoTensor) {
      found.like = link(like);
    }
    if (!facts.is_source()) {
      found.producer = unit_port(facts.producer);
      found.made_times = model_.ops[facts.producer.op].times;
    }
    key_.clear();
    uses_.clear();
    for (const Port& use : facts.uses) {
      found.read_times = std::max(found.read_times, reshard_times(flow_, id, use.op));
      const UnitPort at = unit_port(use);
      if (is_listed(uses_, at)) continue;
      uses_.push_back(at);
      append_port_key(key_, at);
    }
    append_port_key(key_, found.producer);
    append_keys(key_, tensor_kinds_[id], found.like, found.read_times);
    const int number = link_numbers_(key_);
    if (number == length(folded_.links)) folded_.links.emplace_back(std::move(found)).uses = uses_;
    ++folded_.links[number].count;
    return folded_.link_of[id] = number;
  }

  /// Repeats come soon after one another, and one that is missed only counts twice.
  static bool is_listed(const std::vector<UnitPort>& uses, const UnitPort& use) {
    constexpr int kMostCompared = 64;
    const auto first = uses.end() - std::min(length(uses), kMostCompared);
    return std::find(first, uses.end(), use) != uses.end();
  }

  const Dataflow& flow_;
  const Model& model_;
  const Intent& intent_;
  const Prices& prices_;
  FoldedModel folded_;
  std::vector<int> tensor_kinds_;
  KeyNumbers link_numbers_;
  std::string key_;
  std::vector<UnitPort> uses_;
};

}  // namespace

FoldedModel fold_model(const Dataflow& flow, const Intent& intent, const Prices& prices) {
  return Folder(flow, intent, prices).run();
}

Size reshard_times(const Dataflow& flow, TensorId id, OpId reader) {
  const TensorFacts& facts = flow.tensors[id];
  const Size times = flow.model.ops[reader].times;
  return facts.is_source() ? times : std::min(times, flow.model.ops[facts.producer.op].times);
}

}  // namespace shardlens
