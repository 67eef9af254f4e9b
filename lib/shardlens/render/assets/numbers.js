export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const largest = (items, value) =>
  items.reduce((most, item) => Math.max(most, value(item)), 0);

/** The first of the items whose value is highest. */
export const highest = (items, value) =>
  items.reduce((best, item) => (value(item) > value(best) ? item : best), items[0]);

export const wholeText = (count) => Math.round(count).toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) =>
  `${wholeText(count)} ${count === 1 ? noun : plural}`;

/** To three digits, as the terminal prints them. */
function inUnits(amount, base, units, round = Math.round) {
  let unit = 0;
  for (; amount >= base - 0.5 && unit + 1 < units.length; amount /= base) ++unit;
  const scale = amount < 10 ? 100 : amount < 100 ? 10 : 1;
  return `${round(amount * scale) / scale} ${units[unit]}`.trim();
}

export const bytesText = (bytes, round) =>
  inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"], round);
export const secondsText = (seconds, round) =>
  seconds === 0 ? "0 s" : inUnits(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"], round);
export const flopsText = (flops) =>
  inUnits(flops, 1000, ["", ..."kMGTPEZ"].map((prefix) => `${prefix}FLOP`));
export const countText = (count) =>
  inUnits(count, 1000, ["", "thousand", "million", "billion", "trillion"]);
export const percentText = (share) =>
  (share > 0 && share < 0.0005 ? "<0.1%" : `${Math.round(share * 1000) / 10}%`);
