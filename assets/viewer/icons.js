// The page's icons. Each state has its own shape, so that colour is never the only difference.

import { html, svg } from "./dom.js";
import { gather } from "./scenes.js";
import { STATES } from "./states.js";

/** @import { Item } from "./graph.js" */

const DISC = "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z";
const RING = "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8z";

/** @type {Record<string, { solid?: string, line?: string, cut?: string }>} `cut` is drawn on `solid`. */
const ICONS = {
  done: { solid: DISC, cut: "M5 8.3l2.1 2.1L11 6" },
  doing: { line: RING, solid: "M8 4a4 4 0 0 1 0 8z" },
  ready: { solid: "M3.5 2.6q0-1.3 1.2-.7l9 5.3q1 .8 0 1.6l-9 5.3q-1.2.6-1.2-.7z" },
  waiting: { line: "M4 2h8M4 14h8M5 2c0 4 6 8 6 12M11 2c0 4-6 8-6 12" },
  stale: { line: "M13.5 9A5.6 5.6 0 1 1 12.5 4.5M13.3 1.6v3.6H9.7" },
  unproven: { line: "M8 1.2L14.8 8 8 14.8 1.2 8zM6.6 6.7C7 4.9 10.6 5.7 8.6 7.8L8 8.5M8 10.8v.1" },
  held: { solid: "M5.1 1h5.8L15 5.1v5.8L10.9 15H5.1L1 10.9V5.1z", cut: "M6.3 5.5v5M9.7 5.5v5" },
  failed: { solid: "M3.5 1.5h9q2 0 2 2v9q0 2-2 2h-9q-2 0-2-2v-9q0-2 2-2z", cut: "M5.6 5.6l4.8 4.8m0-4.8l-4.8 4.8" },
  exhausted: { solid: "M7 1.6q1-1.3 2 0l6.5 11.6q.5 1.4-1 1.4h-13q-1.5 0-1-1.4z", cut: "M8 5.6v3.6M8 12v.1" },
  killed: { line: `${RING}M3.8 12.2l8.4-8.4` },
  group: { line: "M8 2l6 3-6 3-6-3zM2 8.2l6 3 6-3M2 11.2l6 3 6-3" },
  conflict: { line: "M2.5 5.5h10l-2.7-2.8M13.5 10.5h-10l2.7 2.8" },
  critical: { solid: "M9.5.5l-7 8.7H7l-.7 6.3 7.2-8.8H9z" },
  seal: { line: "M8 1.5l5.5 2v4c0 3.5-2.5 5.8-5.5 7-3-1.2-5.5-3.5-5.5-7v-4z" },
  search: { line: "M7 2.2a4.8 4.8 0 1 0 0 9.6 4.8 4.8 0 0 0 0-9.6zM10.5 10.5L14 14" },
  theme: { line: RING, solid: "M8 2a6 6 0 0 0 0 12z" },
  copy: { line: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3" },
  close: { line: "M4 4l8 8m0-8l-8 8" },
  plus: { line: "M3 8h10M8 3v10" },
  minus: { line: "M3 8h10" },
  fit: { line: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10" },
};

/**
 * @param {string} name
 * @param {string} [meaning] A tooltip, for an icon that has no label next to it.
 */
export function icon(name, meaning) {
  const paths = Object.entries(ICONS[name]).map(([part, d]) => svg("path", { class: `t-${part}`, d }));
  const attributes = { class: `t-icon t-icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": true };
  return svg("svg", attributes, meaning && svg("title", {}, meaning), ...paths);
}

/** @param {string} state */
export const stateLabel = (state) => html("span", { class: "t-state", "data-state": state }, icon(state), state);

/**
 * Counts `nodes` by state, omitting states with no nodes.
 * @param {Item[]} nodes
 */
export function tally(nodes) {
  const byState = gather(nodes, (node) => node.state);
  return STATES.map((state) => ({ state, count: byState.get(state)?.length ?? 0 })).filter(({ count }) => count);
}

/** @param {Item[]} nodes */
export function stateBar(nodes) {
  const parts = tally(nodes).map(({ state, count }) => html("i", { "data-state": state, style: `flex-grow:${count}` }));
  return html("span", { class: "t-bar", "aria-hidden": true }, ...parts);
}
