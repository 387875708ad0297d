// Keeps the user's selection and filters in the URL, so that they survive a reload and can be shared.

import { STATES } from "./states.js";

/** @typedef {{ node: string, states: Set<string>, track: string, criterion: string, table: boolean }} Address */

/** @returns {Address} */
export function readAddress() {
  const hash = location.hash.slice(1);
  // A bare `#id`, the usual HTML link to an article, also selects that node.
  const parameters = new URLSearchParams(hash.includes("=") ? hash : `node=${hash}`);
  const states = parameters.get("state")?.split(",") ?? [];
  return {
    node: parameters.get("node") ?? "",
    states: new Set(states.filter((state) => STATES.includes(state))),
    track: parameters.get("track") ?? "",
    criterion: parameters.get("criterion") ?? "",
    table: parameters.get("view") === "table",
  };
}

/** @param {Address} address */
export function writeAddress({ node, states, track, criterion, table }) {
  const entries = Object.entries({ node, state: [...states].join(), track, criterion, view: table ? "table" : "" });
  const parameters = new URLSearchParams(entries.filter(([, value]) => value));
  const hash = parameters.size ? `#${parameters}`.replaceAll("%2C", ",") : "";
  if (hash !== location.hash) history.replaceState(history.state, "", hash || location.href.split("#")[0]);
}
