import assert from "node:assert/strict";
import { exactBytesIn, pageTest } from "./harness.js";
import { backward, block, deep, step, varied } from "./pages.js";

const PICKED = "[aria-selected=true]";

pageTest("a collective is found, clicked and explained", block, async (tab, { collectives, tensors }) => {
  await tab.screenshot("block");
  assert.equal(await tab.rowCount("#table"), collectives.length);
  const wanted = collectives.at(-1);
  assert.notEqual(await tab.text("#reason"), wanted.reason);

  await tab.search(`${wanted.kind} ${wanted.tensor}`);
  const found = await tab.rowCount("#table");
  assert.ok(found < collectives.length);
  await tab.click(`#table-${found - 1}`);
  assert.equal(await tab.text("#reason"), wanted.reason);
  assert.match(await tab.text(`#graph ${PICKED}`), new RegExp(wanted.kind));

  const name = await tab.text("#detail .annotation .link");
  assert.equal(tensors.find((tensor) => tensor.name === name).origin, "pinned");
  await tab.click("#detail .annotation .link");
  assert.equal(await tab.text("#detail h2"), name);
});

pageTest("Back and Forward retrace links, and the address keeps the place", block, async (tab) => {
  const seen = [await tab.text("#detail")];
  for (let i = 0; i < 2; ++i) {
    await tab.click("#detail dd .link");
    seen.push(await tab.text("#detail"));
  }
  assert.equal(new Set(seen).size, 3);
  for (const [delta, place] of [[-1, 1], [-1, 0], [1, 1]]) {
    await tab.go(delta);
    assert.equal(await tab.text("#detail"), seen[place]);
  }
  await tab.page.reload();
  await tab.page.waitForSelector("#detail h2");
  assert.equal(await tab.text("#detail"), seen[1]);
});

pageTest("the report sorts, and works by keyboard", backward, async (tab, { collectives }) => {
  const shownBytes = async () => exactBytesIn((await tab.facts())["Per device"]);
  const sizes = collectives.map(({ bytes }) => bytes);
  await tab.press("#table-head .number", "Enter", "/", "ArrowDown");
  assert.equal(await shownBytes(), Math.max(...sizes));
  await tab.press(null, "End");
  assert.equal(await shownBytes(), Math.min(...sizes));
  await tab.press("#memory", "End");
  assert.equal(await tab.text("#detail h3"), "backward operator");
  await tab.press("#graph", "Home", "ArrowDown");
  assert.equal(await tab.text("#detail h2"), "x");
});

pageTest("the page follows the light or dark setting", block, async (tab) => {
  const red = await tab.all("body", ([node]) => Number(getComputedStyle(node).backgroundColor.match(/\d+/)));
  assert.equal(red < 128, tab.isDark);
});

for (const [pass, page, purpose] of [["a backward pass", backward, /^the parameter's update$/], ["a step", step, /optimiser$/]]) {
  pageTest(`in ${pass}, a weight's gradient and its all-reduce are called what they are`, page, async (tab) => {
    await tab.search("all_reduce q_proj.weight@GRAD dp");
    await tab.click("#table-0");
    assert.match((await tab.facts()).For, purpose);
    await tab.click("#detail dd .link");
    assert.equal(await tab.text("#detail h3"), "gradient of a parameter");
    // Split over tp=2, in bfloat16.
    assert.equal(exactBytesIn((await tab.facts())["Per device"]), (4096 * 4096 * 2) / 2);
  });
}

pageTest("repeated layers fold, have headings, and fold again from within", deep, async (tab, { collectives }) => {
  const folded = await tab.rowCount("#graph");
  assert.ok(folded < 30);
  await tab.clickText("#graph .fold", "Unfold");
  assert.ok((await tab.rowCount("#graph")) > 5000);
  await tab.clickText("#graph .heading", "Fold");
  assert.equal(await tab.rowCount("#graph"), folded);

  await tab.search("all_reduce layers.777.");
  await tab.click("#table-0");
  assert.equal(await tab.text("#reason"), collectives.find(({ tensor }) => tensor.startsWith("layers.777.")).reason);
  assert.match(await tab.text(`#graph ${PICKED}`), /layers\.777\./);
  await tab.settle();
  assert.ok((await tab.texts("#graph .heading strong")).includes("Layer 777"));
  await tab.screenshot("unfolded");
  await tab.click("#fold");
  assert.equal(await tab.rowCount("#graph"), folded);
});

pageTest("5,000 operators that do not fold make a small page", varied, async (tab) => {
  assert.ok((await tab.rowCount("#graph")) > 5000);
  await tab.press("#graph", "End");
  assert.match(await tab.text("#detail"), /layers\.999\./);
  assert.ok((await tab.count("body *")) < 2000);
});

pageTest("at any width a picked row and its bytes stay in sight", step, async (tab) => {
  for (const width of [900, 700, 390]) {
    await tab.resize(width, 800);
    for (const [list, row] of [["#table", "#table-8"], ["#graph", "#graph .collective"]]) {
      await tab.press(null, "Escape");
      await tab.all(row, ([node]) => node.scrollIntoView({ block: "end" }));
      await tab.click(row);
      await tab.settle();
      assert.ok(await tab.isInSight("#detail h2"), `the details at ${width}`);
      assert.ok(await tab.isInSight(`${list} ${PICKED} .number`), `the bytes in ${list} at ${width}`);
    }
    assert.equal(await tab.isWiderThanWindow(), false);
    await tab.screenshot(`picked-${width}`, false);
  }
  await tab.click("#close");
  assert.equal(await tab.isInSight("#sheet"), false);
});

pageTest("names that are cut short can still be told apart", step, async (tab) => {
  await tab.search("*layers.5.self_attn.*_proj.weight");
  await tab.clickText("#tabs button", "Tensors");
  for (const width of [1400, 390, 320]) {
    await tab.resize(width);
    const names = await tab.texts("#table .cut");
    assert.deepEqual(names.map((name) => name.match(/5.*([qkvo])_proj\.weight$/)?.[1]).sort(), [..."koqv"]);
    assert.ok(await tab.all("#table .cut", (cells) => cells.every((cell) => cell.scrollWidth <= cell.clientWidth)));
  }
});
