// The side panel while nothing is selected: what needs a person, what failed, and what is running.

import { criteriaTable } from "./criteria.js";
import { button, html } from "./dom.js";
import { trustOf } from "./history.js";
import { icon } from "./icons.js";
import { own } from "./read.js";
import { allDone, forAPerson, nextCommand, whyState } from "./states.js";
import { commandBox, nodeChips, section } from "./widgets.js";
import { number, plural } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Item } from "./graph.js" */

const MOST_ROWS = 3;
const TAIL_LINES = 3;

/** @type {(app: App, node: Item) => HTMLElement} */
function summaryRow(app, node) {
  const tail = own(node.article, "data.failure").at(-1)?.getAttribute("data-tail");
  const agent = app.report?.nodes[node.id]?.agent;
  const why =
    ["doing", "ready"].includes(node.state) && !app.report?.nodes[node.id]?.checking
      ? [agent, node.title].filter(Boolean).join(" · ")
      : whyState(node, app.report);
  return button(
    { class: "t-item", "data-state": node.state, "data-key": `row ${node.id}` },
    () => app.goTo(node),
    icon(node.state),
    html("b", {}, node.id),
    html("span", {}, why),
    tail && node.state !== "doing" && html("code", {}, tail.split("\n").slice(-TAIL_LINES).join("\n")),
  );
}

/** @param {Item} node */
const isDue = ({ state, unblocked, gate }) => (state === "stale" || state === "unproven") && unblocked && gate !== "";

/**
 * A headline, and the command to run next.
 * @param {App} app
 * @param {Item[]} theirs The nodes that need a person.
 */
function verdictOf(app, theirs) {
  const { nodes } = app.graph;
  if (app.errors.length) return ["The file needs fixing.", "topo validate"];
  if (app.isSealed) return ["The job is complete.", "topo seal --check"];
  if (allDone(nodes)) return ["All done, and not yet sealed.", "topo seal"];
  const gateless = nodes.filter((node) => node.state === "ready" && !node.gate).length;
  if (gateless) return [`${plural(gateless, "ready node")} with no gate.`, "topo plan --gates"];
  if (theirs.length) {
    return [`${plural(theirs.length, "node")} need${theirs.length > 1 ? "" : "s"} you.`, nextCommand(theirs[0])];
  }
  const canStart = nodes.some(({ state }) => state === "ready" || state === "failed");
  return [
    "Nothing needs you.",
    nodes.some(isDue) ? "topo verify --stale" : canStart ? "topo next --agent me" : "topo status",
  ];
}

/** @param {App} app */
export function summaryOf(app) {
  const { nodes } = app.graph;
  const inState = (/** @type {string} */ state) => nodes.filter((node) => node.state === state);
  /** @type {(heading: string, list: Item[], most?: number) => import("./dom.js").Child} */
  const listed = (heading, list, most = MOST_ROWS) => {
    const rows = list.slice(0, most).map((node) => summaryRow(app, node));
    return section(
      `${heading} · ${number(list.length)}`,
      ...rows,
      nodeChips(app, list.slice(most, most + 6)),
      list.length > most + 6 && html("p", {}, `and ${number(list.length - most - 6)} more`),
    );
  };
  const theirs = forAPerson(nodes);
  const path = [...app.critical];
  const [headline, command] = verdictOf(app, theirs);
  const running = nodes.filter(({ id, state }) => state === "doing" || app.report?.nodes[id]?.checking);
  const since = app.report ? "and nothing has changed since" : "and it was unchanged when topo last wrote this file";
  return [
    html("h2", {}, headline),
    app.isSealed && html("p", {}, `Every gate passed on one tree, ${since}.`),
    commandBox(command),
    listed("Needs you", theirs),
    criteriaTable(app),
    listed("Failed", inState("failed")),
    listed("Running", running),
    listed("Due a recheck", nodes.filter(isDue), 1),
    listed(
      "Ready",
      inState("ready").sort((a, b) => a.rank - b.rank),
    ),
    trustOf(app),
    path.length > 1 && section(`Critical path · ${plural(path.length, "step")}`, nodeChips(app, path)),
  ];
}
