// The report's scripts are joined into one module, this one first and report_main.js last.
// Users' text reaches the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const span = (classes, ...children) => html("span", { class: classes }, children);
const show = (node, ...children) => {
  node.replaceChildren();
  fill(node, {}, children);
};

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const between = (items, separator) => items.map((item, i) => [i > 0 && separator, item]);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function bytesText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; bytes >= 1023.5; bytes /= 1024) ++unit;
  return `${Number(bytes.toFixed(bytes < 10 ? 2 : bytes < 100 ? 1 : 0))} ${units[unit]}`;
}

const INKS = 4;
const inkOf = (meshDim) => `ink${meshDim % INKS}`;
const meshDimName = (meshDim) => report.mesh[meshDim].name;
const meshDimTags = (meshDims) =>
  between(meshDims.map((dim) => span(`mesh-dim ${inkOf(dim)}`, meshDimName(dim))), "·");

/** `[8/dp, 2048, 4096] sum(tp)`: each size over the mesh dims that split it, then what is owed. */
function layoutView(shape, layout) {
  const dims = shape.map((size, dim) => {
    const meshDims = layout.split[dim];
    return [String(size), meshDims.length > 0 && ["/", meshDimTags(meshDims)]];
  });
  const owed = Object.entries(layout.partial).map(([dim, reduction]) => [
    " ",
    span("partial", reduction, "(", meshDimTags([dim]), ")"),
  ]);
  return span("layout", "[", between(dims, ", "), "]", owed);
}

const tensorLayout = (tensor) => layoutView(tensor.shape, tensor.layout);
const valueLayout = ({ tensor, layout }) => layoutView(tensor.shape, layout);
const consumerName = (collective) => collective.consumer?.name ?? "the model’s output";

/** What the user has picked: a tensor, an operator or a collective. Every view follows it. */
const selection = {
  item: null,
  listeners: [],
  set(item) {
    this.item = item;
    for (const listener of this.listeners) listener(item);
  },
};

/** Turns indices into references, and notes which operator makes and reads each tensor. */
function linkReport({ layouts, tensors, ops, collectives }) {
  const valueOf = ([tensor, layout]) => ({ tensor: tensors[tensor], layout: layouts[layout] });
  for (const tensor of tensors) {
    const layout = layouts[tensor.layout];
    Object.assign(tensor, { is: "tensor", layout, readers: [], collectives: [] });
  }
  ops.forEach((op, position) => {
    Object.assign(op, { is: "op", position });
    op.inputs = op.inputs.map(valueOf);
    op.outputs = op.outputs.map(valueOf);
    for (const { tensor } of op.inputs) if (tensor.readers.at(-1) !== op) tensor.readers.push(op);
    for (const { tensor } of op.outputs) tensor.maker = op;
  });
  for (const tensor of tensors) tensor.position = (tensor.maker ?? tensor.readers[0])?.position;
  for (const each of collectives) {
    Object.assign(each, {
      is: "collective",
      tensor: tensors[each.tensor],
      from: layouts[each.from],
      to: layouts[each.to],
      consumer: ops[each.consumer],
    });
    each.tensor.collectives.push(each);
  }
}
