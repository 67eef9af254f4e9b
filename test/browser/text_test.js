import assert from "node:assert/strict";
import { pageOf, pageTest, saved, scratch, shardlens } from "./harness.js";
import { deepModel } from "./models.js";
import { config, JOB } from "./pages.js";

const MARKUP = `</script><img src=x onerror="window.ran=1"><!--{{script}}&amp;'\u2028]]>`;

async function assertNoMarkup(tab) {
  assert.equal(await tab.text("h1"), "<b>&.json");
  assert.equal(await tab.count("img, b"), 0);
  assert.equal(await tab.page.evaluate(() => window.ran), undefined);
}

const report = pageOf("markup", () => ["graph", "--train", "--machine", "h100",
  saved("<b>&.json", deepModel(2, { name: (plain) => plain + MARKUP }))]);

pageTest("names with markup stay text in the report", report, async (tab) => {
  await assertNoMarkup(tab);
  await tab.search("layers.1.down</script>");
  await tab.press("#search", "Enter");
  assert.ok((await tab.text("#detail")).includes(`layers.1.down${MARKUP}`));
  await assertNoMarkup(tab);
});

const search = pageOf("markup-plan", () => ["plan", config("<b>&.json"), ...JOB, "--plan",
  saved("named.json", { mesh: { shape: [8], dim_names: [MARKUP] }, roles: { [MARKUP]: "fsdp" } })]);

pageTest("names with markup stay text among the plans", search, async (tab) => {
  assert.equal(await tab.text("#detail h2"), `${MARKUP}=8`);
  await assertNoMarkup(tab);
});

function picture() {
  const file = scratch("picture.svg");
  const input = { name: `${MARKUP}\u001b\uffff`, shape: [4, 6], dims_mapping: [0, -1] };
  const mesh = { shape: [2], dim_names: [MARKUP] };
  const request = { name: MARKUP, mesh, op: "transpose", inputs: [input], attrs: { perm: [1, 0] } };
  shardlens("show", saved("request.json", request), "--svg", file);
  return { file };
}

pageTest("names with markup stay text in SVG", picture, async (tab) => {
  const tags = await tab.all("*", (nodes) => nodes.map((node) => node.tagName));
  assert.deepEqual([...new Set(tags)].sort(), ["g", "path", "rect", "style", "svg", "text", "title", "tspan"]);
  assert.match(await tab.text("title"), /^<\/script><img/);
}, { ready: "svg" });
