// What a card says.

import { html, refill } from "./dom.js";
import { icon, stateBar, tally } from "./icons.js";
import { number, plural, shortKey } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Item } from "./graph.js" */
/** @import { Piece } from "./scenes.js" */

/**
 * @param {HTMLElement} element
 * @param {Piece} piece
 * @param {App} app
 */
export function paintCard(element, piece, app) {
  if (piece.node) return paintNode(element, piece.node, app);
  const states = tally(piece.nodes).map(({ state, count }) => `${number(count)} ${state}`);
  element.title = `${piece.label}: ${states.join(", ")}. Open it to see them.`;
  const count = html("em", {}, plural(piece.nodes.length, "node"));
  refill(element, icon("group"), html("b", {}, piece.label), count, stateBar(piece.nodes));
}

/**
 * @param {HTMLElement} element
 * @param {Item} node
 * @param {App} app
 */
function paintNode(element, node, app) {
  const { id, state, title, failure, key } = node;
  const [shared] = app.rivalsOf(node, 1).values();
  const agent = state === "doing" && app.report?.nodes[id]?.agent;
  const hasFailed = failure && (state === "failed" || state === "exhausted");
  const marks = html(
    "small",
    {},
    app.critical.has(node) && icon("critical", "On the critical path"),
    shared && icon("conflict", `Shares ${shared} with unfinished work`),
    key && html("code", {}, shortKey(key)),
  );
  element.dataset.state = state;
  element.title = title ? `${id}: ${title}` : id;
  const line = hasFailed
    ? `${failure} · ${node.spent} of ${node.allowed} spent`
    : agent
      ? `${agent} · ${title}`
      : title;
  refill(
    element,
    icon(state),
    html("b", {}, id),
    html("em", {}, state),
    html("span", { class: "t-line-two" }, html("span", {}, line), marks),
  );
}
