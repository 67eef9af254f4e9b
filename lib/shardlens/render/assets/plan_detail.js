import { data } from "./data.js";
import { hint, html, span } from "./dom.js";
import { bytesText, percentText, wholeText } from "./numbers.js";
import { facts, timeLedger } from "./parts.js";
import { best, isTooLarge, meshView, nearest, neededText, stepText } from "./plan_model.js";

const neededFact = (plan) =>
  ["Memory", [span(isTooLarge(plan) ? "bad" : "", neededText(plan)), span("quiet", ` of ${bytesText(data.memory)}`)]];

const headingView = (kind, plan) =>
  [html("h3", {}, kind), html("h2", {}, meshView(plan)), html("p", {}, plan.options)];

function fileView({ file }, remark) {
  const href = `data:application/json,${encodeURIComponent(file)}`;
  return [
    html("h3", {}, "The plan"),
    hint(html("a", { class: "action", href, download: "plan.json" }, "Save it"), " for ",
      span("name", "graph --plan"), `, which ${remark}.`),
    html("pre", {}, file),
  ];
}

function kindOf(plan) {
  if (plan.rank) return `Plan ${plan.rank}, estimated`;
  if (plan === nearest) return "The nearest to fitting, estimated";
  return isTooLarge(plan) ? "Estimated, and does not fit" : "Estimated, and not among the best";
}

const lagView = (plan) => best.length > 0 && plan.seconds > best[0].seconds &&
  span("quiet", `, ${percentText(plan.seconds / best[0].seconds - 1)} more than the first`);

export const PLAN_DETAILS = {
  plan: (plan) => [
    headingView(kindOf(plan), plan),
    facts(
      ["Step", [stepText(plan), lagView(plan)]],
      ["MFU", percentText(plan.mfu)],
      plan.tokens_per_second && ["Tokens", `${wholeText(plan.tokens_per_second)} a second`],
      neededFact(plan),
      ["Peak", [bytesText(plan.peak_bytes), span("quiet", " in tensors")]],
      ["Sent", [bytesText(plan.sent_bytes), span("quiet", " by the busiest device")]],
      ["Limited by", plan.limit]),
    html("h3", {}, "Where the time goes"),
    timeLedger(plan.parts),
    fileView(plan, "explains it"),
  ],
  bound: (plan) => [
    headingView("Lower bounds, not estimates", plan),
    facts(["Step", stepText(plan)], neededFact(plan)),
    html("h3", {}, "Why it was dropped"),
    html("p", {}, isTooLarge(plan) ? "It cannot fit" : "It cannot beat the plans that are ranked",
      ", so it was not worked out in full. Both figures may be much higher."),
    fileView(plan, "estimates it"),
  ],
};
