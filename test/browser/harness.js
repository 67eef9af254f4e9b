// ./run sets SHARDLENS, and CHROMIUM and FIREFOX for the browsers that are to be tried.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

const { SHARDLENS, CHROMIUM, FIREFOX, SCREENSHOTS } = process.env;
const ROOT = join(import.meta.dirname, "../..");

// Firefox is given the dark scheme and Chromium the light one, so that both are tried.
const BROWSERS = [
  {
    name: "Chromium",
    isDark: false,
    executablePath: CHROMIUM,
    // Chromium will not start its sandbox as root.
    args: ["--disable-gpu", "--disable-quic", "--disable-component-update",
      ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
  },
  {
    name: "Firefox",
    isDark: true,
    browser: "firefox",
    executablePath: FIREFOX,
    extraPrefsFirefox: { "layout.css.prefers-color-scheme.content-override": 0 },
  },
].filter(({ executablePath }) => executablePath);
assert.ok(BROWSERS.length > 0, "Start the tests with test/browser/run.");

const folder = mkdtempSync(join(tmpdir(), "shardlens-"));
after(async () => {
  for (const { started } of BROWSERS) await (await started)?.browser.close();
  rmSync(folder, { recursive: true });
});

export const scratch = (name) => join(folder, name);

function outputOf(args, status) {
  const done = spawnSync(SHARDLENS, args, { cwd: ROOT, encoding: "utf8", maxBuffer: Infinity });
  assert.equal(done.status, status, done.stdout.slice(0, 1000) + done.stderr);
  return done.stdout;
}

export const shardlens = (...args) => outputOf(args, 0);

export function saved(name, value) {
  writeFileSync(scratch(name), JSON.stringify(value));
  return scratch(name);
}

/** Runs a command once, when first needed: for its page, and the JSON that the page must agree with. */
export function pageOf(name, args, { status = 0 } = {}) {
  let made;
  return () => {
    const file = scratch(`${name}.html`);
    made ??= { file, result: JSON.parse(outputOf([...args(), "--html", file, "--format", "json"], status)) };
    return made;
  };
}

/** A page as a test uses it: by CSS selectors, and with real clicks and keys. */
class Tab {
  constructor(page, { name, isDark }) {
    Object.assign(this, { page, name, isDark });
  }

  all = (selector, read, ...args) => this.page.$$eval(selector, read, ...args);
  texts = (selector) => this.all(selector, (nodes) => nodes.map((node) => node.textContent));
  text = async (selector) => (await this.texts(selector))[0];
  count = (selector) => this.all(selector, (nodes) => nodes.length);
  attribute = (selector, name) => this.all(selector, ([node], key) => node.getAttribute(key), name);
  box = (selector) => this.all(selector, ([node]) => node.getBoundingClientRect().toJSON());
  rowCount = async (list) => Number(await this.attribute(`${list} .row`, "aria-setsize"));
  click = (selector) => this.page.click(selector);

  /** Lets observers and scroll events have their turn. */
  settle = () => this.page.evaluate(() =>
    new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

  async clickText(selector, text) {
    const index = (await this.texts(selector)).findIndex((each) => each.includes(text));
    assert.ok(index >= 0, `No ${selector} has "${text}".`);
    await (await this.page.$$(selector))[index].click();
  }

  async press(selector, ...keys) {
    if (selector) await this.page.focus(selector);
    for (const key of keys) await this.page.keyboard.press(key);
  }

  search = (text) => this.all("#search", ([node], value) => {
    node.value = value;
    node.dispatchEvent(new Event("input"));
  }, text);

  /** `-1` is Back. */
  go = (step) => this.page.evaluate((delta) => new Promise((done) => {
    addEventListener("popstate", () => done(), { once: true });
    history.go(delta);
  }), step);

  /** The details' facts, by name. */
  facts = () => this.all("#detail dt", (names) =>
    Object.fromEntries(names.map((name) => [name.textContent, name.nextSibling.textContent])));

  /** Whether all of an element is in the window, with nothing over its middle or its corners. */
  isInSight = (selector) => this.all(selector, ([node]) => {
    const { left, right, top, bottom } = node.getBoundingClientRect();
    const points = [[left + 3, top + 3], [right - 3, bottom - 3], [(left + right) / 2, (top + bottom) / 2]];
    return points.every(([x, y]) => node.contains(document.elementFromPoint(x, y)));
  });

  isWiderThanWindow = () => this.page.evaluate(() =>
    document.documentElement.scrollWidth > document.documentElement.clientWidth);

  async resize(width, height = 900) {
    await this.page.setViewport({ width, height });
    await this.settle();
  }

  async screenshot(name, fullPage = true) {
    if (SCREENSHOTS) await this.page.screenshot({ path: join(SCREENSHOTS, `${name}-${this.name}.png`), fullPage });
  }
}

async function start({ name, isDark, ...options }) {
  const browser = await puppeteer.launch(options);
  const [page] = await browser.pages();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => /^(file|data|about):/.test(request.url()) || problems.push(request.url()));
  return { browser, problems, tab: new Tab(page, { name, isDark }) };
}

let visits = 0;

/** A test in each browser. It also fails on an error in the page, or a request to the network. */
export function pageTest(title, make, use, { ready = "#title:not(:empty)" } = {}) {
  for (const options of BROWSERS) {
    test(`${title} (${options.name})`, async () => {
      const { tab, problems } = await (options.started ??= start(options));
      const { file, result } = make();
      problems.length = 0;
      await tab.page.setViewport({ width: 1400, height: 900 });
      // The query makes each visit a new document, whatever the last test left in the address.
      await tab.page.goto(`${pathToFileURL(file).href}?${++visits}`);
      await tab.page.waitForSelector(ready);
      await tab.settle();
      assert.deepEqual(problems, []);
      await use(tab, result);
      assert.deepEqual(problems, []);
    });
  }
}

/** The number in `1.5 KiB (1,536 bytes)`. */
export const exactBytesIn = (text) => Number(text.match(/([\d,]+) bytes/)[1].replaceAll(",", ""));

/** The bytes or the seconds in a text such as `Peak 1.5 KiB` or `20 ms`. */
export function amountIn(text) {
  const units = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, s: 1, ms: 1e-3, µs: 1e-6 };
  const [, amount, unit] = text.match(/([\d.]+) ([KMGT]iB|B|[mµ]?s)/);
  return amount * units[unit];
}

/** Holds a figure of three digits to the number that it stands for. */
export function assertShows(text, expected) {
  assert.ok(Math.abs(amountIn(text) - expected) <= 0.005 * expected, `"${text}" is not ${expected}`);
}
