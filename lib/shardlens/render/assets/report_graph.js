/** Folding fewer operators than this hides more than it saves. */
const FEWEST_FOLDED = 8;

/** Operators and collectives in running order, with each input or parameter before its first use. */
function runningOrder({ tensors, ops, collectives }) {
  const slots = ops.map(() => []);
  const add = (item, phase, reads, writes) =>
    slots[item.position]?.push({ item, position: item.position, phase, reads, writes });
  const addCollective = (item) => {
    const { tensor, from, to } = item;
    // A later step of one transfer reads what the step before it wrote.
    add(item, item.phase, [{ tensor, layout: to, otherwise: from }], [{ tensor, layout: to }]);
  };
  for (const tensor of tensors.filter(({ role }) => role === "input" || role === "parameter")) {
    add(tensor, tensor.readers[0]?.phase, [], [{ tensor, layout: tensor.layout }]);
  }
  collectives.filter((each) => each.before).forEach(addCollective);
  for (const op of ops) add(op, op.phase, op.inputs, op.outputs);
  collectives.filter((each) => !each.before).forEach(addCollective);
  return slots.flat();
}

/** The model as a list of steps with lines between them. Repeated layers show once. */
class Graph {
  constructor() {
    this.steps = runningOrder(report);
    this.mostBytes = largest(report.collectives, (collective) => collective.bytes);
    for (const repeat of report.repeats) {
      if (repeat.length * (repeat.count - 1) >= FEWEST_FOLDED) this.addFold(repeat);
    }
    this.list = new RowList(byId("graph"), {
      draw: (row) => this.drawRow(row),
      pick: (row, opened) => this.pick(row, opened),
      empty: () => "The model has no operators.",
    });
    selection.listeners.push((item) => this.reveal(item));
    this.rebuild();
  }

  addFold({ first, length, count }) {
    const fold = { is: "fold", length, count, open: false, steps: [] };
    for (const step of this.steps) {
      if (step.position < first || step.position >= first + length * count) continue;
      step.repeated = true;
      if (step.position < first + length) continue;
      step.fold = fold;
      fold.steps.push(step);
    }
  }

  rebuild() {
    const rows = [];
    for (const step of this.steps) {
      const { fold } = step;
      if (fold?.steps[0] === step) {
        const hidden = fold.open ? [] : fold.steps;
        const all = (side) => hidden.flatMap((each) => each[side]);
        rows.push({ item: fold, phase: step.phase, reads: all("reads"), writes: all("writes") });
      }
      if (!fold || fold.open) rows.push({ ...step });
    }
    this.list.node.style.setProperty("--lanes", `${assignLanes(rows)}px`);
    this.list.setRows(rows);
  }

  mark(item) {
    this.list.setCurrent(this.list.rows.findIndex((row) => row.item === item));
  }

  pick({ item }, opened) {
    if (item.is !== "fold") return selection.set(item);
    if (!opened) return;
    item.open = !item.open;
    this.rebuild();
    this.mark(item);
  }

  reveal(item) {
    const stepOf = (wanted) => this.steps.find((step) => step.item === wanted);
    const step = stepOf(item) ?? stepOf(report.ops[item.position]);
    if (step?.fold && !step.fold.open) {
      step.fold.open = true;
      this.rebuild();
    }
    this.mark(step?.item);
  }

  drawRow(row) {
    const { item } = row;
    const cells = {
      fold: () => this.foldCells(row),
      collective: () => this.collectiveCells(row),
      tensor: () => this.tensorCells(lanesView(row, 3.5, "source"), span("quiet", item.role), row),
      op: () => this.tensorCells(lanesView(row, 3.5, ""), span("", item.type), row),
    }[item.is]();
    return html("div", { class: `row ${item.is}${row.repeated ? " repeated" : ""}` }, cells);
  }

  tensorCells(lanes, kind, { writes }) {
    return [
      lanes,
      kind,
      span("", writes.map(({ tensor }) => tensor.name).join(", ")),
      span("layout", between(writes.map(valueLayout), "  ")),
    ];
  }

  collectiveCells(row) {
    const { kind, mesh_dims: meshDims, tensor, to, bytes } = row.item;
    const radius = Math.max(3, 12 * Math.sqrt(bytes / (this.mostBytes || 1)));
    return [
      lanesView(row, radius, "sent"),
      span("", span("kind", kind), " ", meshDimTags(meshDims)),
      span("", tensor.name),
      layoutView(tensor.shape, to),
      span("number kind", bytesText(bytes)),
    ];
  }

  foldCells(row) {
    const { length, count, open, steps } = row.item;
    const sent = steps.map((step) => step.item).filter((item) => item.is === "collective");
    const bytes = bytesText(sum(sent, (collective) => collective.bytes));
    return [
      lanesView(row, open ? 0 : 6, "source"),
      span("", `The ${counted(length, "operator")} above run ${counted(count - 1, "more time")}`,
        sent.length > 0 &&
          [", sending ", span("kind", bytes), ` in ${counted(sent.length, "collective")}`]),
      span("action", open ? "Fold" : "Unfold"),
    ];
  }
}
