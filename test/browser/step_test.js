import assert from "node:assert/strict";
import { amountIn, assertShows, exactBytesIn, pageTest } from "./harness.js";
import { MICRO_BATCHES, step } from "./pages.js";

const total = (numbers) => numbers.reduce((sum, each) => sum + each, 0);

pageTest("each stage's peak is marked, and opens what it is made of", step, async (tab, { stages, totals, why_memory: held }) => {
  await tab.screenshot("step");
  assertShows(await tab.text("#peak"), totals.peak_bytes);
  for (const [index, { memory }] of stages.entries()) {
    await tab.clickText("#stages button", `Stage ${index}`);
    await tab.press("#memory", "Home");
    await tab.click("#peak");
    assert.equal(await tab.text("#detail h3"), `Peak memory of stage ${index}`);
    assertShows(await tab.text("#detail h2"), total(Object.values(memory)));
    const shown = await tab.all("#detail .ledger .swatch", (swatches) =>
      swatches.map((node) => [node.classList[1], node.parentNode.nextSibling.textContent]));
    assert.equal(shown.length, Object.values(memory).filter(Boolean).length);
    for (const [key, text] of shown) assertShows(text, memory[key]);

    const [areas, point] = [await tab.box("#memory .area"), await tab.box(".peak-point")];
    assert.ok(Math.abs(areas.top - (point.top + point.height / 2)) < 1.5, "the mark is on the curve's top");
  }
  await tab.click("#totals a");
  const largest = held.find(({ tensor }) => tensor);
  assert.ok((await tab.texts("#detail li .link")).includes(largest.tensor));
});

pageTest("a click in the memory chart opens the operator there", step, async (tab) => {
  const { left, top, width, height } = await tab.box("#memory");
  await tab.page.mouse.click(left + width / 10, top + height / 2);
  assert.equal(await tab.text("#detail h3"), "forward operator");
  assertShows(await tab.text("#memory-reading"), exactBytesIn((await tab.facts()).Memory));
  assert.equal(await tab.count("#graph [aria-selected=true]"), 1);
});

pageTest("the timeline has every pass of every stage, and ends with the step", step, async (tab, { stages, totals }) => {
  assertShows(await tab.text("#totals .figure"), totals.seconds);
  assert.equal(await tab.count("#timeline span"), 2 * MICRO_BATCHES * stages.length);
  await tab.press("#timeline", "ArrowRight");
  assert.equal(await tab.text("#detail h2"), "Forward pass of micro-batch 0");
  const { Takes: firstPass } = await tab.facts();

  const { left, bottom } = await tab.box("#timeline");
  await tab.page.mouse.click(left + 2, bottom - 10);
  const second = await tab.facts();
  assert.deepEqual([second.Stage, second["Starts at"]], ["1", firstPass]);

  await tab.press("#timeline", "ArrowUp", "End");
  assert.equal(await tab.text("#detail h2"), "Optimiser, with its collectives");
  const { "Starts at": start, Takes: takes } = await tab.facts();
  assertShows(`${amountIn(start) + amountIn(takes)} s`, totals.seconds);
});

pageTest("the module tree adds up, opens and closes", step, async (tab, { collectives }) => {
  await tab.clickText("#modules .row", "self_attn");
  assert.equal(await tab.text("#detail h2"), "model.layers.*.self_attn");
  const facts = await tab.facts();
  // Eight layers' q, o, k and v in bfloat16, over tp=2.
  assert.equal(exactBytesIn(facts.Parameters), (8 * 2 * (4096 * 4096 + 4096 * 1024) * 2) / 2);
  const sent = collectives.filter(({ module }) => module?.includes("self_attn"));
  assert.equal(exactBytesIn(facts.Sent), total(sent.map(({ bytes }) => bytes)));

  const open = await tab.rowCount("#modules");
  await tab.press("#modules", "ArrowLeft");
  assert.equal(await tab.rowCount("#modules"), open - 4);
  await tab.press("#modules", "ArrowRight", "ArrowDown");
  assert.equal(await tab.text("#detail h2"), "model.layers.*.self_attn.q_proj");
});
