import { between, byId, html, show, span } from "./dom.js";
import { nameCell } from "./names.js";
import { bytesText, counted, largest, sum } from "./numbers.js";
import { findOutline } from "./report_folds.js";
import { assignLanes, lanesView } from "./report_lanes.js";
import { collectives, ops, tensors } from "./report_model.js";
import { layoutView, meshDimTags } from "./report_views.js";
import { RowList } from "./row_list.js";
import { selection } from "./selection.js";

/** Operators and collectives in running order, with each input or parameter before its first use. */
function runningOrder(headings) {
  const slots = ops.map(() => []);
  const add = (item, position, phase, reads, writes) =>
    slots[position]?.push({ item, position, phase, reads, writes });
  const addCollective = (item) => {
    const { tensor, from, to, position, phase } = item;
    // A later step of one transfer reads what the step before it wrote.
    add(item, position, phase, [{ tensor, form: to, otherwise: from }], [{ tensor, form: to }]);
  };
  for (const [position, heading] of headings) add(heading, position, ops[position].phase, [], []);
  for (const tensor of tensors.filter(({ role }) => role === "input" || role === "parameter")) {
    add(tensor, tensor.position, tensor.readers[0]?.phase, [], [{ tensor, form: tensor.form }]);
  }
  collectives.filter((each) => each.before).forEach(addCollective);
  for (const op of ops) add(op, op.position, op.phase, op.inputs, op.outputs);
  collectives.filter((each) => !each.before).forEach(addCollective);
  return slots;
}

/** The model as a list of steps with lines between them. Repeated layers show once. */
export class Graph {
  constructor() {
    const { folds, headings } = findOutline();
    const slots = runningOrder(headings);
    for (const fold of folds) {
      fold.steps = slots.slice(fold.first, fold.end).flat();
      for (const step of fold.steps) step.fold = fold;
    }
    this.steps = slots.flat();
    let heading;
    for (const step of this.steps) step.heading = heading = step.item.is === "heading" ? step.item : heading;
    this.mostBytes = largest(collectives, (collective) => collective.bytes);
    this.list = new RowList(byId("graph"), {
      draw: (row) => this.drawRow(row),
      pick: (row, opened) => this.pick(row, opened),
      turn: (row, open) => this.setOpen(row.item.is === "fold" ? row.item : row.fold, open),
      scrolled: (row) => this.showPlace(row),
      empty: () => "The model has no operators.",
    });
    byId("fold").addEventListener("click", () => {
      this.setOpen(this.foldInView, false);
      this.list.node.focus();
    });
    selection.listeners.push((item) => this.reveal(item));
    this.rebuild();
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

  setOpen(fold, open) {
    if (!fold || fold.open === open) return;
    fold.open = open;
    this.rebuild();
    this.mark(fold);
  }

  pick({ item, fold }, opened) {
    if (item.is === "fold" || item.is === "heading") {
      if (opened) this.setOpen(fold ?? (item.is === "fold" && item), !(fold ?? item).open);
    } else if (opened) selection.open(item);
    else selection.move(item);
  }

  reveal(item) {
    const stepOf = (wanted) => this.steps.find((step) => step.item === wanted);
    const step = stepOf(item) ?? stepOf(ops[item.position]);
    this.setOpen(step?.fold, true);
    this.mark(step?.item);
  }

  /** Inside unfolded layers, the bar says which is in view and offers to fold them. */
  showPlace(row) {
    this.foldInView = row?.fold;
    byId("fold").hidden = !row?.fold;
    show(byId("fold"), row?.fold && `Fold ${row.fold.title.toLowerCase()}`);
    show(byId("graph-place"), row?.fold && row.heading
      ? [row.heading.title, row.heading.text && `, ${row.heading.text}`]
      : ["In running order.", span("aside", " A collective’s area is its bytes.")]);
  }

  drawRow(row) {
    const { item } = row;
    const cells = {
      fold: () => this.foldCells(row),
      heading: () => this.titleCells(lanesView(row, 0, ""), item, [], row.fold && "Fold"),
      collective: () => this.collectiveCells(row),
      tensor: () => this.tensorCells(lanesView(row, 3.5, "source"), item.nature, row),
      op: () => this.tensorCells(lanesView(row, 3.5, ""), item.type, row),
    }[item.is]();
    return html("div", { class: `row ${item.is}` }, cells);
  }

  tensorCells(lanes, kind, { item, writes }) {
    const more = writes.length > 1 ? ` +${writes.length - 1}` : "";
    return [
      lanes,
      span("", kind),
      nameCell((writes[0]?.tensor ?? item).name + more),
      span("layout", between(writes.map(({ form }) => layoutView(form)), "  ")),
    ];
  }

  collectiveCells(row) {
    const { kind, mesh_dims: meshDims, tensor, to, bytes } = row.item;
    const radius = Math.max(3, 12 * Math.sqrt(bytes / (this.mostBytes || 1)));
    return [
      lanesView(row, radius, "sent"),
      span("", span("kind", kind), span("aside", " ", meshDimTags(meshDims))),
      nameCell(tensor.name),
      layoutView(to),
      span("number kind", bytesText(bytes)),
    ];
  }

  titleCells(lanes, { title, text }, more, action) {
    return [
      lanes,
      span("", html("strong", {}, title), text && span("quiet aside", ` ${text}`), more),
      span("action", action),
    ];
  }

  foldCells(row) {
    const { open, steps } = row.item;
    const sent = steps.map((step) => step.item).filter((item) => item.is === "collective");
    const sending = sent.length > 0 && [
      span("quiet", ", sending "),
      span("kind", bytesText(sum(sent, (each) => each.bytes))),
      span("quiet aside", ` in ${counted(sum(sent, (each) => each.times), "collective")}`),
    ];
    return this.titleCells(lanesView(row, open ? 0 : 6, "source"), row.item, sending,
      open ? "Fold" : "Unfold");
  }
}
