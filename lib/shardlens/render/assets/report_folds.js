import { data, rowsOf } from "./data.js";
import { counted } from "./numbers.js";
import { ops } from "./report_model.js";

/** Folding fewer operators than this hides more than it saves. */
const FEWEST_FOLDED = 8;

const PASS_TITLES = { forward: "Forward pass", backward: "Backward pass", optimizer: "Optimiser" };
const passOf = (op) => (op.phase === "recompute" ? "backward" : op.phase);

/** Stretches of operators, each a layer in one pass or what lies outside the layers. */
function findStretches() {
  const stretches = [];
  for (const op of ops) {
    const { layer, position } = op;
    const pass = passOf(op);
    const [before, last] = [stretches.at(-2), stretches.at(-1)];
    // A few operators that are in no layer, such as sums of gradients, do not cut one in two.
    if (last?.layer < 0 && before?.layer === layer && before.pass === pass) stretches.pop();
    const open = stretches.at(-1);
    if (open?.layer === layer && open.pass === pass) open.end = position + 1;
    else stretches.push({ layer, pass, first: position, end: position + 1 });
  }
  return stretches;
}

/** Folds the whole layers within a repeat where it has any, and else its later periods. */
function foldOf({ first, length, count }, stretches) {
  const [from, end] = [first + length, first + length * count];
  const layers = stretches.filter((each) => each.layer >= 0 && each.first >= from && each.end <= end);
  const above = `the ${counted(length, "operator")} above`;
  if (layers.length === 0) {
    const periods = Array.from({ length: count - 1 }, (_, i) =>
      ({ first: from + i * length, title: `Repeat ${i + 2} of ${count}` }));
    return { first: from, end, periods, title: counted(count - 1, "more repeat"), text: `of ${above}` };
  }
  const [low, high] = [layers[0].layer, layers.at(-1).layer];
  return {
    first: layers[0].first,
    end: layers.at(-1).end,
    periods: [],
    title: low === high ? `Layer ${low}` : `Layers ${low}–${high}`,
    text: `${low === high ? "repeats" : "repeat"} ${above}`,
  };
}

/** The ranges of operators that fold, and by position the headings that come before operators. */
export function findOutline() {
  const stretches = findStretches();
  const folds = rowsOf(data.repeats)
    .map((repeat) => ({ is: "fold", open: false, ...foldOf(repeat, stretches) }))
    .filter(({ first, end }) => end - first >= FEWEST_FOLDED);
  const headings = new Map();
  const isOnePass = stretches[0]?.pass === stretches.at(-1)?.pass;
  stretches.forEach(({ layer, pass, first }, index) => {
    const passTitle = isOnePass ? "" : PASS_TITLES[pass];
    if (layer >= 0) headings.set(first, { title: `Layer ${layer}`, text: passTitle.toLowerCase() });
    else if (pass !== stretches[index - 1]?.pass) headings.set(first, { title: passTitle });
    else if (stretches[index + 1]?.pass !== pass) headings.set(first, { title: "After the layers" });
  });
  for (const { first, title } of folds.flatMap((fold) => fold.periods)) headings.set(first, { title });
  for (const [first, heading] of headings) {
    if (heading.title) heading.is = "heading";
    else headings.delete(first);
  }
  return { folds, headings };
}
