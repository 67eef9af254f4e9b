import { data } from "./data.js";
import { hint, html, span, svg } from "./dom.js";
import { wrappable } from "./names.js";
import { bytesText, flopsText, wholeText } from "./numbers.js";
import { facts, inkOf, ledgerView } from "./parts.js";
import { memoryShares } from "./report_memory.js";
import { isPipeline, stageText } from "./report_model.js";
import { consumerName, exactBytes, layoutView, meshDimTags, phaseText, section } from "./report_views.js";
import { link } from "./selection.js";

/** The runs of a dim that are spelled out beside its picture. */
const MOST_RUNS_NAMED = 4;

const ORIGINS = {
  pinned: "Pinned by the plan or the model.",
  role: "Laid out by the role of a mesh dim.",
  propagated: "It follows from the tensors that a pin or a role lays out.",
  chosen: "Of the layouts that would do, it costs the least.",
  default: "No annotation reaches it, so it is replicated.",
  constant: "A constant: each device makes the part that it needs.",
  gradient: "It is laid out as the tensor that it goes with.",
};

export const namedLink = (item) => link(item, wrappable(item.name));
const valueEntry = ({ tensor, form }) => html("li", {}, namedLink(tensor), layoutView(form));

function linkText(tensor, { state, via }) {
  if (via) return `It is ${state}, through ${via.type} from:`;
  return `It is ${state}, as ${tensor.gradient_of ? "the gradient of" : "it goes with"}:`;
}

/** From a tensor back to the annotation behind its layout on one mesh dim. */
function pathSection(title, start, meshDim) {
  const linkOf = (tensor) => tensor.links.find((each) => each.mesh_dim === meshDim);
  const path = new Set();
  for (let at = start; at && !path.has(at); at = linkOf(at)?.from) path.add(at);
  const entry = (tensor) =>
    html("li", { class: linkOf(tensor) ? "" : "annotation" }, namedLink(tensor), layoutView(tensor.form),
      hint(linkOf(tensor) ? linkText(tensor, linkOf(tensor)) : ORIGINS[tensor.origin]));
  return section(title, [...path], entry, { classes: "path" });
}

const collectivePath = (title, collective, start) =>
  pathSection(title, start, collective.mesh_dims[0]) ??
    [html("h3", {}, title), hint("No annotation is behind it.")];

const collectiveEntry = (collective) =>
  html("li", {}, link(collective, collective.kind), " ", meshDimTags(collective.mesh_dims),
    span("quiet", ` ${bytesText(collective.bytes)} for ${consumerName(collective)}`));

/** For each split dim, the indices that the first device has. In sections they are several runs. */
function heldSection({ shape, split, runs }) {
  const dims = [...shape.keys()].filter((dim) => split[dim].length > 0 && runs[dim] && shape[dim] > 0);
  return section("The first device holds", dims, (dim) => {
    const ranges = runs[dim].slice(0, MOST_RUNS_NAMED).map(([begin, end]) => `${begin}:${end}`);
    if (runs[dim].length > MOST_RUNS_NAMED) ranges.push("…");
    const boxes = runs[dim].map(([begin, end]) => `M${begin / shape[dim]} 0H${end / shape[dim]}V1H${begin / shape[dim]}z`);
    return html("li", {}, span("quiet", `dim ${dim} `), span("name", ranges.join(", ")),
      span("quiet", ` of ${shape[dim]}`),
      svg("svg", { class: `held ${inkOf(split[dim][0])}`, viewBox: "0 0 1 1", preserveAspectRatio: "none" },
        svg("path", { d: boxes.join("") })));
  });
}

const consumerView = (op) => [namedLink(op), op.phase === "optimizer" && hint("in the optimiser")];

const stageFact = ({ stage }) => isPipeline && ["Stage", stageText(stage)];

export const PROGRAM_DETAILS = {
  collective: (item) => [
    html("h3", {}, `${phaseText(item.phase)} collective`),
    html("h2", {}, span("kind", item.kind), " over ", meshDimTags(item.mesh_dims)),
    html("p", { id: "reason" }, wrappable(item.reason)),
    facts(
      ["Tensor", [namedLink(item.tensor), hint(item.tensor.nature)]],
      ["From", layoutView(item.from)],
      ["To", layoutView(item.to)],
      ["For", item.consumer ? consumerView(item.consumer) : item.purpose],
      stageFact(item),
      ["Per device", exactBytes(item.bytes)],
      item.times > 1 && ["Runs", `${wholeText(item.times)} × ${bytesText(item.bytes / item.times)}`]),
    collectivePath("Why it is held this way", item, item.held_like),
    collectivePath("Why it is wanted another way", item, item.wanted_like),
  ],
  tensor: (item) => [
    html("h3", {}, item.nature),
    html("h2", {}, wrappable(item.name)),
    html("p", {}, ORIGINS[item.origin]),
    facts(
      ["Layout", layoutView(item.form)],
      ["Shard", span("layout", `${item.dtype} [${item.form.local_shape.join(", ")}]`)],
      ["Per device", exactBytes(item.bytes)],
      item.gradient_of && ["Gradient of", namedLink(item.gradient_of)],
      item.maker && ["Made by", namedLink(item.maker)]),
    heldSection(item.form),
    item.links.map(({ mesh_dim: dim }) => pathSection(`Why, on ${data.mesh[dim].name}`, item, dim)),
    section("Collectives", item.collectives, collectiveEntry),
    section("Read by", item.readers, (op) => html("li", {}, namedLink(op))),
  ],
  op: (item) => [
    html("h3", {}, `${phaseText(item.phase)} operator`),
    html("h2", {}, wrappable(item.name)),
    facts(
      ["Type", span("name", item.type)],
      item.module && ["Module", span("name", wrappable(item.module))],
      item.source && ["Line", span("name", item.source)],
      stageFact(item),
      item.flops > 0 && ["Compute", `${flopsText(item.flops)} a run, per device`],
      item.moment && [data.training ? "Memory" : "Activations", exactBytes(item.moment.bytes)]),
    section("Inputs, as it needs them", item.inputs, valueEntry),
    section("Outputs", item.outputs, valueEntry),
    section("Collectives around it", item.collectives, collectiveEntry),
    data.training && item.moment &&
      [html("h3", {}, "Memory while it runs"), ledgerView(memoryShares(item.moment), bytesText)],
  ],
};
