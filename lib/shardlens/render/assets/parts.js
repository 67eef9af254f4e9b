import { between, byId, hint, html, show, span, svg } from "./dom.js";
import { percentText, secondsText, sum } from "./numbers.js";
import { link } from "./selection.js";

// Pieces that both pages are made of.

/** The device's memory is drawn unless it would flatten a chart by more than this. */
export const MOST_HEADROOM = 2.5;

const INKS = 6;
export const inkOf = (index) => `ink${index % INKS}`;

export function showTitle(title, ...remarks) {
  document.title = `${title} · shardlens`;
  show(byId("title"), title);
  show(byId("subtitle"), between(remarks.filter(Boolean), " · "));
}

/** One of the totals. With an `item`, it is a link to that. */
export function tile(title, body, item) {
  const content = [html("h2", {}, title), body];
  return item ? link(item, content, { class: "panel" }) : html("div", { class: "panel" }, content);
}

export const figure = (text, ...remark) => [html("p", { class: "figure" }, text), hint(remark)];

export const facts = (...pairs) =>
  html("dl", {}, pairs.filter(Boolean).map(([name, value]) =>
    [html("dt", {}, name), html("dd", {}, value)]));

// A share is `{ name, paint, amount }`, where `paint` is a class that sets --paint.

export const swatch = ({ name, paint, style = "" }) =>
  [html("span", { class: `swatch ${paint}`, style }), name];

export function stackView(shares) {
  const total = sum(shares, (share) => share.amount);
  return html("div", { class: "stack" }, shares.filter((share) => share.amount > 0).map((share) =>
    html("span", {
      class: share.paint,
      title: share.name,
      style: `flex:${(100 * share.amount) / total};${share.style ?? ""}`,
    })));
}

/** The stack, and under it a line for each share. */
export function ledgerView(shares, text) {
  const total = sum(shares, (share) => share.amount);
  const lines = shares.filter((share) => share.amount > 0).map((share) => [
    span("", swatch(share)),
    span("number", text(share.amount)),
    span("number quiet", percentText(share.amount / total)),
  ]);
  return [stackView(shares), html("div", { class: "ledger" }, lines)];
}

/** Several kinds of communication that each take less than this share are added up. */
const SLIGHT_SHARE = 0.001;

/** The communication that takes longest comes first and is orange. Each lesser one is paler. */
export function timeShares(parts) {
  const all = parts.map(({ name, use, seconds }) => ({ name, paint: use, amount: seconds }));
  const isSending = ({ paint }) => paint === "communication";
  const sendings = all.filter(isSending).sort((a, b) => b.amount - a.amount);
  const slight = sendings.filter(({ amount }) => amount < SLIGHT_SHARE * sum(parts, (part) => part.seconds));
  if (slight.length > 1) {
    sendings.splice(-slight.length, slight.length,
      { name: "other communication", paint: "communication", amount: sum(slight, (share) => share.amount) });
  }
  sendings.forEach((share, index) => Object.assign(share, { style: `opacity:${0.3 + 0.7 * 0.55 ** index}` }));
  return all.filter((share) => !isSending(share)).toSpliced(all.findIndex(isSending), 0, ...sendings);
}

export const timeLedger = (parts) => ledgerView(timeShares(parts), secondsText);

/** About `count` round values from `least` to `most`, in multiples of `unit`. */
export function roundTicks(least, most, count, unit = 1) {
  if (!(most > least)) return [least];
  const rough = (most - least) / unit / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = unit * power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** The largest of B, KiB, MiB and so on that `bytes` reaches. */
export const byteUnitOf = (bytes) => 1024 ** Math.floor(Math.log2(Math.max(bytes, 1)) / 10);

/** A drawing that is stretched over its plot. */
export const stretched = (width, height, ...shapes) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
    shapes);
