// A real browser and the real binary, for the tests and the page's benchmark.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const TOPO = process.env.TOPO ?? join(import.meta.dirname, "../../target/debug/topo");

const scratch = mkdtempSync(join(tmpdir(), "topo-page-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export const newFolder = () => mkdtempSync(join(scratch, "project-"));

/** Runs topo in `cwd`, and returns its stdout. */
export function topo(cwd, args, { input, status = 0 } = {}) {
  const ran = spawnSync(TOPO, args, {
    cwd,
    input,
    encoding: "utf8",
    maxBuffer: 1 << 28,
    env: { PATH: process.env.PATH },
  });
  if (ran.status !== status) throw new Error(`topo ${args.join(" ")} exited ${ran.status}\n${ran.error ?? ran.stderr}`);
  return ran.stdout;
}

export function launch() {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const candidates = [...onPath, "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"];
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("no Chromium found: run tests/setup, or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

/** Runs `topo demo --by-hand`, and returns the project's folder and its page. */
export function demo() {
  const folder = newFolder();
  return { folder, file: topo(folder, ["demo", "--by-hand", "."]).trim().split("\n").at(-1) };
}

const endings = new WeakMap();

/** Like `t.after`, but cleanups run in reverse order, so that a page closes before its server. */
function atEnd(t, end) {
  const unwind = async (stack) => {
    try {
      await stack.pop()();
    } finally {
      if (stack.length > 0) await unwind(stack);
    }
  };
  if (!endings.has(t)) {
    endings.set(t, []);
    t.after(() => unwind(endings.get(t)));
  }
  endings.get(t).push(end);
}

/** Starts `topo serve` for as long as the test lasts. */
export async function serve(t, file) {
  const server = start(t, ["serve", "--port", "0", "-f", file]);
  const [line] = await once(server.stdout, "data");
  return { url: String(line).trim(), server };
}

/** Starts topo, and ends it with the test. */
export function start(t, args) {
  const child = spawn(TOPO, args, { stdio: ["ignore", "pipe", "inherit"] });
  atEnd(t, () => child.kill());
  return child;
}

/**
 * Opens a file or a URL. The test fails if the page logs an error or, unless it is served, requests any other resource.
 */
export async function open(t, browser, target, { hash = "", expectErrors = false, ...options } = {}) {
  const isServed = target.startsWith("http");
  const url = isServed ? target : pathToFileURL(target).href;
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, ...options });
  const trouble = [];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => trouble.push(error.stack));
  page.on("console", (message) => message.type() === "error" && !expectErrors && trouble.push(message.text()));
  page.on("request", (request) => {
    const asked = request.url().split("#")[0];
    if (isServed ? !asked.startsWith(url) : asked !== url) trouble.push(`asked for ${asked}`);
  });
  atEnd(t, async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url + hash);
  return page;
}

/** The page's URL, once Playwright has seen it: `page.url()` lags behind `history.replaceState`. */
export async function address(page) {
  const href = await page.evaluate(() => location.href);
  while (page.url() !== href) await page.waitForEvent("framenavigated");
  return href;
}

export const reload = (page) => address(page).then(() => page.reload());

export const card = (page, id) => page.locator(`.t-card[data-key="${id}"]`);

/** The ids on the cards that match `selector`, sorted. */
export const cardIds = async (page, selector = "") =>
  (await page.$$eval(`.t-card${selector}`, (cards) => cards.map((element) => element.dataset.key))).sort();

/** Where each card is on the screen. */
export const places = (page) =>
  page.$$eval(".t-card", (cards) =>
    cards.map((element) => ({ id: element.dataset.key, ...element.getBoundingClientRect().toJSON() })),
  );

/** Whether every card is inside the canvas. */
export async function allInView(page) {
  const frame = await page.locator(".t-frame").boundingBox();
  const inside = ({ left, right, top, bottom }) =>
    left >= frame.x && right <= frame.x + frame.width && top >= frame.y && bottom <= frame.y + frame.height;
  return (await places(page)).every(inside);
}

export const node = (id, attributes = "") => `<article class="node" id="${id}" ${attributes}><h3>${id}</h3></article>`;
