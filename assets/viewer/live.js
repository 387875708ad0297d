// Keeping up with `topo serve`. A page opened any other way makes no request at all.

import { html, refill } from "./dom.js";
import { readTopology } from "./read.js";
import { outputBox } from "./widgets.js";

/** @import { App } from "./app.js" */

/**
 * What the server knows and the file does not. See src/serve/view.rs.
 * @typedef {object} Report
 * @property {string} version
 * @property {string} page The version of the page that it goes with.
 * @property {boolean} complete
 * @property {string | null} phase
 * @property {string[]} errors
 * @property {Record<string, { state: string, agent?: string, checking?: boolean, changes?: string[], changed?: string[] } | undefined>} nodes
 */

const LEAST_PAUSE = 400;

export const isServed = () => document.querySelector('meta[name="generator"][content="topo serve"]') !== null;

/** @param {string} path */
async function get(path) {
  const response = await fetch(path, { cache: "no-store" });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.text();
}

/** @param {App} app */
async function catchUp(app) {
  const text = await get(`state?since=${app.report?.version ?? ""}`);
  if (!text) return app.connect("live");
  /** @type {Report} */
  const report = JSON.parse(text);
  // A node may well be called "constructor".
  Object.setPrototypeOf(report.nodes, null);
  const isNewPage = report.page !== app.report?.page;
  // A parsed document is inert: nothing in it runs or loads.
  const topology = isNewPage
    ? readTopology(new DOMParser().parseFromString(await get("./"), "text/html"))
    : app.graph.topology;
  app.connection = "live";
  app.load(topology, report);
}

/**
 * Shows the end of the selected node's log, and follows it unless the reader has scrolled up.
 * @param {App} app
 */
async function followLog(app) {
  const { selected, log } = app;
  const path = selected && `log/${encodeURIComponent(selected.id)}`;
  const text = path ? await get(`${path}?tail`) : "";
  const old = log.querySelector("pre");
  if (app.selected !== selected || text === (old?.textContent ?? "")) return;
  const place = old && old.scrollTop + old.clientHeight < old.scrollHeight - 8 ? old.scrollTop : null;
  const box = outputBox(text, "The gate's log");
  const heading = html(
    "h3",
    {},
    "Gate log · ",
    html("a", { href: path, target: "_blank", "data-key": "log" }, "all of it"),
  );
  refill(log, ...(text ? [heading, box] : []));
  box.scrollTop = place ?? box.scrollHeight;
}

/**
 * Asks again and again, more slowly if answers are slow, and not at all while the tab is hidden.
 * @param {App} app
 */
export async function stayLive(app) {
  for (;;) {
    const started = performance.now();
    try {
      if (!document.hidden) await catchUp(app).then(() => followLog(app));
    } catch {
      app.connect("lost");
    }
    const pause =
      app.connection === "lost" ? 2000 : Math.max(LEAST_PAUSE, Math.min(5000, 3 * (performance.now() - started)));
    await new Promise((resume) => setTimeout(resume, pause));
  }
}
