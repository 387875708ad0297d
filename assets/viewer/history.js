// The recorded history of nodes and agents: attempts, reviews, scores, repairs and trust.

import { html } from "./dom.js";
import { icon } from "./icons.js";
import { partList } from "./lists.js";
import { attribute, own } from "./read.js";
import { nodeChips, section } from "./widgets.js";
import { moment, number } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Item } from "./graph.js" */

const MOST_ROWS = 12;
/** The trust that a proven claim earns: its cooperation minus its defection. */
const CLAIM = 7;

/** @param {Element} record */
export function signature(record) {
  const [agent, at, lens, cost] = ["agent", "at", "lens", "cost"].map((name) => attribute(record, `data-${name}`));
  return [lens, agent, at && moment(at), Number(cost) && `$${Number(cost).toFixed(2)}`].filter(Boolean).join(" · ");
}

/** @param {Item} node */
export function historyOf({ article }) {
  const records = own(article, "data:is(.attempt, .review, .score, .repair)");
  const rows = records.slice(-MOST_ROWS).map((record) => {
    const word = record.matches(".repair") ? "repaired" : attribute(record, "value");
    const reason = attribute(record, "data-reason");
    const isGood = /^(proven|landed|claim_holds|proceed)$/.test(word);
    const state = isGood ? "done" : /^(partially|lifted|outdated|repaired)/.test(word) ? "stale" : "failed";
    return html(
      "li",
      { "data-state": state },
      icon(state),
      html("b", {}, word.replace(/[-_]/, " ")),
      html("small", {}, signature(record)),
      reason && html("p", {}, reason),
    );
  });
  const earlier = records.length > MOST_ROWS && html("li", {}, `${number(records.length - MOST_ROWS)} earlier, then`);
  return records.length > 0 && html("ol", { class: "t-attempts" }, earlier, ...rows);
}

/** @type {(app: App, node: Item) => import("./dom.js").Child[]} */
export function lineageOf(app, { article }) {
  const chips = (/** @type {string[]} */ ids) =>
    nodeChips(
      app,
      ids.flatMap((id) => app.graph.byId.get(id) ?? []),
    );
  const [origin] = own(article, "data.origin");
  const steps = own(article, "data.repair").flatMap((repair) => attribute(repair, "value").split(" "));
  return [
    section(
      attribute(origin, "value") === "repair" ? "Replaces part of" : "Follows up",
      chips([attribute(origin, "data-of")]),
    ),
    section("Repaired: now ends these steps", chips(steps)),
  ];
}

/**
 * Lists each agent's trust, calculated in the same way as in `topo trust`.
 * @param {App} app
 */
export function trustOf({ graph }) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  const add = (/** @type {string} */ agent, /** @type {number} */ change) =>
    sums.set(agent, (sums.get(agent) ?? 0) + change);
  for (const deed of graph.topology.deeds) {
    const [agent, c, d, kept] = ["agent", "cooperation", "defection", "trust"].map((name) =>
      attribute(deed, `data-${name}`),
    );
    const word = attribute(deed, "value");
    if (deed.matches(".tombstone")) partList(kept).forEach((tally, name) => add(name, parseFloat(tally) || 0));
    else if (c) add(agent, Number(c) - Number(d));
    else if (/^(proven|landed)$/.test(word)) add(agent, CLAIM);
    else if (/^(false-claim|refused|broke-sibling)$/.test(word)) add(agent, -CLAIM);
  }
  const agents = [...sums].map(([agent, sum]) => ({ agent, e: Math.min(100, Math.max(0.01, Math.exp(sum / 5))) }));
  const total = agents.reduce((sum, { e }) => sum + e, 0);
  const rows = agents
    .sort((a, b) => b.e - a.e)
    .slice(0, MOST_ROWS)
    .map(({ agent, e }) =>
      html("li", {}, html("b", {}, agent), html("small", {}, `E ${e.toFixed(3)} · weight ${(e / total).toFixed(4)}`)),
    );
  return section("Trust", rows.length > 0 && html("ul", { class: "t-files" }, ...rows));
}
