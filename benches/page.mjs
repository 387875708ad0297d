// Measures the page's load time and response time. Run `node benches/page.mjs`, after `tests/setup` and `cargo build
// --release`.

import { join } from "node:path";
import { pathToFileURL } from "node:url";

process.env.TOPO ??= join(import.meta.dirname, "../target/release/topo");
const { launch } = await import("../tests/browser/support.js");
const { layeredJob } = await import("../tests/browser/graphs.js");

const RUNS = 9;
const median = (times) => Math.round(times.sort((a, b) => a - b)[times.length >> 1]);

/** Runs in the page, before the page's script. A timeout set in a frame callback fires after the paint. */
function instrument() {
  window.painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  window.usable = new Promise((resolve) => {
    addEventListener("DOMContentLoaded", async () => {
      await window.painted();
      resolve(document.querySelector(".t-card") ? performance.now() : NaN);
    });
  });
}

/** Times a click on a card, and then a search for the last node, which is hidden in a large graph. */
async function select() {
  const time = async (act) => {
    // Let the previous frame finish drawing, as it would before a person's next action.
    await new Promise((resolve) => setTimeout(resolve, 300));
    const started = performance.now();
    act();
    await window.painted();
    return performance.now() - started;
  };
  const click = await time(() => document.querySelector('.t-card[data-state="ready"]').click());
  const input = document.querySelector(".t-search input");
  const { id } = [...document.querySelectorAll("article")].at(-1);
  input.value = id;
  const search = await time(() => input.dispatchEvent(new Event("input")));
  const jump = await time(() => input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" })));
  if (location.hash !== `#node=${id}`) throw new Error(`${id} was not selected`);
  return [click, search, jump];
}

const browser = await launch();
console.log("| nodes | usable, ms | click | search | select from search |\n|---|---|---|---|---|");
for (const size of [200, 1_000, 10_000]) {
  const url = pathToFileURL(layeredJob(size)).href;
  const runs = [];
  for (let run = 0; run < RUNS; run++) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
    await page.addInitScript(instrument);
    // Give the new tab's process time to start, as it would have in a browser that is already open.
    await page.waitForTimeout(500);
    await page.goto(url);
    runs.push([await page.evaluate(() => window.usable), ...(await page.evaluate(select))]);
    await page.close();
  }
  console.log(`| ${size} | ${runs[0].map((_, nth) => median(runs.map((run) => run[nth]))).join(" | ")} |`);
}
await browser.close();
