#include "shardlens/planner/spread.hpp"

#include <limits>
#include <queue>

namespace shardlens {
namespace {

/// Sweeps forwards and backwards in turn over the operators that have something new to look at.
class Spreader {
 public:
  Spreader(Workbench& bench, const std::vector<Seed>& seeds)
      : bench_(bench), flow_(bench.flow), seeds_(seeds), is_waiting_(flow_.kinds.size()) {
    for (OpKind* kind : flow_.kinds) spread_.ways.push_back(kind->idle);
    for (TensorId id = 0; id < length(seeds); ++id) {
      spread_.reached.push_back(seeds[id].layout);
      if (!bench.layouts.split_dims(seeds[id].layout).empty()) wake_neighbours(id, {});
    }
  }

  Propagation run() && {
    while (!behind_.empty()) {
      for (const OpId op : behind_) ahead_.push(direction_ * op);
      behind_.clear();
      while (!ahead_.empty()) {
        place_ = ahead_.top();
        ahead_.pop();
        visit(direction_ * place_);
      }
      direction_ = -direction_;
    }
    return std::move(spread_);
  }

 private:
  void visit(OpId op) {
    is_waiting_[op] = false;
    Candidate* way = spread_.ways[op];
    flow_.for_each_operand(op, [&](Slot slot, TensorId tensor) {
      way = &bench_.catalogue.offered(*way, slot, spread_.reached[tensor]);
    });
    if (std::exchange(spread_.ways[op], way) == way) return;
    flow_.for_each_operand(op, [&](Slot slot, TensorId tensor) { reach(tensor, {op, slot}); });
  }

  void reach(TensorId id, Port from) {
    if (seeds_[id].open.empty() || flow_.tensors[id].constant) return;
    LayoutId& reached = spread_.reached[id];
    const LayoutId offered =
        bench_.layouts.restricted(spread_.ways[from.op]->layout(from.slot),
                                  seeds_[id].open | bench_.layouts.split_dims(reached));
    const LayoutId refined = bench_.layouts.refined(reached, offered);
    if (std::exchange(reached, refined) != refined) wake_neighbours(id, from);
  }

  void wake_neighbours(TensorId id, Port except) {
    const auto wake = [&](Port port) {
      if (port.op == kNoOp || port == except || is_waiting_[port.op] || !flow_.is_forward(port.op))
        return;
      is_waiting_[port.op] = true;
      const int place = direction_ * port.op;
      place > place_ ? ahead_.push(place) : behind_.push_back(port.op);
    };
    wake(flow_.tensors[id].producer);
    for (const Port& use : flow_.tensors[id].uses) wake(use);
  }

  Workbench& bench_;
  const Dataflow& flow_;
  const std::vector<Seed>& seeds_;
  Propagation spread_;
  std::vector<bool> is_waiting_;
  /// An operator's place in the sweep is its id times this.
  int direction_ = 1;
  int place_ = std::numeric_limits<int>::max();
  /// The places that this sweep has yet to visit, and the operators that wait for the next.
  std::priority_queue<int, std::vector<int>, std::greater<>> ahead_;
  std::vector<OpId> behind_;
};

}  // namespace

Propagation spread_splits(Workbench& bench, const std::vector<Seed>& seeds) {
  return Spreader(bench, seeds).run();
}

}  // namespace shardlens
