// Draws the graph above the list of articles.

import { html } from "./dom.js";
import { drawWaves } from "./draw.js";
import { buildWaves } from "./graph.js";
import { readTopology } from "./read.js";

const topology = readTopology(document);
const waves = buildWaves(topology);
const done = waves.flat().filter(({ state }) => state === "done").length;

document.body.prepend(
  html(
    "section",
    { id: "topo" },
    html("h1", {}, topology.settings.get("project") ?? document.title),
    html("p", {}, `${done} of ${topology.tasks.length} done, as of the last write`),
    drawWaves(waves),
  ),
);
