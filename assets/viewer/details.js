// The side panel for the selected node.

import { button, html } from "./dom.js";
import { neighbours } from "./graph.js";
import { historyOf, lineageOf, signature } from "./history.js";
import { icon, stateLabel } from "./icons.js";
import { partList, pathList } from "./lists.js";
import { overlap } from "./conflicts.js";
import { attribute, own } from "./read.js";
import { gather } from "./scenes.js";
import { nextCommand, whyState } from "./states.js";
import { commandBox, nodeChips, outputBox, section } from "./widgets.js";
import { number } from "./words.js";

/** @import { App } from "./app.js" */
/** @import { Item } from "./graph.js" */

const MOST_FILES = 40;
const ROLES = { files: "writes", inputs: "reads", artifacts: "makes", protect: "protected" };
const FACTS = [
  "gate",
  "type",
  "track",
  "risk",
  "priority",
  "timeout",
  "executor",
  "model",
  "effort",
  "capability",
  "satisfies",
];

/** @type {(app: App, node: Item) => import("./dom.js").Child} */
function specLink({ connection }, { article, id }) {
  const spec = attribute(article, "data-spec").replaceAll("\\", "/");
  // The link is encoded and relative, so it can only name a file next to the page.
  const href =
    connection === "none" ? `./${spec.split("/").map(encodeURIComponent).join("/")}` : `spec/${encodeURIComponent(id)}`;
  return spec && html("a", { href, target: "_blank", rel: "noopener", "data-key": "spec" }, spec);
}

/**
 * Lists each declared path. A folder or glob is expanded to the files that the receipt recorded for it.
 * @type {(app: App, node: Item, receipt: Element | undefined) => import("./dom.js").Child}
 */
function fileTable({ report }, { article, id }, receipt) {
  const records = receipt ? [receipt] : own(article, "data.pin");
  const saw = new Map(records.flatMap((record) => [...partList(record.getAttribute("data-saw"))]));
  const changed = new Set(report?.nodes[id]?.changed);
  const files = Object.entries(ROLES).flatMap(([list, role]) =>
    pathList(article.getAttribute(`data-${list}`)).flatMap((path) => {
      const inside = saw.has(path) ? [] : [...saw.keys()].filter((name) => overlap(path, name));
      return (inside.length ? inside : [path]).map((name) => ({ name, role }));
    }),
  );
  const rows = files.slice(0, MOST_FILES).map(({ name, role }) => {
    const digest = saw.get(name) ?? "";
    const hash = html("code", { title: digest }, digest.replace(/^([\da-f]{8})[\da-f]*/, "$1"));
    return html(
      "li",
      {},
      html("code", {}, name),
      changed.has(name) ? html("em", { "data-state": "stale" }, "changed") : html("small", {}, role),
      hash,
    );
  });
  const more = files.length > MOST_FILES && html("li", {}, `and ${number(files.length - MOST_FILES)} more`);
  return files.length > 0 && html("ul", { class: "t-files" }, ...rows, more);
}

/** @param {Item} node */
function factList({ article, kind, hyperedges, vertex }) {
  const facts = FACTS.map((name) => [name, attribute(article, `data-${name}`)]).filter(([, value]) => value);
  const tags = [
    `wave ${vertex.wave + 1}`,
    ...(kind === "task" ? [] : [kind]),
    ...(/^(true|yes|on|1)$/i.test(attribute(article, "data-once")) ? ["once"] : []),
    ...hyperedges.map(({ id }) => `hyperedge ${id}`),
    ...facts.map((fact) => fact.join(" ")),
  ];
  return html("p", { class: "t-facts" }, ...tags.map((tag) => html("span", {}, tag)));
}

/**
 * @param {App} app
 * @param {Item} node
 * @param {HTMLElement} log The gate log's element. The caller owns it, because it must survive a redraw.
 */
export function detailsOf(app, node, log) {
  const { article, id, title, state, gate, human, spent, allowed } = node;
  const [receipt, failure] = ["receipt", "failure"].map((record) => own(article, `data.${record}`).at(-1));
  const tail = failure?.getAttribute("data-tail");
  const objective = own(article, ".objective")[0]?.textContent?.trim();
  const rivals = app.rivalsOf(node);
  const shared = [...gather([...rivals.keys()], (rival) => rivals.get(rival))].slice(0, 4);
  const close = button(
    { class: "t-tool", "aria-label": "Close the details", "data-key": "close" },
    () => app.dismiss(),
    icon("close"),
  );
  const noGate = human
    ? "A person’s approval."
    : node.kind === "milestone"
      ? "None: it is a milestone."
      : "None, so it cannot be proven.";
  return [
    html("div", { class: "t-title" }, html("h2", {}, id), stateLabel(state), close),
    title && html("p", { class: "t-lead" }, title),
    objective && html("p", {}, objective),
    factList(node),
    html(
      "p",
      { class: "t-why", "data-state": state },
      whyState(node, app.report),
      app.critical.has(node) && " It is on the critical path.",
    ),
    commandBox(nextCommand(node)),
    app.isLarge &&
      !app.table &&
      app.focused !== node &&
      button({ class: "t-link", "data-key": "around" }, () => app.focusOn(node), "Draw its neighbours"),
    section("Gate", gate ? outputBox(gate, "The gate's command") : html("p", {}, noGate)),
    section(`Attempts · ${spent}${allowed < Infinity ? ` of ${allowed}` : ""} spent`, historyOf(node)),
    ...lineageOf(app, node),
    failure &&
      section(
        `Last failure · ${node.failure}`,
        tail ? outputBox(tail, "The end of the gate's output") : html("p", {}, "The gate printed nothing."),
      ),
    log,
    section(receipt ? "Files, as recorded in the receipt" : "Files", fileTable(app, node, receipt)),
    section(
      "Receipt",
      receipt &&
        html(
          "p",
          {},
          html("code", { class: "t-key" }, attribute(receipt, "value")),
          html("small", {}, signature(receipt)),
        ),
    ),
    section("Depends on", nodeChips(app, neighbours(node, "before"))),
    section("Blocks", nodeChips(app, neighbours(node, "after"))),
    section(
      "Cannot run beside",
      ...shared.flatMap(([path, nodes]) => [
        html("p", {}, "These also write ", html("code", {}, path)),
        nodeChips(app, nodes),
      ]),
    ),
    section("Spec", specLink(app, node)),
  ];
}
