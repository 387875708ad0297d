// The graph in columns, one to a wave.

import { html, svg } from "./dom.js";

/** @import { Vertex } from "./graph.js" */

const CARD = { width: 232, height: 50 };
const STEP = { x: CARD.width + 84, y: CARD.height + 10 };

/** @param {Vertex[][]} waves */
export function drawWaves(waves) {
  const rows = waves.reduce((most, wave) => Math.max(most, wave.length), 0);
  const size = { width: waves.length * STEP.x, height: rows * STEP.y };
  /** @type {Map<Vertex, { x: number, y: number }>} */
  const places = new Map();
  waves.forEach((wave, column) => {
    const top = Math.min(rows - wave.length, 12) / 2;
    wave.forEach((node, row) => places.set(node, { x: column * STEP.x, y: (top + row) * STEP.y }));
  });

  const edges = svg("svg", { ...size, "aria-hidden": true });
  const canvas = html("div", { class: "t-canvas", style: `width:${size.width}px;height:${size.height}px` }, edges);
  for (const [node, { x, y }] of places) {
    for (const from of [...node.before].flatMap((dep) => places.get(dep) ?? [])) {
      const [x0, y0, y1] = [from.x + CARD.width, from.y + CARD.height / 2, y + CARD.height / 2];
      edges.append(svg("path", { d: `M${x0} ${y0}C${x0 + 42} ${y0} ${x - 42} ${y1} ${x} ${y1}` }));
    }
    canvas.append(
      html(
        "div",
        { class: `t-card t-${node.state}`, style: `left:${x}px;top:${y}px`, title: node.title },
        html("b", {}, node.id),
        html("em", {}, node.state),
        html("span", {}, node.title),
        html("code", {}, node.key.replace(/^.*:/, "").slice(0, 7)),
      ),
    );
  }
  return canvas;
}
