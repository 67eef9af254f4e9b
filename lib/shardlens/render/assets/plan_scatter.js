import { data } from "./data.js";
import { byId, html, show, span, svg } from "./dom.js";
import { bytesText, counted, largest, percentText, secondsText } from "./numbers.js";
import { byteUnitOf, MOST_HEADROOM, roundTicks, stretched, swatch } from "./parts.js";
import { best, bounds, estimates, markOf, meshText, neededText, stepText } from "./plan_model.js";
import { link, selection } from "./selection.js";

/** From the lowest in the chart to the one on top. */
const MARK_NAMES = {
  bound: "lower bound: at least this much of both",
  "too-large": "estimated, and does not fit",
  other: "estimated",
  best: "estimated, and among the best",
};

/** Where a rank is tried beside its dot, and how clear of all else it must be, in pixels. */
const RANK_OFFSETS = [[0, 18], [-16, 0], [16, 0], [0, -18], [13, 13], [-13, 13], [13, -13], [-13, -13]];
const RANK_CLEARANCE = 11;

/** Bounds are left out beyond this many times the slowest estimate, or the most memory at stake. */
const FURTHEST_BOUND = 1.5;

function plansInView() {
  if (estimates.length === 0) return bounds;
  const seconds = FURTHEST_BOUND * largest(estimates, (plan) => plan.seconds);
  const bytes = FURTHEST_BOUND * Math.max(data.memory, largest(estimates, (plan) => plan.needed_bytes));
  return [...estimates, ...bounds.filter((plan) => plan.seconds <= seconds && plan.needed_bytes <= bytes)];
}

/** An axis that has all the values, with some room at both ends. `at` gives a percentage of it. */
function scaleOf(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = 0.08 * Math.max(high - low, high / 4) || 1;
  const [least, most] = [Math.max(0, low - room), high + room];
  return { least, most, at: (value) => (100 * (value - least)) / (most - least) };
}

const summaryOf = (plan) => `${meshText(plan)}: ${stepText(plan)}, ${neededText(plan)}`;

/** Each plan at the memory that it needs and the time of its step. */
export class Scatter {
  constructor() {
    const plans = plansInView();
    const order = Object.keys(MARK_NAMES);
    this.plans = plans.toReversed().sort((a, b) => order.indexOf(markOf(a)) - order.indexOf(markOf(b)));
    const needs = plans.map((plan) => plan.needed_bytes);
    this.hasLimit = data.memory <= MOST_HEADROOM * Math.max(...needs);
    this.band = best.length > 0 ? [best[0].seconds, best[0].seconds * (1 + data.margin)] : [];
    this.x = scaleOf(this.hasLimit ? [...needs, data.memory] : needs);
    this.y = scaleOf([...plans.map((plan) => plan.seconds), ...this.band]);
    this.marks = new Map(this.plans.map((plan) => [plan, this.markView(plan)]));
    this.node = html("div", { id: "scatter", class: "plot" });
    [this.xAxis, this.yAxis] = ["x-axis", "y-axis"].map((classes) => html("div", { class: classes }));
    show(byId("scatter-frame"), this.yAxis, this.node, this.xAxis,
      span("axis-title across", "Memory that a device needs"));
    this.showLegend();
    selection.listeners.push((item) => {
      for (const [plan, mark] of this.marks) mark.setAttribute("aria-current", plan === item);
      this.read(item);
    });
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  top(seconds) {
    return 100 - this.y.at(seconds);
  }

  /** The lists are the way to a plan by keyboard, so Tab passes over the marks. */
  markView(plan) {
    const mark = link(plan, [], {
      class: `mark ${markOf(plan)}`,
      style: `left:${this.x.at(plan.needed_bytes)}%;top:${this.top(plan.seconds)}%`,
      tabindex: -1,
      "aria-label": summaryOf(plan),
      pointerenter: () => this.read(plan),
      pointerleave: () => this.read(selection.item),
    });
    mark.addEventListener("click", () => mark.scrollIntoView({ block: "nearest" }));
    return mark;
  }

  read(plan) {
    show(byId("scatter-reading"), plan && summaryOf(plan));
  }

  showLegend() {
    const used = new Set(this.plans.map(markOf));
    const beyond = estimates.length + bounds.length - this.plans.length;
    show(byId("scatter-legend"),
      Object.entries(MARK_NAMES).reverse().map(([mark, name]) =>
        used.has(mark) && html("li", {}, span(`mark ${mark}`), name)),
      best.length > 0 && html("li", {},
        swatch({ paint: "band", name: `within ${percentText(data.margin)} of the first: too close to tell apart` })),
      beyond > 0 && html("li", { id: "beyond", class: "quiet" }, `and ${counted(beyond, "bound")} off the chart`));
  }

  draw() {
    const { x, y, band } = this;
    const xTicks = roundTicks(x.least, x.most, Math.max(4, this.node.clientWidth / 90), byteUnitOf(x.most));
    const yTicks = roundTicks(y.least, y.most, 7);
    const grid = [...xTicks.map((bytes) => `M${x.at(bytes)} 0V100`), ...yTicks.map((seconds) => `M0 ${this.top(seconds)}H100`)];
    show(this.xAxis, xTicks.filter((bytes) => x.at(bytes) < 96).map((bytes) =>
      html("span", { style: `left:${x.at(bytes)}%` }, bytesText(bytes))));
    show(this.yAxis, yTicks.map((seconds) =>
      html("span", { style: `top:${this.top(seconds)}%` }, secondsText(seconds))));
    show(this.node,
      span("axis-title", "Step"),
      band.length > 0 && html("div", { class: "band", style: `top:${this.top(band[1])}%;bottom:${y.at(band[0])}%` }),
      stretched(100, 100, svg("path", { class: "grid", d: grid.join("") })),
      this.hasLimit && html("div", { class: x.at(data.memory) > 80 ? "limit last" : "limit", style: `left:${x.at(data.memory)}%` },
        span("", `${data.machine}: ${bytesText(data.memory)}`)),
      [...this.marks.values()], this.rankLabels());
  }

  /** A rank goes on a side of its dot that is free. With none free, the list still has it. */
  rankLabels() {
    const { clientWidth, clientHeight } = this.node;
    const pointOf = (plan) =>
      [(clientWidth * this.x.at(plan.needed_bytes)) / 100, (clientHeight * this.top(plan.seconds)) / 100];
    const taken = estimates.map(pointOf);
    const isFree = ([left, top]) => taken.every(([x, y]) => Math.hypot(left - x, top - y) >= RANK_CLEARANCE);
    return best.map((plan) => {
      const [x, y] = pointOf(plan);
      const place = RANK_OFFSETS.map(([right, down]) => [x + right, y + down]).find(isFree);
      if (!place) return null;
      taken.push(place);
      return html("span", { class: "rank", style: `left:${place[0]}px;top:${place[1]}px` }, plan.rank);
    });
  }
}
