import assert from "node:assert/strict";
import { pageTest } from "./harness.js";
import { block } from "./pages.js";

const openTab = async (tab) => (await tab.text("#tabs [aria-pressed=true]")).split(" ")[0];
const namesFound = (tab) => tab.all("#table .row", (rows) => rows.map((row) => row.querySelector(".cut").title));

pageTest("search turns to the tab that has the match", block, async (tab) => {
  assert.equal(await openTab(tab), "Collectives");
  await tab.search("v_proj.weight");
  assert.equal(await openTab(tab), "Tensors");
  await tab.clickText("#tabs button", "Collectives");
  assert.match(await tab.text("#table"), /^No collective matches\. See 1 tensor/);
  await tab.click("#table .action");
  assert.equal(await openTab(tab), "Tensors");
  await tab.search("no-such-thing");
  assert.equal(await tab.text("#table"), "Nothing matches.");
});

pageTest("search finds operators", block, async (tab) => {
  await tab.search("flash_attn");
  await tab.press("#search", "Enter");
  assert.equal(await tab.text("#detail h3"), "forward operator");
  assert.equal((await tab.facts()).Type, "flash_attn");
});

pageTest("a word is not sought inside a label, and Enter opens the best match", block, async (tab, { tensors }) => {
  await tab.clickText("#tabs button", "Tensors");
  await tab.press(null, "/", ..."gate");
  const wanted = tensors.map(({ name }) => name).filter((name) => name.includes("gate"));
  assert.deepEqual((await namesFound(tab)).sort(), wanted.sort());
  await tab.press(null, "Enter");
  assert.equal(await tab.text("#detail h2"), "gate");
  await tab.search("propagated");
  assert.equal(await tab.rowCount("#table"), tensors.filter(({ origin }) => origin === "propagated").length);
});

pageTest("search takes the globs that a plan does", block, async (tab, { tensors }) => {
  await tab.search("*.weight");
  const wanted = tensors.map(({ name }) => name).filter((name) => name.endsWith(".weight"));
  assert.ok(wanted.length > 0);
  assert.deepEqual(await namesFound(tab), wanted);
});
