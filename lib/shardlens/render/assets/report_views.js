import { data } from "./data.js";
import { between, html, show, span } from "./dom.js";
import { bytesText, counted } from "./numbers.js";
import { inkOf } from "./parts.js";

export const meshDimTags = (meshDims) =>
  between(meshDims.map((dim) => span(`mesh-dim ${inkOf(dim)}`, data.mesh[dim].name)), "·");
export const meshDimsText = (meshDims) => meshDims.map((dim) => data.mesh[dim].name).join("·");

/** `[8/dp, 2048, 4096] sum(tp)`: each size over the mesh dims that split it, then what is owed. */
export function layoutView({ shape, split, partial, sections }, classes = "") {
  const dims = shape.map((size, dim) =>
    [String(size), split[dim].length > 0 && ["/", meshDimTags(split[dim])]]);
  const owed = Object.entries(partial).map(([dim, reduction]) =>
    [" ", span("remark", reduction, "(", meshDimTags([dim]), ")")]);
  return span(`layout ${classes}`, "[", between(dims, ", "), "]", owed,
    sections && [" ", span("remark", sections)]);
}

export const layoutText = (form) => (form.text ??= layoutView(form).textContent);
export const consumerName = (collective) => collective.consumer?.name ?? collective.purpose;
export const phaseText = (phase) => (phase === "optimizer" ? "optimiser" : phase);

export const exactBytes = (bytes) =>
  [bytesText(bytes), bytes >= 1024 && span("quiet", ` (${counted(bytes, "byte")})`)];

/** A titled list. A long one shows its first and last few until the rest is asked for. */
export function section(title, items, entry, { first = 4, last = 4, classes = "" } = {}) {
  if (items.length === 0) return null;
  const list = html(classes ? "ol" : "ul", { class: classes });
  const showAll = () => {
    show(list, items.map(entry));
    list.children[first].querySelector("a")?.focus();
  };
  const hidden = items.length - first - last;
  if (hidden <= 1) show(list, items.map(entry));
  else {
    const more = html("button", { class: "link", click: showAll }, `… ${hidden} more`);
    show(list, items.slice(0, first).map(entry), html("li", {}, more),
      items.slice(items.length - last).map(entry));
  }
  return [html("h3", {}, title), list];
}
