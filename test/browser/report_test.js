// Started by ./run, which sets SHARDLENS and CHROMIUM.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { deepModel } from "./models.js";

const { SHARDLENS, CHROMIUM, SCREENSHOTS } = process.env;
const ROOT = join(import.meta.dirname, "../..");
const LLAMA = ["samples/graphs/llama.json", "--plan", "samples/graphs/llama-sp.plan.json"];
const HOSTILE = `</script><img src=x onerror="window.hacked=1"><!--{{script}}&amp;'\u2028]]>`;

const folder = mkdtempSync(join(tmpdir(), "shardlens-"));
let browser;

before(async () => {
  browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu"] });
});
after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

const shardlens = (...args) =>
  execFileSync(SHARDLENS, args, { cwd: ROOT, encoding: "utf8", maxBuffer: Infinity });

function saved(name, value) {
  writeFileSync(join(folder, name), JSON.stringify(value));
  return join(folder, name);
}

/** Opens a file for `use`, and fails on any console error or request for something else. */
async function withPage(file, use) {
  const url = pathToFileURL(file).href;
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url() !== url && problems.push(request.url()));
  try {
    await page.goto(url);
    assert.deepEqual(problems, []);
    await use(page);
    assert.deepEqual(problems, []);
  } finally {
    await page.close();
  }
}

/** `use` is given the page and the JSON result of the same run, which the page must agree with. */
function withReport(args, use) {
  const file = join(folder, "report.html");
  const result = JSON.parse(shardlens("graph", ...args, "--html", file, "--format", "json"));
  return withPage(file, (page) => use(page, result));
}

async function screenshot(page, name) {
  if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), fullPage: true });
}

const tableRow = (page, index) => page.locator(`#table-${index}`);
const rowCount = async (page, list) =>
  Number(await page.locator(`${list} .row`).first().getAttribute("aria-setsize"));

test("a collective of the Llama block is found, clicked and explained", () =>
  withReport(LLAMA, async (page, { collectives, tensors }) => {
    await screenshot(page, "report-light");
    assert.equal(await rowCount(page, "#table"), collectives.length);
    const wanted = collectives.at(-1);
    assert.notEqual(await page.textContent("#reason"), wanted.reason);

    await page.fill("#search", `${wanted.kind} ${wanted.tensor}`);
    const found = await rowCount(page, "#table");
    assert.ok(found < collectives.length);
    await tableRow(page, found - 1).click();
    assert.equal(await page.textContent("#reason"), wanted.reason);
    assert.match(await page.textContent("#graph [aria-selected=true]"), new RegExp(wanted.kind));

    const annotation = page.locator("#detail .path li.pinned .link").first();
    const name = await annotation.textContent();
    assert.equal(tensors.find((tensor) => tensor.name === name).origin, "pinned");
    await annotation.click();
    assert.equal(await page.textContent("#detail h2"), name);

    await page.fill("#search", "no-such-thing");
    assert.equal(await page.textContent("#table"), "Nothing matches.");
  }));

test("the report works by keyboard, sorts, and has a dark look", () =>
  withReport([...LLAMA, "--backward"], async (page, { collectives }) => {
    const shownBytes = async () =>
      Number((await page.textContent("#detail dl")).match(/([\d,]+) bytes/)[1].replaceAll(",", ""));
    const sizes = collectives.map(({ bytes }) => bytes);
    await page.getByRole("button", { name: "Sent" }).press("Enter");
    await page.keyboard.press("/");
    await page.keyboard.press("ArrowDown");
    assert.equal(await shownBytes(), Math.max(...sizes));
    await page.keyboard.press("End");
    assert.equal(await shownBytes(), Math.min(...sizes));

    await page.locator("#memory").press("End");
    assert.equal(await page.textContent("#detail h3"), "backward operator");
    await page.locator("#graph").press("Home");
    assert.equal(await page.textContent("#detail h2"), "x");

    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await paper(), light);
    await screenshot(page, "report-dark");
  }));

test("repeated layers fold, and unfold when one is picked", () =>
  withReport([saved("deep.json", deepModel(1000))], async (page, { collectives }) => {
    assert.ok((await rowCount(page, "#graph")) < 30);
    await screenshot(page, "report-folded");
    await page.getByText("Unfold").click();
    assert.ok((await rowCount(page, "#graph")) > 5000);
    await page.getByText("Fold", { exact: true }).click();
    assert.ok((await rowCount(page, "#graph")) < 30);

    await page.fill("#search", "layers.777.");
    await tableRow(page, 0).click();
    const { reason } = collectives.find(({ tensor }) => tensor.startsWith("layers.777."));
    assert.equal(await page.textContent("#reason"), reason);
    assert.match(await page.textContent("#graph [aria-selected=true]"), /layers\.777\./);
  }));

test("5,000 operators that do not fold make a small page", () =>
  withReport([saved("varied.json", deepModel(1000, { varied: true }))], async (page) => {
    assert.ok((await rowCount(page, "#graph")) > 5000);
    await page.getByRole("button", { name: "Tensors" }).click();
    await page.locator("#table").press("End");
    await page.locator("#graph").press("End");
    assert.match(await page.textContent("#detail h2"), /layers\.999\.|tanh/);
    assert.ok((await page.locator("body *").count()) < 2000);
  }));

test("hostile names stay text in the report", () => {
  const model = deepModel(2, { name: (plain) => plain + HOSTILE });
  return withReport([saved("<b>&.json", model)], async (page) => {
    assert.match(await page.textContent("h1"), /<b>&/);
    await page.getByRole("button", { name: "Tensors" }).click();
    await page.fill("#search", "layers.1.down</script>");
    await tableRow(page, 0).click();
    assert.equal(await page.textContent("#detail h2"), `layers.1.down${HOSTILE}`);
    assert.equal(await page.locator("img, b").count(), 0);
    assert.equal(await page.evaluate(() => window.hacked), undefined);
  });
});

test("hostile names stay text in SVG", () => {
  const file = join(folder, "picture.svg");
  const input = { name: `${HOSTILE}\u001b\uffff`, shape: [4, 6], dims_mapping: [0, -1] };
  const mesh = { shape: [2], dim_names: [HOSTILE] };
  const request = { name: HOSTILE, mesh, op: "transpose", inputs: [input], attrs: { perm: [1, 0] } };
  shardlens("show", saved("request.json", request), "--svg", file);
  return withPage(file, async (page) => {
    const tags = await page.evaluate(() => [...document.querySelectorAll("*")].map((e) => e.tagName));
    assert.deepEqual([...new Set(tags)].sort(),
      ["g", "path", "rect", "style", "svg", "text", "title", "tspan"]);
    assert.match(await page.evaluate(() => document.title), /^<\/script><img/);
  });
});
