// Drives the viewer in headless Chromium: viewer.mjs CHROMIUM SCENARIO URL [ARGUMENT…]. test_viewer.py writes the cassettes.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const [executablePath, scenario, url, ...rest] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, permissions: ["clipboard-read", "clipboard-write"] });
page.setDefaultTimeout(100_000);

const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
page.on("request", (request) => {
  if (!request.url().startsWith(url.split("?")[0]) && !request.url().startsWith("data:")) complaints.push(request.url());
});

const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const totals = (text) => page.locator("#totals").getByText(text, { exact: true }).waitFor();
const chosen = (text) => see('[aria-selected="true"]', text);
const press = (key) => page.keyboard.press(key);
const row = (hasText) => page.getByRole("option").and(page.locator(".row", { hasText })).first();
const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);

const scenarios = {
  async markup(markup) {
    await totals("5 calls, 1 error");
    for (let line = 0; line < 11; line++) {
      await press("j");
      await page.locator(`[aria-selected="true"][aria-posinset="${line + 1}"]`).waitFor();
    }
    await press("Home");
    await page.locator(".row b", { hasText: markup }).click();
    await see("#title", markup);
    await see("#response", markup);
    assert.equal(await page.locator("#planted").count(), 0);
    assert.equal(await page.evaluate(() => globalThis.planted), undefined);
  },

  async messages() {
    await row("lookup").click();
    await see("#first", "9007199254740993");
    await see("#response .mark", "JSON text");
    await see("#response .key", '"city"');
    await see("#response .string", "Zürich");
    await press("r");
    await see("#response", String.raw`{\"city\": `);
    await press("r");
    await row("snapshot").click();
    await page.waitForFunction(() => document.querySelector("#response img")?.naturalWidth === 1);
    assert.equal(await page.locator("#response img").count(), 1);
  },

  async timeline() {
    await totals("5 calls, 1 error");
    const [outer, inner, later] = await Promise.all(
      ["lookup", "snapshot", "refund"].map((name) => row(name).locator(".bar").boundingBox()),
    );
    assert.ok(outer.x < inner.x && inner.x + inner.width < outer.x + outer.width, "one call ran within the other");
    assert.ok(later.x >= outer.x + outer.width && outer.width > 50, "an hour's pause leaves the calls their room");
    await row("refund").locator(".mark.error").waitFor();
    await row("refund").locator(".mark.fault").waitFor();
    await see(".row .mark.stderr", "stderr");
    assert.match(await page.locator("#chart").getAttribute("aria-label"), /p50 2.00 ms.*max 100 ms/);
    await page.locator("#chart").click({ position: { x: 170, y: 5 } });
    await chosen("lookup");
  },

  async filters() {
    await totals("5 calls, 1 error");
    await page.selectOption("#kind", "errors");
    await totals("1 call, 1 error");
    await page.selectOption("#kind", "");
    await page.selectOption("#name", "snapshot");
    await totals("1 call, 0 errors");
    await page.selectOption("#name", "");
    await page.selectOption("#server", "shop");
    await totals("4 calls, 1 error");
    for (const words of ["ZÜRICH", "far beyond the gist"]) {
      await page.fill("#search", "nowhere to be found");
      await see("#empty", "Nothing matches");
      await page.fill("#search", words);
      await totals("1 call, 0 errors");
      await row("lookup").waitFor();
    }
  },

  async keyboard() {
    await totals("5 calls, 1 error");
    await press("ArrowDown");
    await press("j");
    await chosen("lookup");
    await press("e");
    await chosen("refund");
    await press("Enter");
    await see("#first:focus", "refund");
    await press("Tab");
    await see("#response:focus", "declined");
    await press("Escape");
    await press("/");
    await page.keyboard.type("snapshot");
    await totals("1 call, 0 errors");
    await press("Enter");
    await press("Home");
    await chosen("snapshot");
    await press("Escape");
    await page.locator("#detail").waitFor({ state: "hidden" });

    assert.equal(await background(), "rgb(255, 255, 255)");
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await background(), "rgb(20, 23, 28)");
    await press("t");
    assert.equal(await background(), "rgb(255, 255, 255)");
  },

  async live(path, later) {
    await see("#empty", "Nothing has been recorded");
    const [header, request, response] = readFileSync(later, "utf8").split(/(?<=\n)/);
    writeFileSync(path, header + request + response.slice(0, 40));
    await see(".row .mark", "waiting");
    await row("lookup").click();
    appendFileSync(path, response.slice(40));
    await see("#response", "the answer came");
    appendFileSync(path, "oops\n");
    await see("#warnings", "line 4");
    writeFileSync(`${path}.new`, (header + request).replaceAll("s1", "s2").replace("lookup", "replaced"));
    renameSync(`${path}.new`, path);
    await row("replaced").waitFor();
    assert.equal(await page.locator("#rows .row").count(), 2);
  },

  async chain(path) {
    await see(".mark.whole", "chain whole, signed");
    const whole = readFileSync(path, "utf8");
    writeFileSync(path, whole.replace('"exit":0', '"exit":1'), { flag: "r+" });
    await see(".mark.broken", "chain broken");
    await page.locator("summary").click();
    await see("details p", "its hash is wrong");
    writeFileSync(path, whole);
    await see(".mark.whole", "chain whole, signed");

    const line = whole.split("\n").findIndex((text) => text.includes("task-1")) + 1;
    writeFileSync(path, whole.replace("task-1", "a longer, forged task"), { flag: "r+" });
    await see("#breaks", `line ${line}:`);
    await page.selectOption("#kind", "stderr");
    await page.getByRole("button", { name: "Show", exact: true }).click();
    await chosen("enqueue");
    await see('[aria-selected="true"] .mark', "altered");
    assert.equal(await row("enqueue").locator(".mark.ok").count(), 0);
    writeFileSync(path, whole.slice(0, -10));
    await see(".mark.unsealed", "end unsealed");
  },

  async copies() {
    await row("lookup").click();
    await page.locator("#response").getByRole("button", { name: "Copy" }).click();
    await see("#response button", "Copied");
    const stored = await clipboard();
    assert.equal(JSON.parse(JSON.parse(stored).result.content[0].text).city, "Zürich");
    await page.locator("#list").press("c");
    await see("#first button", "Copied");
    assert.match(await clipboard(), /9007199254740993/);
    await page.locator("#response pre").selectText();
    await press("Control+c");
    assert.equal(await clipboard(), stored);
  },

  async highlights() {
    await page.fill("#search", '"city": "zürich"');
    await totals("1 call, 0 errors");
    await row("lookup").click();
    await see("#response mark", "Zürich");
    assert.equal((await page.locator("#response mark").allTextContents()).join(""), '"city": "Zürich"');
    await page.fill("#search", '"order":9007');
    await see(".row mark", "9007");
    await see("#first mark", "9007");
  },

  async links() {
    await page.selectOption("#server", "shop");
    await page.fill("#since", "2026-03-04T10:30");
    await totals("1 call, 1 error");
    await row("refund").click();
    await press("l");
    await see("#link", "Copied");
    const link = await clipboard();
    await page.goto("about:blank");
    await page.goto(link);
    await chosen("refund");
    await totals("1 call, 1 error");
    await see("#response", "declined");
    await page.locator("#clear").click();
    await totals("5 calls, 1 error");
  },

  async narrow() {
    await page.setViewportSize({ width: 390, height: 800 });
    await row("lookup").click();
    await see("#response", "Zürich");
    const { y, height, width } = await page.locator("#response").boundingBox();
    assert.ok(y + height <= 801 && height > 100 && width <= 390, "the response is in sight");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  },

  async replaced(path) {
    await row("lookup").click();
    await see("#response", "code 4711");
    const text = readFileSync(path, "utf8");
    writeFileSync(`${path}.new`, text.replace("4711", "0815"));
    renameSync(`${path}.new`, path);
    await see("#response", "code 0815");
    writeFileSync(path, text.replace("4711", "9999"), { flag: "r+" });
    await see("#response", "code 9999");

    await page.context().setOffline(true);
    await see("#warnings", "has stopped");
    await press("Home");
    await press("j");
    await see("#first .trouble", "has stopped");
    assert.ok(await page.locator("#response").isHidden());
    await page.goto("about:blank");
    complaints.splice(0, Infinity, ...complaints.filter((complaint) => !complaint.includes("ERR_INTERNET_DISCONNECTED")));
  },

  async trail(oldest) {
    await see(".mark.whole", "chain whole, signed");
    await page.selectOption("#caller", "bob");
    await row("Resize photos").click();
    await see("#facts", "by bob from 127.0.0.1 (team=billing)");
    await see("#response", "task-");
    assert.deepEqual(new Set(await page.locator("#rows .who").allTextContents()), new Set(["bob"]));
    rmSync(oldest);
    await see("#breaks", "segments 1 to 2 are missing");
  },

  async suite() {
    await totals("600 calls, 0 errors");
    await see("summary", "600 cassettes");
    await row("2026-03-01").locator(".date").waitFor();
    const server = row("company-internal-prod").locator(".server");
    assert.ok(await server.evaluate((cell) => cell.scrollWidth <= cell.clientWidth), "the name is whole");
    await page.selectOption("#session", "s599");
    await totals("1 call, 0 errors");
    await page.selectOption("#session", "");
    await page.selectOption("#test", "tests/test_shop.py::test_7");
    await row("lookup").click();
    await see("#facts", "test_7/shop.jsonl, line 2");
    await page.selectOption("#test", "");
    await page.fill("#until", "2026-03-02T00:00");
    await totals("200 calls, 0 errors");
  },

  async crowd() {
    await totals("100,000 calls, 100 errors");
    await press("End");
    await see("#response", "answer 99999");
    assert.ok((await page.locator("#rows .row").count()) < 50);
    await page.fill("#search", "answer 54321");
    await totals("1 call, 0 errors");
  },
};

try {
  await page.goto(url);
  for (const name of scenario.split(",")) {
    await scenarios[name](...rest);
    if (scenario.includes(",")) await page.goto("about:blank").then(() => page.goto(url));
  }
  assert.deepEqual(complaints, []);
} finally {
  await browser.close();
}
