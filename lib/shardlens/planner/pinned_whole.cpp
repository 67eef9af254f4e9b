#include "shardlens/planner/pinned_whole.hpp"

namespace shardlens {
namespace {

/// Whether an importer's helper lies wholly between the operators from `first` until `last`.
bool is_helper_within(const Dataflow& flow, TensorId id, OpId first, OpId last) {
  const TensorFacts& facts = flow.tensors[id];
  return flow.model.tensors[id].internal && !flow.model.tensors[id].pinned && !facts.is_output &&
         facts.producer.op >= first &&
         std::none_of(facts.uses.begin(), facts.uses.end(),
                      [&](const Port& use) { return use.op >= last && flow.is_forward(use.op); });
}

}  // namespace

std::vector<MeshDimSet> find_ops_pinned_whole(const Dataflow& flow, const Intent& intent) {
  const std::vector<ModelOp>& ops = flow.model.ops;
  std::vector<MeshDimSet> whole_on(ops.size());
  for (OpId first = 0, last = 0; first < length(ops) && flow.is_forward(first); first = last) {
    while (last < length(ops) && flow.is_forward(last) && ops[last].name == ops[first].name) ++last;
    MeshDimSet whole = intent.used_dims;
    for (OpId op = first; op < last; ++op) {
      flow.for_each_operand(op, [&](Slot, TensorId id) {
        if (flow.tensors[id].constant || is_helper_within(flow, id, first, last)) return;
        const std::optional<DistAttr>& pinned = flow.model.tensors[id].pinned;
        whole = pinned ? whole - intent.pins[id].open - intent.pins[id].by_role -
                             pinned->split_dims() - pinned->partial.dims()
                       : MeshDimSet();
      });
    }
    std::fill(whole_on.begin() + first, whole_on.begin() + last, whole);
  }
  return whole_on;
}

}  // namespace shardlens
