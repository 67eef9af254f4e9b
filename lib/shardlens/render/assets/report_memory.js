import { data, rowsOf } from "./data.js";
import { byId, fill, html, onStepKey, show, span, svg } from "./dom.js";
import { roomIn, shortName } from "./names.js";
import { bytesText, clamp, highest, largest, sum } from "./numbers.js";
import { byteUnitOf, MOST_HEADROOM, roundTicks, stretched, swatch } from "./parts.js";
import { devices, isPipeline, ops } from "./report_model.js";
import { phaseText } from "./report_views.js";
import { link, selection } from "./selection.js";

/** Where operators outnumber these, a step of the chart is the fullest of several. */
const MOST_MEMORY_STEPS = 400;
/** Past this, a stage's button has only its number. */
const MOST_STAGES_NAMED = 8;

const { classes: memoryClasses } = data.memory;

/** The classes of memory as shares of a moment or a peak. */
export const memoryShares = (held) =>
  memoryClasses.map(({ key, label }) => ({ name: label, paint: key, amount: held[key] }));

for (const device of devices) {
  device.moments = rowsOf(device.moments);
  for (const moment of device.moments) {
    moment.op = ops[moment.op];
    moment.bytes = sum(memoryClasses, ({ key }) => moment[key]);
    if (!(moment.op.moment?.bytes >= moment.bytes)) moment.op.moment = moment;
  }
}

/** One for each device, if the report is of a training step. */
export const peaks = selection.enrol("peak", devices.flatMap(({ peak }) => peak ?? []));
for (const peak of peaks) Object.assign(peak, { op: ops[peak.op], holdings: rowsOf(peak.holdings) });

const stageButton = (peak) =>
  html("button", { title: `Stage ${peak.id}: ${bytesText(peak.bytes)}`, click: () => selection.open(peak) },
    span("", "Stage "), peak.id, span("quiet", ` ${bytesText(peak.bytes)}`));

/** What a device holds at each of its operators, stacked by class. */
export class MemoryChart {
  constructor() {
    const most = largest(devices, ({ moments }) => largest(moments, (moment) => moment.bytes));
    const limit = data.training && data.time?.memory;
    this.limit = limit && limit <= MOST_HEADROOM * most ? limit : 0;
    this.top = Math.max(most, this.limit, 1);
    this.used = new Set(memoryClasses.map(({ key }) => key)
      .filter((key) => devices.some(({ moments }) => moments.some((moment) => moment[key] > 0))));
    this.node = html("div", {
      id: "memory",
      role: "slider",
      tabindex: 0,
      "aria-labelledby": "memory-heading",
      "aria-valuemin": 0,
      keydown: (event) => this.onKey(event),
      pointermove: (event) => this.read(this.indexAt(event)),
      pointerleave: () => this.read(this.current),
      click: (event) => this.pick(this.indexAt(event), (op) => selection.open(op)),
    });
    this.cursor = html("div", { class: "cursor" });
    this.plot = html("div", { class: "plot" }, this.node);
    this.phases = html("div", { class: "x-axis" });
    this.ticks = roundTicks(0, this.top, 5, byteUnitOf(this.top));
    show(byId("memory-frame"),
      html("div", { class: "y-axis" }, this.ticks.map((bytes) =>
        html("span", { style: `top:${this.y(bytes)}%` }, bytesText(bytes)))),
      this.plot, this.phases);
    byId("stages").classList.toggle("many", peaks.length > MOST_STAGES_NAMED);
    show(byId("stages"), isPipeline && peaks.map(stageButton));
    this.draw(data.memory.fullest);
    selection.listeners.push((item) => this.follow(item));
    new ResizeObserver(() => this.read(this.current)).observe(this.plot);
  }

  x(index) {
    return (100 * index) / this.moments.length;
  }

  y(bytes) {
    return 100 - (100 * bytes) / this.top;
  }

  draw(device) {
    const { moments } = devices[device];
    const stride = Math.ceil(moments.length / MOST_MEMORY_STEPS);
    Object.assign(this, { device, moments, stride, peak: peaks[device] });
    const isPeak = ({ op, bytes }) => op === this.peak?.op && bytes === this.peak.bytes;
    this.peakIndex = moments.indexOf(moments.find(isPeak) ?? highest(moments, ({ bytes }) => bytes));
    [...byId("stages").children].forEach((button, index) =>
      button.setAttribute("aria-pressed", index === device));
    const grid = this.ticks.map((bytes) => `M0 ${this.y(bytes)}H${moments.length}`).join("");
    show(this.node,
      stretched(moments.length, 100, svg("path", { class: "grid", d: grid }), this.areas()),
      this.limit > 0 && html("div", { class: "limit", style: `top:${this.y(this.limit)}%` },
        `${data.time.machine}: ${bytesText(this.limit)}`),
      this.cursor);
    this.node.setAttribute("aria-valuemax", moments.length - 1);
    while (this.node.nextSibling) this.node.nextSibling.remove();
    fill(this.plot, {}, this.peakMark());
    show(this.phases, this.phaseLabels());
    this.read((this.current = this.peakIndex));
  }

  fullestOfStep(first) {
    const some = this.moments.slice(first, first + this.stride);
    return first + some.indexOf(highest(some, ({ bytes }) => bytes));
  }

  /** Each area reaches down to the axis, and the lower classes are painted over it. */
  areas() {
    const outlines = memoryClasses.map(() => "M0 100");
    for (let first = 0; first < this.moments.length; first += this.stride) {
      const moment = this.moments[this.fullestOfStep(first)];
      const end = Math.min(first + this.stride, this.moments.length);
      let bytes = 0;
      memoryClasses.forEach(({ key }, index) => {
        outlines[index] += `V${this.y((bytes += moment[key])).toFixed(2)}H${end}`;
      });
    }
    return memoryClasses
      .map(({ key }, index) => svg("path", { class: `area ${key}`, d: `${outlines[index]}V100` }))
      .reverse();
  }

  peakMark() {
    const { bytes, op } = this.moments[this.peakIndex];
    const left = this.x(this.peakIndex + 0.5);
    const place = `left:${left}%;top:${this.y(bytes)}%`;
    // Shifting the label by its own place keeps it inside the plot at both ends.
    const style = `${place};transform:translate(${-left}%,-100%)`;
    return [
      html("div", { class: "peak-point", style: place }),
      link(this.peak ?? op, `Peak ${bytesText(bytes)}`, { id: "peak", style }),
    ];
  }

  phaseLabels() {
    const starts = [["forward"], ["recompute", "backward"], ["optimizer"]]
      .map((names) => [names.at(-1), this.moments.findIndex(({ op }) => names.includes(op.phase))])
      .filter(([, first]) => first >= 0);
    return starts.map(([phase, first], index) => {
      const width = this.x((starts[index + 1]?.[1] ?? this.moments.length) - first);
      return html("span", { style: `left:${this.x(first)}%;width:${width}%` }, phaseText(phase));
    });
  }

  read(index) {
    const moment = this.moments[index];
    const reading = byId("memory-reading");
    const amount = `${bytesText(moment.bytes)} at `;
    this.cursor.style.left = `${this.x(index + 0.5)}%`;
    show(reading, amount, shortName(moment.op.name, Math.max(8, roomIn(reading) - amount.length)));
    show(byId("memory-legend"), memoryShares(moment).map((share) => this.used.has(share.paint) &&
      html("li", {}, swatch(share), span("number", bytesText(share.amount)))));
    fill(this.node, { "aria-valuenow": index, "aria-valuetext": amount + moment.op.name });
  }

  indexAt(event) {
    const box = this.plot.getBoundingClientRect();
    const index = clamp(((event.clientX - box.left) / box.width) * this.moments.length,
      0, this.moments.length - 1);
    return this.fullestOfStep(Math.floor(index / this.stride) * this.stride);
  }

  /** An operator can run twice, or on two stages, so the cursor stays where it was put. */
  pick(index, select) {
    this.current = index;
    select(this.moments[index].op);
    this.node.scrollIntoView({ block: "nearest" });
  }

  onKey(event) {
    const page = Math.ceil(this.moments.length / 20);
    onStepKey(event, { ArrowRight: 1, ArrowLeft: -1, PageUp: page, PageDown: -page }, (step) =>
      this.pick(clamp(this.current + step, 0, this.moments.length - 1), (op) => selection.move(op)));
  }

  follow(item) {
    const op = ops[item.position];
    if (item.is === "peak") {
      if (item.id !== this.device) this.draw(item.id);
      this.current = this.peakIndex;
    } else if (op && op !== this.moments[this.current].op) {
      const device = op.stage % devices.length;
      if (device !== this.device) this.draw(device);
      this.current = Math.max(0, this.moments.findIndex((moment) => moment.op === op));
    }
    byId("peak").setAttribute("aria-current", item === this.peak);
    this.read(this.current);
  }
}
