import { data, rowsOf } from "./data.js";
import { between, byId, hint, html, show, span } from "./dom.js";
import { bytesText, countText, counted, highest, percentText, secondsText, sum, wholeText } from "./numbers.js";
import { figure, inkOf, showTitle, tile } from "./parts.js";
import { PROGRAM_DETAILS } from "./report_detail.js";
import { Graph } from "./report_graph.js";
import { MemoryChart, peaks } from "./report_memory.js";
import { collectives, isPipeline, ops } from "./report_model.js";
import { ModuleTree } from "./report_modules.js";
import { STEP_DETAILS } from "./report_step_detail.js";
import { Table } from "./report_table.js";
import { showTime } from "./report_timeline.js";
import { meshDimTags } from "./report_views.js";
import { selection } from "./selection.js";

function showHeader({ title, mesh, totals, training }) {
  const dims = mesh.map(({ name, size, roles }, index) =>
    [meshDimTags([index]), `=${size}`, roles && roles !== name && size > 1 && ` (${roles})`]);
  showTitle(title,
    [`${counted(mesh.reduce((count, dim) => count * dim.size, 1), "device")} as `, between(dims, " × ")],
    totals.parameters > 0 && `${countText(totals.parameters)} parameters`,
    training ? training.replaceAll(" x ", " × ") : counted(ops.length, "operator"));
}

/** A bar for each set of mesh dims that collectives run over. */
function trafficView(traffic) {
  if (traffic.length === 0) return hint("No mesh dim carries traffic");
  const sorted = [...traffic].sort((a, b) => b.bytes - a.bytes);
  return html("div", { class: "share" }, sorted.map(({ mesh_dims: dims, bytes }) => [
    span("", meshDimTags(dims)),
    html("span", { class: `meter ${inkOf(dims[0])}`, style: `width:${(100 * bytes) / (sorted[0].bytes || 1)}%` }),
    span("number", bytesText(bytes)),
  ]));
}

const timeTile = ({ machine, seconds, mfu, tokens_per_second: tokens }) =>
  tile(`Step, estimated on ${machine}`,
    figure(secondsText(seconds), `MFU ${percentText(mfu)}`, tokens && `, ${wholeText(tokens)} tokens a second`));

function fitView({ fits, needed_bytes: needed, memory }) {
  return [span(fits ? "good" : "bad", fits ? "It fits: " : "It does not fit: "),
    `${bytesText(needed)} of ${bytesText(memory)}, with room for the allocator and the communication library`];
}

function memoryTiles({ totals, memory, time }) {
  const peak = peaks[memory.fullest];
  const peakOp = ops[totals.peak_op];
  if (peak) {
    const amount = [bytesText(peak.bytes), isPipeline && html("small", {}, ` on stage ${peak.id}`)];
    return tile("Peak memory per device", figure(amount, time ? fitView(time) : `at ${peakOp.name}`), peak);
  }
  const gradients = totals.gradient_bytes;
  return [
    totals.parameters > 0 && tile("Parameters per device", figure(bytesText(totals.parameter_bytes),
      gradients > 0 ? `and ${bytesText(gradients)} of their gradients` : "held for the whole run")),
    tile("Peak activations per device",
      figure(bytesText(totals.peak_activation_bytes), peakOp && `at ${peakOp.name}`), peakOp),
  ];
}

function showTotals({ totals, time }) {
  const traffic = rowsOf(totals.traffic);
  const sent = figure(bytesText(totals.bytes), `in ${counted(sum(traffic, (each) => each.collectives), "collective")}`);
  show(byId("totals"),
    time && timeTile(time),
    memoryTiles(data),
    tile(isPipeline ? "Sent by the busiest device" : "Sent per device", sent),
    tile("Sent by mesh dim", trafficView(traffic)));
}

function showWarnings({ warnings, unsupported }) {
  const types = [...new Set(unsupported.map((index) => ops[index].type))].join(", ");
  const replicated = `No rule for ${types}: ${counted(unsupported.length, "operator")} ran replicated.`;
  const all = unsupported.length > 0 ? [replicated, ...warnings] : warnings;
  show(byId("warnings"), all.map((warning) => html("li", {}, warning)));
}

function showPanels() {
  // A training step is read for its memory first, and anything else for its collectives.
  if (!data.training) byId("table-panel").after(byId("memory-panel"), byId("time-panel"));
  if (ops.length > 0) new MemoryChart();
  else byId("memory-panel").remove();
  if (data.time) showTime();
  else if (data.training) show(byId("time"), hint("Add --machine h100, or another machine, to time the step."));
  else byId("time-panel").remove();
  new Graph();
  new Table();
  if (ModuleTree.exists()) new ModuleTree();
  else byId("modules-panel").remove();
}

showHeader(data);
showTotals(data);
showWarnings(data);
showPanels();
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
show(byId("detail"), hint("Pick a row to see its layout and the reason for it."));
selection.start({ ...PROGRAM_DETAILS, ...STEP_DETAILS },
  peaks[data.memory.fullest] ?? highest(collectives, (collective) => collective.bytes));
