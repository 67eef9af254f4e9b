import { data, rowsOf } from "./data.js";
import { byId, hint, html, onStepKey, show, span, svg } from "./dom.js";
import { clamp, counted, highest, largest, percentText, secondsText, sum } from "./numbers.js";
import { roundTicks, stackView, stretched, swatch, timeShares } from "./parts.js";
import { selection } from "./selection.js";

/** In pixels. */
const TRACK = { tallest: 34, lowest: 8, gap: 4, together: 320, labelled: 15, narrowestEdged: 4 };
/** The drawing's width in its own units, which are fine enough for the shortest slice. */
const TIME_UNITS = 10000;

const TIMELINE_KEYS = [
  ["forward", "forward"],
  ["backward", "backward"],
  ["share spent waiting for collectives", "communication"],
  ["optimiser", "optimizer"],
  ["passes left out", "left-out"],
];

function slicesOf(track, device) {
  const slices = rowsOf(track.passes).map((pass) => {
    const { parts } = data.time.stages[pass.stage][Number(pass.backward)];
    const paint = pass.backward ? "backward" : "forward";
    return { ...pass, parts, paint, title: `${pass.backward ? "Backward" : "Forward"} pass` };
  });
  slices.push(
    { paint: "communication", title: "Reducing gradients", start: track.reducing_start, seconds: track.reducing },
    { paint: "optimizer", title: "Optimiser, with its collectives", start: track.optimizing_start, seconds: track.optimizing });
  if (track.left_out) {
    const title = counted(track.left_out.count, "more pass", "more passes");
    slices.push({ ...track.left_out, paint: "left-out", title });
  }
  return slices.filter(({ seconds }) => seconds > 0)
    .map((slice) => Object.assign(slice, { device }))
    .sort((a, b) => a.start - b.start);
}

const waitingShare = ({ parts = [], seconds }) =>
  sum(parts.filter(({ use }) => use === "communication"), (part) => part.seconds) / seconds;

/** A track for each device of the pipeline, with a slice for each pass of a micro-batch. */
class Timeline {
  constructor(tracks) {
    this.tracks = tracks.map(slicesOf);
    this.slices = selection.enrol("slice", this.tracks.flat());
    this.seconds = largest(this.slices, ({ start, seconds }) => start + seconds);
    this.pitch = clamp(Math.floor(TRACK.together / tracks.length), TRACK.lowest, TRACK.tallest);
    this.height = this.pitch - Math.min(TRACK.gap, this.pitch / 6);
    this.picked = svg("path", { class: "picked" });
    this.node = html("div", {
      id: "timeline",
      class: "plot",
      tabindex: 0,
      role: "group",
      "aria-label": "Timeline",
      style: `height:${this.pitch * tracks.length}px`,
      keydown: (event) => this.onKey(event),
      pointermove: (event) => this.read(this.sliceAt(event)),
      pointerleave: () => this.read(selection.item),
      click: (event) => this.pick(this.sliceAt(event), (slice) => selection.open(slice)),
    });
    this.axis = html("div", { class: "x-axis" });
    selection.listeners.push((item) => {
      this.picked.setAttribute("d", item.is === "slice" ? this.box(item) : "");
      this.read(item);
    });
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  view() {
    const every = Math.ceil(TRACK.labelled / this.pitch);
    const labels = this.tracks.map((_, device) => device % every === 0 &&
      html("span", { style: `top:${device * this.pitch + this.height / 2}px` },
        this.tracks.length > 1 ? `Stage ${device}` : "Device"));
    const keys = TIMELINE_KEYS
      .filter(([, paint]) => this.slices.some((slice) =>
        slice.paint === paint || (paint === "communication" && waitingShare(slice) > 0)));
    return [
      html("div", { class: "axes" }, html("div", { class: "y-axis" }, labels), this.node, this.axis),
      html("ul", { class: "legend" }, keys.map(([name, paint]) => html("li", {}, swatch({ name, paint })))),
    ];
  }

  /** A slice's outline, or that of a `share` of its height from the foot. */
  box({ start, seconds, device }, share = 1) {
    const [left, width] = [start, seconds].map((time) => ((TIME_UNITS * time) / this.seconds).toFixed(2));
    return `M${left} ${device * this.pitch + this.height}v${(-share * this.height).toFixed(2)}` +
      `h${width}v${(share * this.height).toFixed(2)}z`;
  }

  draw() {
    const { clientWidth } = this.node;
    const pixels = ({ seconds }) => (clientWidth * seconds) / this.seconds;
    const percent = (seconds) => `${(100 * seconds) / this.seconds}%`;
    const path = (classes, slices, share = () => 1) =>
      svg("path", { class: classes, d: slices.map((slice) => this.box(slice, share(slice))).join("") });
    const paints = [...new Set(this.slices.map(({ paint }) => paint))];
    const labelOf = (slice) => (slice.paint === "left-out" ? slice.title : `${slice.micro_batch ?? ""}`);
    const labelled = this.slices.filter((slice) => data.time.micro_batches > 1 &&
      this.height >= TRACK.labelled && labelOf(slice) && pixels(slice) >= 3 + 6.5 * labelOf(slice).length);
    show(this.node,
      stretched(TIME_UNITS, this.pitch * this.tracks.length,
        paints.map((paint) => path(paint, this.slices.filter((slice) => slice.paint === paint))),
        path("communication", this.slices.filter(waitingShare), waitingShare),
        path("edges", this.slices.filter((slice) => pixels(slice) >= TRACK.narrowestEdged)),
        this.picked),
      labelled.map((slice) => html("span", {
        class: slice.paint,
        style: `left:${percent(slice.start)};width:${percent(slice.seconds)};top:${slice.device * this.pitch + 1}px`,
      }, labelOf(slice))));
    show(this.axis, roundTicks(0, this.seconds * 0.97, clientWidth / 90).map((seconds) =>
      html("span", { style: `left:${percent(seconds)}` }, secondsText(seconds))));
  }

  nearest(device, time) {
    const track = this.tracks[clamp(device, 0, this.tracks.length - 1)];
    return highest(track, ({ start, seconds }) => -Math.max(start - time, time - start - seconds, 0));
  }

  sliceAt({ clientX, clientY }) {
    const { left, top, width } = this.node.getBoundingClientRect();
    return this.nearest(Math.floor((clientY - top) / this.pitch), ((clientX - left) / width) * this.seconds);
  }

  pick(slice, select) {
    if (!slice) return;
    select(slice);
    this.node.scrollIntoView({ block: "nearest" });
  }

  onKey(event) {
    const from = selection.item?.is === "slice" ? selection.item : null;
    onStepKey(event, { ArrowRight: 1, ArrowLeft: -1, ArrowDown: 1, ArrowUp: -1 }, (step) => {
      const track = this.tracks[from?.device ?? 0];
      const to = from && ["ArrowDown", "ArrowUp"].includes(event.key)
        ? this.nearest(from.device + step, from.start + from.seconds / 2)
        : track[clamp(track.indexOf(from) + step, 0, track.length - 1)];
      this.pick(to, (slice) => selection.move(slice));
    });
  }

  read(item) {
    show(byId("time-reading"), item?.is === "slice"
      ? `${sliceTitle(item)}: ${secondsText(item.seconds)}`
      : `Limited by ${data.time.limit}.`);
  }
}

export const sliceTitle = ({ title, micro_batch: microBatch }) =>
  microBatch === undefined || data.time.micro_batches === 1 ? title : `${title} of micro-batch ${microBatch}`;

/** Where the step's time goes, and then the timeline. */
export function showTime() {
  const { time } = data;
  const shares = timeShares(time.parts);
  const timeline = time.devices && time.seconds > 0 && new Timeline(time.devices);
  if (timeline) timeline.read(null);
  show(byId("time"),
    stackView(shares),
    html("ul", { class: "legend" }, shares.map((share) =>
      html("li", {}, swatch(share), span("number", percentText(share.amount / (time.seconds || 1)))))),
    timeline && timeline.view(),
    !time.devices && hint(`${counted(time.micro_batches, "micro-batch", "micro-batches")} are too many to draw.`),
    hint(time.trust));
}
