import { data } from "./data.js";
import { between, span } from "./dom.js";
import { bytesText, secondsText } from "./numbers.js";
import { inkOf } from "./parts.js";
import { selection } from "./selection.js";

export const isTooLarge = (plan) => plan.needed_bytes > data.memory;
const byPromise = (a, b) => isTooLarge(a) - isTooLarge(b) || a.seconds - b.seconds;

export const { best } = data;
export const [nearest] = data.nearest;
best.forEach((plan, index) => Object.assign(plan, { rank: index + 1 }));

/** The plans that were worked out in full: those that `plan` prints, and then the rest. */
export const estimates = selection.enrol("plan",
  [...best, ...data.nearest, ...data.others.filter(({ file }) => file !== nearest?.file).sort(byPromise)]);

/** The plans whose figures are only lower bounds. */
export const bounds = selection.enrol("bound",
  data.bounded.filter(({ file }) => file !== nearest?.file).sort(byPromise));

export const isBound = (plan) => plan.is === "bound";

/** The class of a plan's mark. */
export function markOf(plan) {
  if (isBound(plan)) return "bound";
  if (isTooLarge(plan)) return "too-large";
  return plan.rank ? "best" : "other";
}

/** A bound is never shown without its sign, and is rounded down so that it still holds. */
const figureOf = (plan, text, amount) => (isBound(plan) ? `≥ ${text(amount, Math.floor)}` : text(amount));
export const stepText = (plan) => figureOf(plan, secondsText, plan.seconds);
export const neededText = (plan) => figureOf(plan, bytesText, plan.needed_bytes);

/** A mesh dim has the same colour in every plan. */
const dimNames = [...new Set([...estimates, ...bounds].flatMap(({ mesh }) => mesh.map(({ name }) => name)))];

export const meshText = ({ mesh }) => mesh.map(({ name, size }) => `${name}=${size}`).join(" ");
export const meshView = ({ mesh }) => between(mesh.map(({ name, size }) =>
  [span(`mesh-dim ${inkOf(dimNames.indexOf(name))}`, name), `=${size}`]), " ");
