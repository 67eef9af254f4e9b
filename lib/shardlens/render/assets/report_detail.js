const LISTED = 8;

const ORIGINS = {
  pinned: "Pinned by the plan or the model.",
  propagated: "It follows from pinned tensors.",
  chosen: "Of the layouts that would do, it sends the least.",
  default: "No annotation reaches it, so it is replicated.",
  constant: "A constant: each device makes the part that it needs.",
  gradient: "It is laid out as the tensor whose gradient it is.",
};

const link = (item, text) =>
  html("button", {
    class: "link",
    click: () => {
      selection.set(item);
      byId("detail").focus({ preventScroll: true });
    },
  }, text);
const tensorLink = (tensor) => link(tensor, tensor.name);
const valueEntry = (value) => html("li", {}, tensorLink(value.tensor), valueLayout(value));
const facts = (...pairs) =>
  html("dl", {}, pairs.filter(Boolean).map(([name, value]) =>
    [html("dt", {}, name), html("dd", {}, value)]));
const exactBytes = (bytes) =>
  [bytesText(bytes), bytes >= 1024 && span("quiet", ` (${counted(bytes, "byte")})`)];

/** A titled list. A long one shows its two ends until the rest is asked for. */
function section(title, items, entry, classes = "") {
  if (items.length === 0) return null;
  const list = html(classes ? "ol" : "ul", { class: classes });
  const showAll = () => {
    show(list, items.map(entry));
    list.children[LISTED / 2].querySelector("button")?.focus();
  };
  if (items.length <= LISTED + 1) show(list, items.map(entry));
  else {
    const more = html("button", { class: "link", click: showAll }, `… ${items.length - LISTED} more`);
    show(list, items.slice(0, LISTED / 2).map(entry), html("li", {}, more),
      items.slice(-LISTED / 2).map(entry));
  }
  return [html("h3", {}, title), list];
}

/** From a tensor back to the annotation behind its layout on one mesh dim. */
function pathSection(title, start, meshDim) {
  const sourceOf = (tensor) => tensor.sources.find((source) => source.mesh_dim === meshDim);
  const path = new Set();
  for (let at = start; at && !path.has(at); at = report.tensors[sourceOf(at)?.from]) path.add(at);
  return section(title, [...path], (tensor) =>
    html("li", { class: tensor.origin }, tensorLink(tensor), tensorLayout(tensor),
      html("p", { class: "hint" }, sourceOf(tensor)?.text ?? ORIGINS[tensor.origin])), "path");
}

function collectivePath(title, collective, start) {
  return pathSection(title, report.tensors[start], collective.mesh_dims[0]) ??
    [html("h3", {}, title), html("p", { class: "hint" }, "No annotation is behind it.")];
}

const collectiveEntry = (collective) =>
  html("li", {}, link(collective, collective.kind), " ", meshDimTags(collective.mesh_dims),
    span("quiet", ` ${bytesText(collective.bytes)} for ${consumerName(collective)}`));

const DETAILS = {
  collective: (item) => [
    html("h3", {}, `${item.phase} collective`),
    html("h2", {}, span("kind", item.kind), " over ", meshDimTags(item.mesh_dims)),
    html("p", { id: "reason" }, item.reason),
    facts(
      ["Tensor", tensorLink(item.tensor)],
      ["From", layoutView(item.tensor.shape, item.from)],
      ["To", layoutView(item.tensor.shape, item.to)],
      ["For", item.consumer ? link(item.consumer, item.consumer.name) : consumerName(item)],
      ["Sent", exactBytes(item.bytes)]),
    collectivePath("Why it is held this way", item, item.held_like),
    collectivePath("Why it is wanted another way", item, item.wanted_like),
  ],
  tensor: (item) => [
    html("h3", {}, item.role),
    html("h2", {}, item.name),
    html("p", {}, ORIGINS[item.origin]),
    facts(
      ["Layout", tensorLayout(item)],
      ["Shard", span("layout", `${item.dtype} [${item.local_shape.join(", ")}]`)],
      ["Size", exactBytes(item.bytes)],
      item.maker && ["Made by", link(item.maker, item.maker.name)]),
    item.sources.map(({ mesh_dim: dim }) => pathSection(`Why, on ${meshDimName(dim)}`, item, dim)),
    section("Collectives", item.collectives, collectiveEntry),
    section("Read by", item.readers, (op) => html("li", {}, link(op, op.name))),
  ],
  op: (item) => [
    html("h3", {}, `${item.phase} operator`),
    html("h2", {}, item.name),
    facts(["Type", span("name", item.type)], ["Live", exactBytes(item.live_bytes)]),
    section("Inputs, as it needs them", item.inputs, valueEntry),
    section("Outputs", item.outputs, valueEntry),
  ],
};

function startDetail() {
  const node = byId("detail");
  show(node, html("p", { class: "hint" }, "Pick a row to see its layout and the reason for it."));
  selection.listeners.push((item) => {
    show(node, DETAILS[item.is](item));
    node.scrollTop = 0;
  });
}
