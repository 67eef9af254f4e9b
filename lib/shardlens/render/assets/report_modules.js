import { data, rowsOf } from "./data.js";
import { byId, html, show, span } from "./dom.js";
import { bytesText, flopsText } from "./numbers.js";
import { isPipeline } from "./report_model.js";
import { RowList } from "./row_list.js";
import { selection } from "./selection.js";

/** The tree starts with as many levels open as fit in this many rows. */
const MOST_ROWS_AT_FIRST = 18;

const MODULE_FIGURES = [
  { key: "parameter_bytes", text: bytesText, classes: "parameters" },
  { key: "flops", text: flopsText, classes: "optimizer minor" },
  { key: "bytes", text: bytesText, classes: "communication" },
];

const newModule = (name, path, parent) =>
  ({ name, path, parent, children: new Map(), parameter_bytes: 0, flops: 0, bytes: 0 });

/** Each node has the sums of all that is under it, and in `groups` the paths that those are of. */
function moduleTree() {
  const root = newModule("all", "", null);
  for (const share of rowsOf(data.modules)) {
    let node = root;
    const line = [root];
    for (const part of share.path.match(/[./]?[^./]+|[./]/g) ?? ["(no module)"]) {
      if (!node.children.has(part)) node.children.set(part, newModule(part, node.path + part, node));
      line.push((node = node.children.get(part)));
    }
    node.isOwner = true;
    for (const each of line) {
      (each.groups ??= new Set()).add(share.path);
      for (const { key } of MODULE_FIGURES) each[key] += share[key];
    }
  }
  return root;
}

/** Depth first. A module that only holds one other shares its row: `layers.*`. */
function listModules(parent, depth, all) {
  parent.children = [...parent.children.values()].map((first) => {
    let node = first;
    while (node.children.size === 1 && !node.isOwner) [node] = node.children.values();
    const name = node.path.slice(parent.path.length).replace(/^[./]/, "");
    all.push(Object.assign(node, { name, parent, depth }));
    listModules(node, depth + 1, all);
    return node;
  });
  return all;
}

export class ModuleTree {
  static exists = () => data.modules.path.some(Boolean);

  constructor() {
    this.root = Object.assign(moduleTree(), { open: true });
    this.modules = selection.enrol("module", listModules(this.root, 0, []));
    const depths = this.modules.map(({ depth }) => depth).sort((a, b) => a - b);
    const tooDeep = depths[MOST_ROWS_AT_FIRST] ?? Infinity;
    for (const node of this.modules) node.open = node.children.length > 0 && node.depth + 1 < tooDeep;
    show(byId("modules-hint"), isPipeline ? "One device of each stage, added up." : "For one device.",
      this.modules.some(({ path }) => path.includes("*")) && span("aside", " A * adds up the layers."));
    this.list = new RowList(byId("modules"), {
      draw: (node) => this.drawRow(node),
      pick: (node, opened) => this.pick(node, opened),
      turn: (node, open) => this.turn(node, open),
    });
    selection.listeners.push((item) => this.reveal(item));
    this.rebuild();
  }

  rebuild() {
    const isShown = ({ parent }) => !parent || (parent.open && isShown(parent));
    this.list.setRows(this.modules.filter(isShown));
    this.list.setCurrent(this.list.rows.indexOf(selection.item));
  }

  /** The first click opens a module and shows it. A second one closes it. */
  pick(node, opened) {
    if (!opened) return selection.move(node);
    const open = node !== selection.item || !node.open;
    selection.open(node);
    this.setOpen(node, open);
  }

  turn(node, open) {
    if (open || node.open) this.setOpen(node, open);
    else if (node.parent !== this.root) selection.move(node.parent);
  }

  setOpen(node, open) {
    node.open = open && node.children.length > 0;
    this.rebuild();
  }

  reveal(item) {
    if (item.is !== "module") return this.list.setCurrent(-1);
    for (let node = item.parent; node; node = node.parent) node.open = true;
    this.rebuild();
  }

  drawRow(node) {
    const isLeaf = node.children.length === 0;
    const click = (event) => {
      event.stopPropagation();
      this.setOpen(node, !node.open);
    };
    return html("div", { class: "row" },
      html("span", { title: node.path, style: `padding-left:${1.5 * node.depth}ch` },
        isLeaf ? span("twist") : html("span", { class: "twist", click }, node.open ? "▾" : "▸"),
        node.name),
      MODULE_FIGURES.map(({ key, text, classes }) => html("span", {
        class: `number gauge ${classes}`,
        style: `--share:${(100 * node[key]) / (this.root[key] || 1)}%`,
      }, node[key] > 0 ? text(node[key]) : "–")));
  }
}
