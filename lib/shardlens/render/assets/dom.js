// Users' text reaches a page only as text nodes and attribute values, never as markup.

export const byId = (id) => document.getElementById(id);

/** A function among the attributes is a listener. Children that are false or missing are skipped. */
export function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const span = (classes, ...children) => html("span", { class: classes }, children);
export const hint = (...children) => html("p", { class: "hint" }, children);

export function show(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

export const between = (items, separator) => items.map((item, i) => [i > 0 && separator, item]);

/** Moves by the step that `steps` has for the key, if it has one. Alt and an arrow is Back. */
export function onStepKey(event, steps, move) {
  const step = { End: Infinity, Home: -Infinity, ...steps }[event.key];
  if (step === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  move(step);
}
