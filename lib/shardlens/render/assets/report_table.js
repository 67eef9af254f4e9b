import { between, byId, html, show, span } from "./dom.js";
import { nameCell } from "./names.js";
import { bytesText, counted, flopsText, sum, wholeText } from "./numbers.js";
import { collectives, ops, tensors } from "./report_model.js";
import { rankerOf } from "./report_search.js";
import { consumerName, layoutText, layoutView, meshDimTags, meshDimsText, phaseText } from "./report_views.js";
import { RowList } from "./row_list.js";
import { selection } from "./selection.js";

// A column has a `key` to sort by, and a `cell` to show. A narrow page hides the "minor" ones, and
// a very narrow one the "lesser" ones too.
const textColumn = (title, key, classes = "") =>
  ({ title, key, classes, cell: (item) => span(classes, key(item)) });
const nameColumn = (title, key, classes = "") =>
  ({ title, key, classes, cell: (item) => nameCell(key(item), classes) });
const numberColumn = (title, key, text) =>
  ({ title, key, classes: "number", cell: (item) => span("number", text(key(item))) });

const TABLES = [
  {
    noun: "collective",
    title: "Collectives",
    items: collectives,
    none: "Nothing is sent: every operator runs on the layouts that it is given.",
    names: (each) => [each.tensor.name, each.consumer?.name ?? "", each.kind],
    labels: (each) => [meshDimsText(each.mesh_dims), phaseText(each.phase), each.purpose, each.reason],
    total: (found) => `${bytesText(sum(found, (each) => each.bytes))} sent`,
    columns: [
      { ...textColumn("Kind", (each) => each.kind), cell: (each) => span("kind", each.kind) },
      {
        ...textColumn("Over", (each) => meshDimsText(each.mesh_dims), "lesser"),
        cell: (each) => span("lesser", meshDimTags(each.mesh_dims)),
      },
      nameColumn("Tensor", (each) => each.tensor.name),
      nameColumn("For", consumerName, "minor"),
      textColumn("Phase", (each) => phaseText(each.phase), "lesser"),
      numberColumn("Sent", (each) => each.bytes, bytesText),
    ],
  },
  {
    noun: "tensor",
    title: "Tensors",
    items: tensors,
    none: "The model has no tensors.",
    names: (each) => [each.name],
    labels: (each) => [layoutText(each.form), each.dtype, each.origin, each.nature],
    total: (found) => `${bytesText(sum(found, (each) => each.bytes))} in shards`,
    columns: [
      nameColumn("Name", (each) => each.name),
      {
        ...textColumn("Layout", (each) => layoutText(each.form), "lesser"),
        cell: (each) => layoutView(each.form, "lesser"),
      },
      textColumn("Type", (each) => each.dtype, "minor"),
      textColumn("Origin", (each) => each.origin, "minor"),
      numberColumn("Per device", (each) => each.bytes, bytesText),
    ],
  },
  {
    noun: "operator",
    title: "Operators",
    items: ops,
    none: "The model has no operators.",
    names: (each) => [each.name, each.type, each.module],
    labels: (each) => [phaseText(each.phase), each.source],
    total: () => "",
    columns: [
      nameColumn("Name", (each) => each.name),
      textColumn("Type", (each) => each.type, "lesser"),
      nameColumn("Module", (each) => each.module, "minor"),
      textColumn("Phase", (each) => phaseText(each.phase), "lesser"),
      numberColumn("Compute", (each) => each.flops, (flops) => (flops > 0 ? flopsText(flops) : "–")),
    ],
  },
];

const searchEntries = (table) => (table.entries ??= table.items.map((item) => ({
  item,
  names: table.names(item).map((name) => name.toLowerCase()),
  labels: table.labels(item).join("\n").toLowerCase(),
})));

/** Collectives, tensors and operators, with one search over all three. */
export class Table {
  constructor() {
    this.search = byId("search");
    this.collator = new Intl.Collator("en", { numeric: true });
    this.list = new RowList(byId("table"), {
      draw: (item) => html("div", { class: "row" }, this.table.columns.map(({ cell }) => cell(item))),
      pick: (item, opened) => (opened ? selection.open(item) : selection.move(item)),
      empty: () => this.emptyView(),
    });
    show(byId("tabs"), TABLES.map((table) => html("button", { click: () => this.choose(table) },
      table.title, " ", span("count"))));
    this.search.addEventListener("input", () => this.onSearch());
    this.search.addEventListener("keydown", (event) => this.onSearchKey(event));
    selection.listeners.push((item) => this.list.setCurrent(this.list.rows.indexOf(item)));
    this.find();
    this.open(TABLES[collectives.length > 0 ? 0 : 1]);
  }

  get query() {
    return this.search.value.trim();
  }

  /** Gives each table its matches, the best first, and the rank of those. */
  find() {
    const rank = this.query && rankerOf(this.query, TABLES.flatMap(searchEntries));
    TABLES.forEach((table, index) => {
      const ranked = rank && searchEntries(table).map((entry) => [rank(entry), entry.item])
        .filter(([order]) => order < Infinity).sort(([a], [b]) => a - b);
      table.found = ranked ? ranked.map(([, item]) => item) : table.items;
      table.rank = ranked ? (ranked[0]?.[0] ?? Infinity) : 0;
      show(byId("tabs").children[index].lastChild, wholeText(table.found.length));
    });
  }

  /** Turns to the table with the best match, but leaves one that the user chose only if it has none. */
  onSearch() {
    this.find();
    const best = TABLES.reduce((a, b) => (b.rank < a.rank ? b : a), this.table);
    const stays = this.table === this.chosen && this.table.found.length > 0;
    if (stays || best === this.table) this.refresh();
    else this.open(best);
  }

  choose(table) {
    this.chosen = table;
    this.open(table);
  }

  open(table) {
    Object.assign(this, { table, order: null });
    [...byId("tabs").children].forEach((tab, index) =>
      tab.setAttribute("aria-pressed", TABLES[index] === table));
    byId("table-panel").dataset.tab = table.title.toLowerCase();
    show(byId("table-head"), table.columns.map((column) =>
      html("button", { class: column.classes, click: () => this.sortBy(column) }, column.title)));
    this.refresh();
  }

  /** Numbers sort from the largest at first, and text from A. A second click turns that round. */
  sortBy(column) {
    const first = column.classes === "number" ? -1 : 1;
    this.order = { column, sign: this.order?.column === column ? -this.order.sign : first };
    const arrow = this.order.sign > 0 ? " ↑" : " ↓";
    this.table.columns.forEach((each, index) => {
      byId("table-head").children[index].textContent = each.title + (each === column ? arrow : "");
    });
    this.refresh();
  }

  sorted(items) {
    if (!this.order) return items;
    const { column, sign } = this.order;
    const compare = column.classes === "number" ? (a, b) => a - b : this.collator.compare;
    return items
      .map((item) => ({ item, key: column.key(item) }))
      .sort((a, b) => sign * compare(a.key, b.key))
      .map(({ item }) => item);
  }

  refresh() {
    const { found, total } = this.table;
    show(byId("matches"), this.query && found.length > 0 && total(found));
    this.list.node.scrollTop = 0;
    this.list.setRows(this.sorted(found));
    this.list.current = this.list.rows.indexOf(selection.item);
    this.list.paint();
  }

  emptyView() {
    if (!this.query) return this.table.none;
    const others = TABLES.filter(({ found }) => found.length > 0).map((table) =>
      html("button", { class: "action", click: () => this.choose(table) },
        counted(table.found.length, table.noun)));
    if (others.length === 0) return "Nothing matches.";
    return [`No ${this.table.noun} matches. See `, between(others, " or "), "."];
  }

  onSearchKey(event) {
    if (!["ArrowDown", "Enter"].includes(event.key) || this.list.rows.length === 0) return;
    event.preventDefault();
    this.list.node.focus();
    this.list.choose(0, true);
  }
}
