// The page's keyboard shortcuts, and the dialog that lists them.

import { button, html } from "./dom.js";

/** @import { App } from "./app.js" */

const SHORTCUTS = {
  "/": "Search",
  "← ↑ ↓ →": "Select the next card; sideways, along an edge",
  "Shift + arrows": "Pan",
  "+ −": "Zoom",
  0: "Fit to the window",
  Enter: "Open a group",
  t: "Switch between graph and table",
  c: "Copy the next command",
  Esc: "Clear the selection, leave a group, clear the filters",
  "?": "This list",
};
/** @type {Record<string, number[] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function createHelp() {
  const rows = Object.entries(SHORTCUTS).flatMap(([keys, effect]) => [
    html("dt", {}, html("kbd", {}, keys)),
    html("dd", {}, effect),
  ]);
  const dialog = html(
    "dialog",
    { "aria-label": "Keyboard shortcuts" },
    html("h2", {}, "Keyboard"),
    html("dl", {}, ...rows),
  );
  dialog.append(button({ class: "t-link" }, () => dialog.close(), "Close"));
  return dialog;
}

/** @param {App} app */
export function listenToKeys(app) {
  const { canvas } = app;
  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    "/": () => app.searchBox.input.focus(),
    "?": () => app.help.showModal(),
    "+": () => canvas.camera.zoom(1.25),
    "=": () => canvas.camera.zoom(1.25),
    "-": () => canvas.camera.zoom(0.8),
    0: () => canvas.camera.fit(),
    t: () => app.showTable(!app.table),
    c: () => app.panel.querySelector(".t-copy")?.dispatchEvent(new MouseEvent("click")),
    Escape: () => app.dismiss(),
  };
  addEventListener("keydown", (event) => {
    const target = event.target instanceof Element ? event.target : document.body;
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, select, dialog")) return;
    // In the table and the panel, arrows scroll.
    const arrow = app.table || target.closest("aside") ? undefined : ARROWS[event.key];
    const action = actions[event.key];
    if (arrow && event.shiftKey) canvas.camera.pan(-80 * arrow[0], -80 * arrow[1]);
    else if (arrow) canvas.step(arrow[0], arrow[1]);
    else if (action) action();
    else return;
    event.preventDefault();
  });
}
