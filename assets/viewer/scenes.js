// Chooses what to draw. A small graph is drawn whole. A large graph is drawn one scene at a time, with most nodes
// folded into groups.

import { lineage } from "./graph.js";
import { remains } from "./states.js";
import { number } from "./words.js";

/** @import { Graph, Item, Vertex } from "./graph.js" */

/**
 * A card: one node, or a group of them.
 * @typedef {object} Piece
 * @property {Item | null} node
 * @property {Item[]} nodes
 * @property {string} label
 * @property {number} column
 * @property {Set<Piece>} before
 * @property {Set<Piece>} after
 */
/** @typedef {{ pieces: Piece[], pieceOf: Map<Item, Piece>, headings: string[], isFolded?: boolean }} Scene */

/** The limits for drawing a graph whole. Beyond them, cards would be too small to read. */
const MOST = { cards: 300, waves: 32 };
/** How to split a part that is too large: the number of columns, and the size and number of groups. */
const RUNS = { columns: 4, size: 60, most: 32 };
const FRONTIER_ROWS = 12;
const NEIGHBOURS_EACH_WAY = 14;
const MOST_TRACKS = 7;
const URGENCY = ["held", "exhausted", "failed", "doing", "stale", "unproven", "ready"];

/** @param {Item[]} nodes */
export const fitsWhole = (nodes) =>
  nodes.length <= MOST.cards && new Set(nodes.map((node) => node.vertex.wave)).size <= MOST.waves;

/** @type {(nodes: Item[], label: string, column?: number) => Piece} */
const group = (nodes, label, column = 0) => ({ node: null, nodes, label, column, before: new Set(), after: new Set() });

/** @type {(node: Item, column?: number) => Piece} */
const card = (node, column) => ({ ...group([node], node.id, column), node });

/** @param {Item[]} nodes */
const inWaveOrder = (nodes) => nodes.toSorted((a, b) => a.vertex.wave - b.vertex.wave);

/**
 * @template T, K
 * @param {T[]} list
 * @param {(item: T) => K} keyOf
 */
export function gather(list, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of list) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/**
 * Builds a scene, linking pieces whose nodes are linked. With `headings`, pieces keep their columns. Otherwise each
 * piece goes just right of its dependencies, which must come before it in `pieces`.
 * @param {Graph} graph
 * @param {Piece[]} pieces
 * @param {string[]} headings
 * @returns {Scene}
 */
function stage(graph, pieces, headings = []) {
  const pieceOf = new Map(pieces.flatMap((piece) => piece.nodes.map((node) => [node, piece])));
  const place = new Map(pieces.map((piece, nth) => [piece, headings.length ? piece.column : nth]));
  /** @type {(vertices: Vertex[]) => Set<Piece>} */
  const piecesAt = (vertices) => new Set(vertices.flatMap(({ node }) => (node && pieceOf.get(node)) ?? []));
  for (const vertex of graph.order) {
    const sources = piecesAt(vertex.node ? [vertex] : vertex.before);
    const targets = sources.size ? piecesAt(vertex.after) : [];
    for (const from of sources) {
      for (const to of targets) {
        if ((place.get(from) ?? 0) >= (place.get(to) ?? 0)) continue;
        from.after.add(to);
        to.before.add(from);
      }
    }
  }
  if (!headings.length) {
    for (const piece of pieces) for (const next of piece.after) next.column = Math.max(next.column, piece.column + 1);
  }
  return { pieces, pieceOf, headings };
}

/**
 * A scene of every node, with one column per wave.
 * @param {Graph} graph
 */
export function wholeScene(graph) {
  const headings = Array.from({ length: graph.waves }, (_, wave) => `Wave ${wave + 1}`);
  const cards = graph.nodes.map((node) => card(node, node.vertex.wave));
  return stage(graph, cards, headings);
}

/**
 * A scene of the given nodes: as cards if they fit, otherwise as groups of consecutive nodes.
 * @param {Graph} graph
 * @param {Item[]} nodes
 */
export function partScene(graph, nodes) {
  const sorted = inWaveOrder(nodes);
  const cards = () => sorted.map((node) => card(node));
  if (fitsWhole(nodes)) return stage(graph, cards());

  const spans = divide([...gather(sorted, (node) => node.vertex.wave).values()], RUNS.columns).map((waves) =>
    waves.flat(),
  );
  const groups = spans.flatMap((span, column) => {
    const runs = divide(span, Math.min(Math.ceil(span.length / RUNS.size), Math.ceil(RUNS.most / spans.length)));
    return runs.map((run) =>
      run.length > 1 ? group(run, `${run[0].id} … ${run.at(-1)?.id}`, column) : card(run[0], column),
    );
  });
  const headings = spans.map((span) => {
    const [first, last] = [span[0], span[span.length - 1]].map((node) => number(node.vertex.wave + 1));
    return first === last ? `Wave ${first}` : `Waves ${first} to ${last}`;
  });
  return foldedStage(graph, groups, headings);
}

/**
 * Splits `list` into at most `parts` slices of about the same length.
 * @template T
 * @param {T[]} list
 * @param {number} parts
 */
function divide(list, parts) {
  const size = Math.ceil(list.length / parts);
  return Array.from({ length: Math.ceil(list.length / size) }, (_, nth) => list.slice(nth * size, (nth + 1) * size));
}

/**
 * Builds a scene without edges that skip a column. Nearly all large groups are linked, so those edges add nothing.
 * @type {(graph: Graph, pieces: Piece[], headings: string[]) => Scene}
 */
function foldedStage(graph, pieces, headings) {
  const scene = stage(graph, pieces, headings);
  for (const piece of pieces) {
    for (const side of [piece.before, piece.after]) {
      for (const other of side) if (Math.abs(other.column - piece.column) > 1) side.delete(other);
    }
  }
  return { ...scene, isFolded: true };
}

/**
 * A scene of finished nodes, then the frontier, then waiting nodes by distance. Nodes are grouped by track if there are
 * several tracks, and otherwise by state.
 * @param {Graph} graph
 * @param {Set<Item>} critical
 */
export function overviewScene(graph, critical) {
  if (!graph.nodes.some(remains)) return partScene(graph, graph.nodes);
  const tracks = [...gather(graph.nodes, (node) => node.track)]
    .map(([track, nodes]) => ({ track, left: nodes.filter(remains).length }))
    .sort((a, b) => b.left - a.left);
  const named = new Set(tracks.slice(0, MOST_TRACKS).map(({ track }) => track));
  const trackOf = (/** @type {Item} */ node) => (named.has(node.track) && node.track) || "other tracks";
  const labelOf = (/** @type {Item} */ node) => (tracks.length > 1 ? trackOf(node) : node.state);
  const farthest = graph.nodes.reduce((most, node) => Math.max(most, node.distance), 0);
  const near = Math.max(2, Math.round(farthest / 4));
  const zones = [
    "Finished",
    "Frontier",
    "Next",
    near > 2 ? `2 to ${number(near)} steps away` : "2 steps away",
    "Later",
  ];
  const zoneOf = (/** @type {Item} */ node) => {
    if (!remains(node)) return 0;
    return node.unblocked ? 1 : node.distance === 1 ? 2 : node.distance <= near ? 3 : 4;
  };

  const filled = [...gather(graph.nodes, zoneOf)].sort((a, b) => a[0] - b[0]);
  const pieces = filled.flatMap(([zone, nodes], column) => {
    const room = zone === 1 ? FRONTIER_ROWS - gather(nodes, labelOf).size : 0;
    const shown = zone === 1 && nodes.length <= FRONTIER_ROWS ? new Set(nodes) : mostPressing(nodes, critical, room);
    const rest = nodes.filter((node) => !shown.has(node));
    const groups = [...gather(rest, labelOf)].map(([label, some]) =>
      some.length > 1 ? group(some, label, column) : card(some[0], column),
    );
    return [...[...shown].map((node) => card(node, column)), ...groups];
  });
  const headings = filled.map(([zone]) => zones[zone]);
  return foldedStage(graph, pieces, headings);
}

/**
 * Picks the most urgent nodes from each state in turn, so that many failed nodes do not hide a running one.
 * @param {Item[]} nodes
 * @param {Set<Item>} critical
 * @param {number} most
 */
function mostPressing(nodes, critical, most) {
  const ranked = URGENCY.flatMap((state) => {
    const queue = nodes.filter((node) => node.state === state);
    queue.sort((a, b) => Number(critical.has(b)) - Number(critical.has(a)) || a.rank - b.rank);
    return queue.slice(0, most).map((node, turn) => ({ node, turn: state === "ready" ? turn * 1.5 : turn }));
  });
  const first = ranked.sort((a, b) => a.turn - b.turn).slice(0, most);
  return new Set(first.map(({ node }) => node));
}

/**
 * A scene of one node with its nearest ancestors and descendants, and a group for the rest on each side.
 * @param {Graph} graph
 * @param {Item} node
 */
export function focusScene(graph, node) {
  /** @type {(line: Item[], label: string) => [Piece[], Piece[]]} */
  const nearAndFar = (line, label) => {
    const waves = new Set();
    const nearest = line.slice(0, NEIGHBOURS_EACH_WAY).filter((other) => waves.add(other.vertex.wave).size <= 2);
    const rest = line.slice(nearest.length);
    return [inWaveOrder(nearest).map((other) => card(other)), rest.length ? [group(rest, label)] : []];
  };
  const ancestors = lineage(node, "before");
  const descendants = [...lineage(node, "after")].filter((other) => !ancestors.has(other));
  const [above, farAbove] = nearAndFar([...ancestors], "upstream");
  const [below, farBelow] = nearAndFar(descendants, "downstream");
  return stage(graph, [...farAbove, ...above, card(node), ...below, ...farBelow]);
}
