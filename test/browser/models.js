// Models in the native graph format, made to strain the report.

/** `layers` tensor-parallel MLPs of five operators. With `varied`, no two are alike, so none fold. */
export function deepModel(layers, { varied = false, name = (plain) => plain } = {}) {
  const [dp, tp] = [name("dp"), name("tp")];
  const activation = () => ({ shape: [8, 128, 512], dims_mapping: [dp, -1, -1] });
  const weight = (shape, mapping) => ({ shape, dims_mapping: mapping, parameter: true });
  const tensors = { [name("x")]: activation() };
  const ops = [];
  let last = name("x");
  for (let layer = 0; layer < layers; ++layer) {
    const [w1, w2, up, act, down, sum, out] = ["w1", "w2", "up", "act", "down", "sum", "out"]
      .map((part) => name(`layers.${layer}.${part}`));
    const hidden = 2048 + (varied ? 4 * layer : 0);
    tensors[w1] = weight([512, hidden], [-1, tp]);
    tensors[w2] = weight([hidden, 512], [tp, -1]);
    tensors[out] = activation();
    ops.push(
      { op: "matmul", inputs: [last, w1], outputs: [up] },
      { op: "relu", inputs: [up], outputs: [act] },
      { op: "matmul", inputs: [act, w2], outputs: [down] },
      { op: "add", inputs: [last, down], outputs: [sum] },
      { op: "tanh", inputs: [sum], outputs: [out] },
    );
    last = out;
  }
  return { mesh: { shape: [2, 4], dim_names: [dp, tp] }, tensors, ops, outputs: [last] };
}
