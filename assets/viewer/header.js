// The page header: the job's progress, the filters and the file's errors.

import { phaseStrip } from "./criteria.js";
import { button, html, refill } from "./dom.js";
import { icon, stateBar, tally } from "./icons.js";
import { attribute } from "./read.js";
import { moment, number, plural } from "./words.js";

/** @import { App } from "./app.js" */

const MOST_PROBLEMS = 4;

/** @param {App} app */
function sealOf({ graph, isSealed: holds }) {
  const { seals } = graph.topology;
  const [state, text] = holds
    ? ["done", "Sealed"]
    : seals.length
      ? ["stale", "Changed since the seal"]
      : ["waiting", "Not sealed"];
  const title = holds
    ? `Every gate passed on one tree, ${moment(attribute(seals[0], "data-at"))}`
    : "topo seal runs every gate on one tree";
  return html("span", { class: "t-seal", "data-state": state, title }, icon("seal"), text);
}

/** @param {App} app */
function freshnessOf({ connection }) {
  if (connection === "live") return html("span", { class: "t-fresh t-live" }, "Live");
  const written = `As of the last write, ${moment(document.lastModified)}`;
  const title = "topo render brings it up to date, and topo serve keeps it so";
  return html(
    "span",
    { class: "t-fresh", title },
    connection === "lost" ? "Not live: topo serve has stopped" : written,
  );
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/**
 * @param {App} app
 * @param {HTMLElement} search
 * @param {() => void} showHelp
 */
export function createHeader(app, search, showHelp) {
  const [name, progress] = [html("div", { class: "t-name" }), html("div", { class: "t-progress" })];
  const chips = html("div", { class: "t-chips", role: "group", "aria-label": "Filter by state" });
  const tracks = html("select", { "aria-label": "Filter by track" });
  const phases = html("div");
  const views = html("div", { class: "t-views", role: "group", "aria-label": "View" });
  const banner = html("div", { class: "t-banner", role: "alert" });
  tracks.addEventListener("change", () => app.filter({ track: tracks.value }));
  const tools = [
    button(
      { class: "t-tool", "aria-label": "Switch between light and dark", title: "Light or dark" },
      toggleTheme,
      icon("theme"),
    ),
    button({ class: "t-tool t-help", "aria-label": "Keyboard shortcuts", title: "Keyboard shortcuts" }, showHelp, "?"),
  ];
  const element = html(
    "header",
    {},
    html("div", { class: "t-row" }, name, search, views, ...tools),
    html("div", { class: "t-row" }, progress, chips, phases, tracks),
    banner,
  );

  function paint() {
    const { nodes, topology } = app.graph;
    const [project, arc] = ["project", "arc"].map((setting) => topology.settings.get(setting));
    const live = nodes.filter(({ state }) => state !== "killed");
    const done = live.filter(({ state }) => state === "done").length;
    document.title = `${project} · ${number(done)}/${number(live.length)}`;
    refill(name, html("h1", {}, project), sealOf(app), arc && html("span", { class: "t-arc" }, arc), freshnessOf(app));
    refill(progress, html("span", {}, html("b", {}, number(done)), ` of ${number(live.length)} done`), stateBar(live));

    refill(phases, phaseStrip(app));

    const names = [...new Set(nodes.map(({ track }) => track))].filter(Boolean).sort();
    if (tracks.dataset.names !== JSON.stringify(names)) {
      refill(
        tracks,
        html("option", { value: "" }, "All tracks"),
        ...names.map((track) => html("option", { value: track }, track)),
      );
      tracks.dataset.names = JSON.stringify(names);
    }
    tracks.hidden = !names.length;

    const { errors } = app;
    const rows = errors.slice(0, MOST_PROBLEMS).map(({ text, id }) => {
      const node = app.graph.byId.get(id ?? "");
      return html("li", {}, text, node && button({ class: "t-link" }, () => app.goTo(node), `Show ${id}`));
    });
    const more = errors.length > MOST_PROBLEMS && html("li", {}, `and ${number(errors.length - MOST_PROBLEMS)} more`);
    const advice = html(
      "p",
      {},
      html("b", {}, `The file has ${plural(errors.length, "error")}. `),
      "Nothing runs until it is fixed: see ",
      html("code", {}, "topo validate"),
    );
    refill(banner, ...(errors.length ? [advice, html("ul", {}, ...rows, more)] : []));
  }

  function update() {
    const counts = tally(app.graph.nodes);
    const emptied = [...app.states].filter((state) => !counts.some((count) => count.state === state));
    const chip = (/** @type {(typeof counts)[number]} */ { state, count }) => {
      const states = app.states.has(state)
        ? [...app.states].filter((other) => other !== state)
        : [...app.states, state];
      const attributes = { "data-state": state, "data-key": state, "aria-pressed": app.states.has(state) };
      return button(
        attributes,
        () => app.filter({ states: new Set(states) }),
        icon(state),
        html("b", {}, number(count)),
        ` ${state}`,
      );
    };
    const clear = app.isFiltered && button({ class: "t-link" }, () => app.clearFilters(), "Clear");
    refill(chips, ...[...counts, ...emptied.map((state) => ({ state, count: 0 }))].map(chip), clear);
    tracks.value = app.track;
    const view = (/** @type {string} */ label) => {
      const isTable = label === "Table";
      return button({ "aria-pressed": app.table === isTable, "data-key": label }, () => app.showTable(isTable), label);
    };
    refill(views, view("Graph"), view("Table"));
  }

  return { element, paint, update };
}
