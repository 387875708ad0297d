// The criteria, each with the nodes that satisfy it, and the phase that the job is in.

import { button, html } from "./dom.js";
import { icon } from "./icons.js";
import { idList } from "./lists.js";
import { attribute, keyword, own } from "./read.js";
import { allDone } from "./states.js";
import { section } from "./widgets.js";
import { few } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Graph, Item } from "./graph.js" */
/** @typedef {ReturnType<typeof idealOf>[number]} Criterion */

const PHASES = "observe think plan build execute verify learn".split(" ");

/** @param {Item} node */
const hasBegun = ({ state, key, spent }) => state === "doing" || key || spent;

/**
 * Returns a criterion's status, and the node state whose colour and icon are used for it.
 * @type {(nodes: Item[], adjusted: string) => string[]}
 */
function statusOf(nodes, adjusted) {
  if (adjusted) return ["adjusted", "stale"];
  if (nodes.length && allDone(nodes)) return ["done", "done"];
  if (nodes.some(({ state }) => /held|exhausted/.test(state))) return ["blocked", "held"];
  return nodes.some((node) => hasBegun(node) || /done|unproven/.test(node.state))
    ? ["active", "doing"]
    : ["pending", "waiting"];
}

/** @param {Graph} graph */
export function idealOf({ topology, nodes }) {
  const live = topology.criteria.length ? nodes.filter(({ state }) => state !== "killed") : [];
  const served = live.map(({ article }) => idList(attribute(article, "data-satisfies")));
  return topology.criteria.map((element) => {
    const [id, source, capability, adjusted] = ["id", "data-source", "data-capability", "data-adjusted"].map((name) =>
      attribute(element, name),
    );
    const servers = live.filter((_, nth) => served[nth].includes(id));
    const [status, state] = statusOf(servers, adjusted);
    return {
      id,
      text: element.textContent,
      source: keyword(source) || "explicit",
      capability,
      adjusted,
      servers,
      status,
      state,
    };
  });
}

/**
 * Draws the job's phases. The page cannot read GOAL.md, so unless it is served it assumes that the goal is valid.
 * @param {App} app
 */
export function phaseStrip({ ideal, graph: { nodes }, report, isSealed }) {
  const isUntried = (/** @type {Item} */ { state, hold, kind, gate, article }) =>
    (state === "ready" || hold === "score") &&
    kind === "task" &&
    gate &&
    !article.matches('[data-preflight="skip"]') &&
    !own(article, "data.seen").length;
  const exits = [
    ideal.some(({ source }) => source === "explicit"),
    ideal.some(({ source }) => source !== "explicit"),
    nodes.length && ideal.every(({ servers, adjusted }) => servers.length || adjusted),
    !nodes.some(({ hold }) => hold === "hollow") && (nodes.some(hasBegun) || !nodes.some(isUntried)),
    allDone(nodes),
    isSealed,
    false,
  ];
  const now = report?.phase ? PHASES.indexOf(report.phase) : exits.findIndex((holds) => !holds);
  const steps = PHASES.map((phase, nth) =>
    html(
      "li",
      { "data-state": nth < now ? "done" : nth > now ? "waiting" : "doing", "aria-current": nth === now },
      phase,
    ),
  );
  return ideal.length > 0 && html("ol", { class: "t-phases", "aria-label": "Phase" }, ...steps);
}

/**
 * Lists the criteria. Clicking a row highlights that criterion's nodes.
 * @param {App} app
 */
export function criteriaTable(app) {
  const row = (/** @type {Criterion} */ { id, text, source, capability, adjusted, servers, status, state }) =>
    button(
      { class: "t-item", "data-state": state, "data-key": `criterion ${id}`, "aria-pressed": app.criterion === id },
      () => app.filter({ criterion: app.criterion === id ? "" : id }),
      icon(state),
      html("b", {}, `${id} ${text}`),
      html(
        "span",
        {},
        [status, source, capability, few(servers.map((node) => node.id)) || "no node serves it", adjusted]
          .filter(Boolean)
          .join(" · "),
      ),
    );
  return section("Criteria", ...app.ideal.map(row));
}
