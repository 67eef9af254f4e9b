import { data, rowsOf } from "./data.js";
import { selection } from "./selection.js";

// The report's data, with references in place of indices. A form is a shape in a layout.

const { forms } = data;
export const tensors = selection.enrol("tensor", rowsOf(data.tensors));
export const ops = selection.enrol("op", rowsOf(data.ops));
export const collectives = selection.enrol("collective", rowsOf(data.collectives));

/** Those of a training step's pipeline. Otherwise a single entry stands for every device. */
export const { devices } = data.memory;

const pipelineLength = data.mesh.filter(({ roles }) => roles.includes("pipeline"))
  .reduce((count, { size }) => count * size, 1);
export const isPipeline = pipelineLength > 1;

/** As in the terminal, a device of the pipeline is called a stage, even if it runs several. */
export function stageText(stage) {
  const device = stage % pipelineLength;
  return device === stage ? `${stage}` : `${device}, as virtual stage ${stage}`;
}

for (const tensor of tensors) {
  tensor.form = forms[tensor.form];
  tensor.gradient_of = tensors[tensor.gradient_of];
  Object.assign(tensor, { readers: [], collectives: [], links: [] });
}
for (const op of ops) Object.assign(op, { position: op.id, inputs: [], outputs: [], collectives: [] });

for (const link of rowsOf(data.links)) {
  tensors[link.tensor].links.push(Object.assign(link, { from: tensors[link.from], via: ops[link.via] }));
}

for (const operand of rowsOf(data.operands)) {
  const [op, tensor] = [ops[operand.op], tensors[operand.tensor]];
  (operand.is_output ? op.outputs : op.inputs).push({ tensor, form: forms[operand.form] });
  if (operand.is_output) tensor.maker = op;
  else if (tensor.readers.at(-1) !== op) tensor.readers.push(op);
}
for (const tensor of tensors) tensor.position = (tensor.maker ?? tensor.readers[0])?.position;

for (const each of collectives) {
  Object.assign(each, {
    tensor: tensors[each.tensor],
    from: forms[each.from],
    to: forms[each.to],
    consumer: ops[each.consumer],
    held_like: tensors[each.held_like],
    wanted_like: tensors[each.wanted_like],
  });
  each.tensor.collectives.push(each);
  ops[each.position].collectives.push(each);
}
