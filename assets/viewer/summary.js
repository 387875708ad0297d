// The side panel while nothing is selected: what needs a person, what failed, and what is running.

import { button, html } from "./dom.js";
import { icon } from "./icons.js";
import { own } from "./read.js";
import { forAPerson, whyState } from "./states.js";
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
  const why = node.state === "doing" ? [agent, node.title].filter(Boolean).join(" · ") : whyState(node, app.report);
  return button(
    { class: "t-item", "data-state": node.state, "data-key": `row ${node.id}` },
    () => app.goTo(node),
    icon(node.state),
    html("b", {}, node.id),
    html("span", {}, why),
    tail && node.state !== "doing" && html("code", {}, tail.split("\n").slice(-TAIL_LINES).join("\n")),
  );
}

/** @param {App} app */
function nextStep({ graph: { nodes, problems }, report }) {
  if (problems.length || report?.errors.length) return "topo validate";
  if (nodes.every(({ state }) => state === "done" || state === "killed")) return "topo seal";
  if (nodes.some(({ state, unblocked, gate }) => (state === "stale" || state === "unproven") && unblocked && gate))
    return "topo verify --stale";
  return nodes.some(({ state }) => state === "ready" || state === "failed") ? "topo next --agent me" : "topo status";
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
  const headline = app.isSealed
    ? "The job is complete."
    : theirs.length
      ? `${plural(theirs.length, "node")} need${theirs.length > 1 ? "" : "s"} you.`
      : "Nothing needs you.";
  return [
    html("h2", {}, headline),
    app.isSealed && html("p", {}, "Every gate passed on one tree, and nothing has changed since."),
    listed("Needs you", theirs),
    listed("Failed", inState("failed")),
    listed("Running", inState("doing")),
    listed(
      "Due a recheck",
      [...inState("stale"), ...inState("unproven")].filter((node) => node.unblocked && node.gate),
      1,
    ),
    listed("Ready", inState("ready"), 0),
    path.length > 1 && section(`Critical path · ${plural(path.length, "step")}`, nodeChips(app, path)),
    section(
      app.isSealed ? "To confirm it" : "Next command",
      commandBox(app.isSealed ? "topo seal --check" : nextStep(app)),
    ),
  ];
}
