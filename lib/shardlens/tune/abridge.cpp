#include "shardlens/tune/abridge.hpp"

#include <algorithm>
#include <numeric>

#include "shardlens/model/key.hpp"
#include "shardlens/step/layers.hpp"
#include "shardlens/step/stages.hpp"

namespace shardlens {
namespace {

struct LayerOps {
  OpId first = 0;
  OpId last = 0;
};

class Abridger {
 public:
  explicit Abridger(Model& model) : model_(model), readers_(model.tensors.size()) {
    for (OpId id = 0; id < length(model.ops); ++id) {
      const ModelOp& op = model.ops[id];
      if (op.layer == length(layers_)) layers_.push_back({id, id});
      if (op.layer != kNoLayer) layers_.back().last = id + 1;
      for (const TensorId input : op.inputs) {
        if (input == kNoTensor) continue;
        readers_[input].first = readers_[input].last == 0 ? id : readers_[input].first;
        readers_[input].last = id + 1;
      }
    }
  }

  std::vector<int> run() && {
    std::vector<bool> repeats(layers_.size() + 1);
    for (int layer = 1; layer < length(layers_); ++layer) repeats[layer] = repeats_previous(layer);
    std::vector<int> stand_ins;
    std::vector<bool> is_dropped;
    for (int layer = 0, left = 0; layer < length(layers_); ++layer) {
      is_dropped.push_back(repeats[layer] && repeats[layer - 1] && repeats[layer + 1] &&
                           feeds_only_next(layer));
      left += is_dropped.back() ? 0 : 1;
      stand_ins.push_back(left - 1);
    }
    drop(is_dropped, stand_ins);
    return stand_ins.empty() ? std::vector{0} : stand_ins;
  }

 private:
  [[nodiscard]] bool is_within(LayerOps ops, int layer) const {
    return layers_[layer].first <= ops.first && ops.last <= layers_[layer].last;
  }

  [[nodiscard]] bool are_alike(TensorId a, TensorId b, int layer) const {
    if (a == kNoTensor) return true;
    const ModelTensor& earlier = model_.tensors[a];
    const ModelTensor& later = model_.tensors[b];
    // A parameter that layers share is stored once, however many are left.
    const bool is_shared = later.role == TensorRole::kParameter && !is_within(readers_[b], layer);
    return !is_shared && earlier.pinned == later.pinned &&
           earlier.requires_grad == later.requires_grad &&
           (earlier.role == TensorRole::kParameter) == (later.role == TensorRole::kParameter) &&
           !model_.gradient_pins.contains(a) && !model_.gradient_pins.contains(b);
  }

  [[nodiscard]] bool repeats_previous(int layer) const {
    const LayerOps before = layers_[layer - 1];
    const LayerOps own = layers_[layer];
    if (before.last != own.first || own.last - own.first != before.last - before.first)
      return false;
    const auto alike = [&](TensorId a, TensorId b) { return are_alike(a, b, layer); };
    std::string earlier_key;
    std::string later_key;
    for (int i = 0; i < own.last - own.first; ++i) {
      const ModelOp& a = model_.ops[before.first + i];
      const ModelOp& b = model_.ops[own.first + i];
      earlier_key.clear();
      later_key.clear();
      append_op_key(earlier_key, model_, a);
      append_op_key(later_key, model_, b);
      if (earlier_key != later_key || a.times != b.times ||
          !std::equal(a.inputs.begin(), a.inputs.end(), b.inputs.begin(), alike) ||
          !std::equal(a.outputs.begin(), a.outputs.end(), b.outputs.begin(), alike)) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool feeds_only_next(int layer) const {
    for (OpId op = layers_[layer].first; op < layers_[layer].last; ++op) {
      for (const TensorId id : model_.ops[op].outputs) {
        if (id == kNoTensor) continue;
        if (readers_[id].last > layers_[layer + 1].last ||
            std::find(model_.outputs.begin(), model_.outputs.end(), id) != model_.outputs.end()) {
          return false;
        }
      }
    }
    return true;
  }

  /// What a dropped layer made is read from the same place in the layer before it.
  void drop(const std::vector<bool>& is_dropped, const std::vector<int>& stand_ins) {
    std::vector<TensorId> read_as(model_.tensors.size());
    std::iota(read_as.begin(), read_as.end(), 0);
    std::vector<bool> is_gone(model_.tensors.size());
    const auto goes = [&](const ModelOp& op) {
      return op.layer != kNoLayer && is_dropped[op.layer];
    };
    for (OpId id = 0; id < length(model_.ops); ++id) {
      const ModelOp& op = model_.ops[id];
      if (!goes(op)) continue;
      const ModelOp& twin = model_.ops[id - (layers_[op.layer].last - layers_[op.layer].first)];
      for (int i = 0; i < length(op.outputs); ++i) {
        if (op.outputs[i] == kNoTensor) continue;
        read_as[op.outputs[i]] = read_as[twin.outputs[i]];
        is_gone[op.outputs[i]] = true;
      }
      for (const TensorId input : op.inputs) {
        if (input != kNoTensor && model_.tensors[input].role == TensorRole::kParameter) {
          is_gone[input] = true;
        }
      }
    }
    std::erase_if(model_.ops, goes);
    for (ModelOp& op : model_.ops) {
      if (op.layer != kNoLayer) op.layer = stand_ins[op.layer];
    }
    renumber_tensors(read_as, is_gone);
  }

  void renumber_tensors(const std::vector<TensorId>& read_as, const std::vector<bool>& is_gone) {
    std::vector<TensorId> numbers;
    std::vector<ModelTensor> left;
    for (TensorId id = 0; id < length(is_gone); ++id) {
      numbers.push_back(length(left));
      if (!is_gone[id]) left.push_back(std::move(model_.tensors[id]));
    }
    model_.tensors = std::move(left);
    const auto renumber = [&](TensorId& id) {
      if (id != kNoTensor) id = numbers[read_as[id]];
    };
    for (ModelOp& op : model_.ops) {
      std::for_each(op.inputs.begin(), op.inputs.end(), renumber);
      std::for_each(op.outputs.begin(), op.outputs.end(), renumber);
    }
    std::for_each(model_.outputs.begin(), model_.outputs.end(), renumber);
    for (auto& [id, layout] : std::exchange(model_.gradient_pins, {})) {
      model_.gradient_pins[numbers[id]] = layout;
    }
  }

  Model& model_;
  std::vector<LayerOps> layers_;
  /// By tensor.
  std::vector<LayerOps> readers_;
};

}  // namespace

AbridgedModel abridge(Model model) {
  mark_layers(model);
  std::vector<int> stand_ins = Abridger(model).run();
  share_out_layers(model, stand_ins.back() + 1);
  return {std::move(model), std::move(stand_ins)};
}

}  // namespace shardlens
