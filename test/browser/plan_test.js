import assert from "node:assert/strict";
import { amountIn, assertShows, pageTest, saved, shardlens } from "./harness.js";
import { config, hopeless, search } from "./pages.js";

const centresOf = (tab, selector) => tab.all(selector, (nodes) => nodes.map((node) => {
  const { left, top, width, height } = node.getBoundingClientRect();
  return { x: left + width / 2, y: top + height / 2 };
}));

pageTest("the best plans are plotted and listed as `plan` gives them", search, async (tab, { plans }) => {
  await tab.screenshot("plan");
  const limit = await tab.box("#scatter .limit");
  const points = [];
  for (const [index, { plan, totals, needed_bytes: needed }] of plans.entries()) {
    await tab.click(`#estimated-${index}`);
    const facts = await tab.facts();
    assertShows(facts.Step, totals.seconds);
    assertShows(facts.Memory, needed);
    assert.deepEqual(JSON.parse(await tab.text("#detail pre")), plan);
    const [{ x, y }] = await centresOf(tab, "#scatter .best[aria-current=true]");
    points.push({ x, y: y + (await tab.page.evaluate(() => scrollY)), needed, seconds: totals.seconds });
    assert.ok(x <= limit.left);
  }
  for (const [a, b] of points.slice(1).map((point, index) => [points[index], point])) {
    assert.ok((b.x - a.x) * (b.needed - a.needed) >= 0, "more memory is further right");
    assert.ok(b.y <= a.y, "slower is higher");
  }
  assert.ok(points.at(-1).y < points[0].y);
  await tab.resize(390);
  assert.equal(await tab.isWiderThanWindow(), false);
});

pageTest("a bound is kept apart from the estimates, and holds", search, async (tab) => {
  const count = await tab.rowCount("#bounded");
  const beyond = Number((await tab.text("#beyond"))?.match(/\d+/) ?? 0);
  assert.equal((await tab.count("#scatter .bound")) + beyond, count);
  assert.ok((await tab.texts("#bounded .row > :is(:nth-child(4), :last-child)")).every((text) => text.startsWith("≥")));
  assert.doesNotMatch(await tab.text("#estimated"), /≥/);

  await tab.click("#bounded-0");
  assert.equal(await tab.count("#scatter .bound[aria-current=true]"), 1);
  assert.equal(await tab.text("#detail h3"), "Lower bounds, not estimates");
  const file = await (await fetch(await tab.attribute("#detail [download]", "href"))).json();
  const { totals } = JSON.parse(shardlens("graph", config(), "--plan", saved("bound.json", file), "--format", "json"));
  assert.ok(amountIn((await tab.facts()).Step) <= totals.seconds);
});

pageTest("where nothing fits, the page has the nearest plan and the advice", hopeless, async (tab, { nearest, advice }) => {
  await tab.screenshot("hopeless");
  assert.equal(await tab.text("#totals .figure"), "No plan fits");
  assertShows((await tab.facts()).Memory, nearest.needed_bytes);
  assert.ok(advice.length > 0);
  assert.deepEqual(await tab.texts("#advice .name"), advice.map(({ change }) => change));
  const [{ x }] = await centresOf(tab, "#scatter .too-large[aria-current=true]");
  assert.ok(x > (await tab.box("#scatter .limit")).left);
});
