import { data } from "./data.js";
import { byId, hint, html, show, span } from "./dom.js";
import { bytesText, counted, percentText, wholeText } from "./numbers.js";
import { figure, showTitle, tile } from "./parts.js";
import { PLAN_DETAILS } from "./plan_detail.js";
import { best, bounds, estimates, isBound, isTooLarge, markOf, meshView, nearest, neededText, stepText } from "./plan_model.js";
import { Scatter } from "./plan_scatter.js";
import { RowList } from "./row_list.js";
import { selection } from "./selection.js";

const candidatesText = (count) =>
  (data.compares_meshes ? counted(count, "mesh", "meshes") : counted(count, "plan"));

function outcomeTiles() {
  const ofLimit = `of ${bytesText(data.memory)}, with room for the allocator and the communication library`;
  const [first] = best;
  if (first) {
    const rivals = best.filter((plan) => plan.is_close).length;
    return [
      tile("Fastest step", figure(stepText(first), meshView(first), `, MFU ${percentText(first.mfu)}`), first),
      tile("It needs", figure(neededText(first), ofLimit), first),
      rivals > 0 && tile("Too close to tell apart", figure([rivals === best.length - 1 && "≥ ", counted(rivals, "other")],
        `within ${percentText(data.margin)} of it, which the estimate may be off by`)),
    ];
  }
  if (!nearest) return tile("Outcome", figure(span("bad", "No plan can run"), "The search below says why"));
  return [
    tile("Outcome", figure(span("bad", "No plan fits"), "The nearest is ", meshView(nearest)), nearest),
    tile("The nearest needs", figure(neededText(nearest), ofLimit), nearest),
  ];
}

const tallyView = (rows) => html("div", { class: "tally" }, rows);

function showAdvice() {
  if (!nearest) return byId("advice-panel").remove();
  show(byId("advice"), data.advice.length === 0
    ? "No one change of devices, machine, sequence or kernels makes a plan fit."
    : ["A plan fits with any one of:", tallyView(data.advice.map(({ change, needed_bytes: needed }) =>
      [span("name good", change), span("quiet", `in ${bytesText(needed)}`)]))]);
}

const planRow = (plan) => html("div", { class: "row" },
  plan.rank ? span("rank", plan.rank) : span("", span(`mark ${markOf(plan)}`)),
  span("", meshView(plan)),
  html("span", { class: "minor quiet", title: plan.options }, plan.options),
  span("number", stepText(plan)),
  span("number lesser", !isBound(plan) && percentText(plan.mfu)),
  span("number", span(isTooLarge(plan) ? "bad" : "", neededText(plan))));

function showPlans(id, plans) {
  if (plans.length === 0) return byId(`${id}-panel`).remove();
  const list = new RowList(byId(id), {
    draw: planRow,
    pick: (plan, opened) => (opened ? selection.open(plan) : selection.move(plan)),
  });
  list.setRows(plans);
  selection.listeners.push((item) => list.setCurrent(plans.indexOf(item)));
}

function showDropped() {
  const rows = [{ count: best.length, reason: "ranked above" }, ...data.dropped].filter(({ count }) => count > 0);
  show(byId("dropped"),
    tallyView(rows.map(({ count, reason }) => [span("number", wholeText(count)), span("", reason)])),
    hint(data.compares_meshes && "A mesh is shown by its best plan or, if bounds rule it out, its most promising. ",
      "What cannot run, or has no bound, has no mark."),
    hint(data.fixed));
}

showTitle(data.title, `${wholeText(data.devices)} × ${data.machine}`,
  `a batch of ${wholeText(data.batch)}${data.sequence > 0 ? ` × ${wholeText(data.sequence)} tokens` : ""}`);
show(byId("totals"), outcomeTiles(), tile("Searched", figure(candidatesText(data.candidates),
  `${counted(estimates.length, "plan")} worked out in full`)));
show(byId("warnings"), data.assumptions.map((assumption) => html("li", {}, assumption)));
showAdvice();
if (estimates.length + bounds.length > 0) new Scatter();
else byId("scatter-panel").remove();
showPlans("estimated", estimates);
showPlans("bounded", bounds);
showDropped();
show(byId("detail"), hint("There is no plan to show."));
selection.start(PLAN_DETAILS, estimates[0] ?? bounds[0]);
