import { data } from "./data.js";
import { hint, html, span } from "./dom.js";
import { wrappable } from "./names.js";
import { bytesText, counted, flopsText, secondsText, sum, wholeText } from "./numbers.js";
import { facts, ledgerView, swatch, timeLedger } from "./parts.js";
import { namedLink } from "./report_detail.js";
import { memoryShares } from "./report_memory.js";
import { collectives, isPipeline, ops, stageText, tensors } from "./report_model.js";
import { sliceTitle } from "./report_timeline.js";
import { exactBytes, layoutView, meshDimTags, phaseText, section } from "./report_views.js";
import { link } from "./selection.js";

/** For lists that have the largest first. */
const LARGEST_FEW = { first: 5, last: 0 };

const amountView = (bytes) => span("amount number", bytesText(bytes));

const holdingEntry = ({ name, tensor, count, bytes, reason }) =>
  html("li", {}, amountView(count * bytes),
    tensors[tensor] ? link(tensors[tensor], wrappable(name)) : span("name", name),
    hint(count > 1 && `${wholeText(count)} × ${bytesText(bytes)}, `, wrappable(reason)));

/** The collectives of a module, with those that differ only in their layer added up. */
function trafficOf({ groups }) {
  const alike = new Map();
  for (const each of collectives.filter(({ position }) => groups.has(ops[position].group))) {
    const key = [each.kind, each.mesh_dims, each.phase, ops[each.position].group, each.bytes].join(" ");
    if (!alike.has(key)) alike.set(key, []);
    alike.get(key).push(each);
  }
  return [...alike.values()]
    .map((some) => ({ first: some[0], bytes: sum(some, (each) => each.bytes), times: sum(some, (each) => each.times) }))
    .sort((a, b) => b.bytes - a.bytes);
}

const trafficEntry = ({ first, bytes, times }) =>
  html("li", {}, amountView(bytes), link(first, first.kind), " ", meshDimTags(first.mesh_dims),
    hint(`${wholeText(times)} × ${bytesText(bytes / times)}, ${phaseText(first.phase)}`,
      ops[first.position].group && ` in ${ops[first.position].group}`));

const parametersOf = ({ groups }) =>
  tensors.filter(({ role, readers }) => role === "parameter" && groups.has(readers[0]?.group));

export const STEP_DETAILS = {
  peak: (item) => [
    html("h3", {}, isPipeline ? `Peak memory of stage ${item.id}` : "Peak memory"),
    html("h2", {}, bytesText(item.bytes), span("quiet", " per device")),
    ledgerView(memoryShares(item), bytesText),
    facts(
      ["At", namedLink(item.op)],
      isPipeline && ["Layers", wholeText(item.layers)],
      isPipeline && item.in_flight > 0 && ["In flight", counted(item.in_flight, "micro-batch", "micro-batches")]),
    memoryShares(item).sort((a, b) => b.amount - a.amount).map((share) =>
      section(swatch(share), item.holdings.filter(({ key }) => key === share.paint), holdingEntry, LARGEST_FEW)),
  ],
  slice: (item) => [
    html("h3", {}, `Estimated on ${data.time.machine}`),
    html("h2", {}, sliceTitle(item)),
    item.parts && timeLedger(item.parts),
    facts(
      isPipeline && ["Stage", stageText(item.stage ?? item.device)],
      ["Starts at", secondsText(item.start)],
      ["Takes", secondsText(item.seconds)]),
  ],
  module: (item) => [
    html("h3", {}, "Module"),
    html("h2", {}, wrappable(item.path)),
    facts(["Parameters", exactBytes(item.parameter_bytes)], ["Compute", flopsText(item.flops)],
      ["Sent", exactBytes(item.bytes)]),
    section("Collectives", trafficOf(item), trafficEntry, LARGEST_FEW),
    section("Parameters", parametersOf(item), (tensor) =>
      html("li", {}, namedLink(tensor), layoutView(tensor.form))),
  ],
};
