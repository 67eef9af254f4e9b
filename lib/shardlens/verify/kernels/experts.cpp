#include "shardlens/verify/kernels/tools.hpp"

namespace shardlens::kernels {
namespace {

/// `[tokens, k]`: the experts with the highest biased gates.
Reals chosen_experts(const Local& in, Size k) {
  const Size experts = in[1].shape[1];
  require(k <= experts, "it must choose ", k, " of ", experts, " experts");
  const Reals gates = in.has(2) ? zip(in[1], reshaped(in[2], {experts}), std::plus<>()) : in[1];
  return along(gates, 1, k, [](const Lane& lane) {
    Lane ranked;
    for (const Size expert : sorted_positions(lane, true)) ranked.push_back(real_of(expert));
    return ranked;
  });
}

/// Queues each token at its experts, first choices first. One that finds a full queue is dropped.
Outputs gate_dispatch(const Local& in) {
  const Size k = in.call().integer("k");
  const Size capacity = in.call().integer("capacity");
  const Size tokens = in[0].shape[0];
  const Size experts = in[1].shape[1];
  require_shape(in[1], {tokens, experts});
  const Reals ids = chosen_experts(in, k);
  Reals queues({experts, capacity, in[0].shape[1]});
  Reals weights({tokens, k});
  Reals places({k, tokens});
  std::vector<Size> waiting(static_cast<std::size_t>(experts));
  for (const Index& at : Indices(places.shape)) {
    const Size token = at[1];
    const Size expert = index_below(ids[{token, at[0]}], experts);
    const Size place = waiting[expert]++;
    if (place >= capacity) continue;
    for (const Index& i : Indices({in[0].shape[1]})) {
      queues[{expert, place, i[0]}] = in[0][{token, i[0]}];
    }
    weights[{token, at[0]}] = in[1][{token, expert}];
    places[at] = real_of(expert * capacity + place);
  }
  Size before = 0;
  const Reals offsets =
      generate({experts}, [&](const Index& at) { return real_of(before += waiting[at[0]]); });
  return {queues, weights, places, offsets, ids};
}

void shrink_gate_dispatch(Sketch& twin) {
  twin.shrink_all();
  const Size k = twin.small(twin.call().integer("k"));
  twin.set("k", k);
  twin.set("capacity", twin.small(twin.call().integer("capacity")));
  twin.keep_order(k, twin.shape(1)[1]);
}

Outputs combine_experts(const Local& in) {
  require_shape(in[2], in[1].shape);
  Reals out({in[1].shape[0], in[0].shape[1]});
  for (const Index& at : Indices(joined(in[1].shape, {in[0].shape[1]}))) {
    const Size row = index_below(in[2][{at[0], at[1]}], in[0].shape[0]);
    out[{at[0], at[2]}] += in[1][{at[0], at[1]}] * in[0][{row, at[2]}];
  }
  return out;
}

}  // namespace

Kernels expert_kernels() {
  return {
      {"moe_gate_dispatch", gate_dispatch, nullptr, shrink_gate_dispatch},
      {"moe_combine", combine_experts,
       [](Draw& draw) { draw.indices(2, draw.call().shape(0)[0]); }},
  };
}

}  // namespace shardlens::kernels
