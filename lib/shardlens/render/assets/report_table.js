// A column has a `text` to search and sort by, or a `number`, and may have a richer `view`.
const layoutColumn = (title, width, view) => ({
  title, width, view, text: (item) => view(item).textContent,
});
const bytesColumn = (title) => ({
  title, width: "92px", number: (item) => item.bytes, view: (item) => bytesText(item.bytes),
});

const TABLES = [
  {
    title: "Collectives",
    items: () => report.collectives,
    none: "Nothing is sent: every operator runs on the layouts that it is given.",
    unshown: (collective) => collective.reason,
    columns: [
      { title: "Kind", width: "150px", text: (c) => c.kind, view: (c) => span("kind", c.kind) },
      layoutColumn("Over", "70px", (c) => span("", meshDimTags(c.mesh_dims))),
      { title: "Tensor", width: "2fr", text: (c) => c.tensor.name },
      { title: "For", width: "2fr", text: consumerName },
      { title: "Phase", width: "80px", text: (c) => c.phase },
      bytesColumn("Sent"),
    ],
  },
  {
    title: "Tensors",
    items: () => report.tensors,
    none: "The model has no tensors.",
    unshown: (tensor) => tensor.role,
    columns: [
      { title: "Name", width: "2fr", text: (tensor) => tensor.name },
      layoutColumn("Layout", "3fr", tensorLayout),
      { title: "Type", width: "84px", text: (tensor) => tensor.dtype },
      { title: "Origin", width: "100px", text: (tensor) => tensor.origin },
      bytesColumn("Shard"),
    ],
  },
];

/** The searchable, sortable table of collectives or of tensors. */
class Table {
  constructor() {
    this.search = byId("search");
    this.collator = new Intl.Collator("en", { numeric: true });
    this.texts = new Map();
    this.list = new RowList(byId("table"), {
      draw: (item) => this.drawRow(item),
      pick: (item) => selection.set(item),
      empty: () => (this.search.value ? "Nothing matches." : this.table.none),
    });
    show(byId("tabs"), TABLES.map((table) =>
      html("button", { click: () => this.open(table) },
        table.title, " ", span("count", table.items().length.toLocaleString("en")))));
    this.search.addEventListener("input", () => this.refresh());
    this.search.addEventListener("keydown", (event) => this.onSearchKey(event));
    selection.listeners.push((item) => this.list.setCurrent(this.list.rows.indexOf(item)));
    this.open(TABLES[report.collectives.length > 0 ? 0 : 1]);
  }

  open(table) {
    Object.assign(this, { table, order: null });
    [...byId("tabs").children].forEach((tab, index) =>
      tab.setAttribute("aria-pressed", TABLES[index] === table));
    const widths = table.columns.map(({ width }) => `minmax(0, ${width})`);
    byId("table-frame").style.setProperty("--columns", widths.join(" "));
    show(byId("table-head"), table.columns.map((column) =>
      html("button", { class: column.number ? "number" : "", click: () => this.sortBy(column) },
        column.title)));
    this.refresh();
  }

  /** Numbers sort from the largest at first, and text from A. A second click turns that round. */
  sortBy(column) {
    const first = column.number ? -1 : 1;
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
    const compare = column.number ? (a, b) => a - b : this.collator.compare;
    return items
      .map((item) => ({ item, key: (column.number ?? column.text)(item) }))
      .sort((a, b) => sign * compare(a.key, b.key))
      .map(({ item }) => item);
  }

  textOf(item) {
    if (!this.texts.has(item)) {
      const parts = this.table.columns.map((column) => column.text?.(item) ?? "");
      this.texts.set(item, [...parts, this.table.unshown(item)].join("\n").toLowerCase());
    }
    return this.texts.get(item);
  }

  refresh() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const all = this.table.items();
    const found = all.filter((item) => words.every((word) => this.textOf(item).includes(word)));
    const total = bytesText(sum(found, (item) => item.bytes));
    byId("matches").textContent = words.length ? `${found.length} of ${all.length} · ${total}` : "";
    this.list.node.scrollTop = 0;
    this.list.setRows(this.sorted(found));
    this.list.current = this.list.rows.indexOf(selection.item);
    this.list.paint();
  }

  onSearchKey(event) {
    if (!["ArrowDown", "Enter"].includes(event.key) || this.list.rows.length === 0) return;
    event.preventDefault();
    this.list.node.focus();
    this.list.choose(0, false);
  }

  drawRow(item) {
    return html("div", { class: "row" }, this.table.columns.map((column) =>
      span(column.number ? "number" : "", (column.view ?? column.text)(item))));
  }
}
