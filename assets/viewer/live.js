// Polls `topo serve` for updates. A page opened any other way makes no requests.

import { html, refill } from "./dom.js";
import { readTopology } from "./read.js";
import { outputBox } from "./widgets.js";

/** @import { App } from "./app.js" */

/**
 * State that the server computes and that is not in the file. See src/serve/view.rs.
 * @typedef {object} Report
 * @property {string} version
 * @property {string} page The version of the page that the report describes.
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
  // Remove the prototype, because a node may be called "constructor".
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
 * Shows the end of the selected node's log, and scrolls to new output unless the user has scrolled up.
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
 * Polls the server forever. Polls less often if responses are slow, and pauses while the tab is hidden.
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
