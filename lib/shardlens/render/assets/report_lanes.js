import { svg } from "./dom.js";
import { largest } from "./numbers.js";
import { RowList } from "./row_list.js";

// The graph is drawn as a commit history is: a row per step, and a lane for each value in flight.

const LANE_WIDTH = 13;
const MOST_LANES = 9;
const LANE_MARGIN = 12;

/**
 * Gives each row the rows that it reads from, and notes the last reader of each. A value is a
 * tensor in one layout; one that no row writes is cut from the tensor as it is kept.
 */
function connectRows(rows) {
  const writers = new Map();
  const writerOf = ({ tensor, form, otherwise }) => {
    const copies = writers.get(tensor);
    if (!copies) return undefined;
    return copies.get(form) ?? copies.get(otherwise) ?? copies.get(tensor.form) ??
      copies.values().next().value;
  };
  for (const row of rows) {
    const sources = new Set(row.reads.map(writerOf));
    // Saved activations would each hold a lane for the whole run, so the passes are not joined.
    row.sources = [...sources].filter((source) => source && source.phase === row.phase);
    for (const source of row.sources) source.lastReader = row;
    for (const { tensor, form } of row.writes) {
      writers.set(tensor, (writers.get(tensor) ?? new Map()).set(form, row));
    }
  }
}

/** Gives each row a lane, and returns the width of all. Past the last, values get no line. */
export function assignLanes(rows) {
  connectRows(rows);
  const lanes = new Array(MOST_LANES).fill(null);
  for (const row of rows) {
    row.incoming = row.sources.filter((from) => lanes[from.lane] === from).map((from) => from.lane);
    const ending = row.incoming.filter((lane) => lanes[lane].lastReader === row);
    for (const lane of ending) lanes[lane] = null;
    row.passing = lanes.flatMap((holder, lane) => (holder ? [lane] : []));
    const free = ending.length > 0 ? Math.min(...ending) : lanes.indexOf(null);
    row.lane = free < 0 ? MOST_LANES : free;
    row.continues = free >= 0 && row.lastReader !== undefined;
    if (row.continues) lanes[free] = row;
  }
  return 2 * LANE_MARGIN + largest(rows, (row) => row.lane) * LANE_WIDTH;
}

/** A row's share of the lines, and its node. */
export function lanesView(row, radius, classes) {
  const x = (lane) => LANE_MARGIN + lane * LANE_WIDTH;
  const middle = RowList.ROW / 2;
  const lines = [
    ...row.passing.map((lane) => `M${x(lane)} 0V${RowList.ROW}`),
    ...row.incoming.map((lane) => `M${x(lane)} 0Q${x(lane)} ${middle} ${x(row.lane)} ${middle}`),
    row.continues ? `M${x(row.lane)} ${middle}V${RowList.ROW}` : "",
  ];
  return svg("svg", { "aria-hidden": true },
    svg("path", { class: "wire", d: lines.join("") }),
    svg("circle", { class: `node ${classes}`, cx: x(row.lane), cy: middle, r: radius }));
}
