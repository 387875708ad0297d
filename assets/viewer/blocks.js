// The first step of the layout: cards become blocks, and edges become links between blocks.
//
// A hyperedge's members, and any large set of cards with identical edges, share a box. An edge that every card in a box
// has is drawn once, to the box. A link that skips columns gets a lane (an empty block) in each, so that it passes
// between cards and never under one.

import { gather } from "./scenes.js";

/** @import { Piece, Scene } from "./scenes.js" */

/**
 * One item in a column: cards, with or without a box around them, or a lane, which has no cards.
 * @typedef {object} Block
 * @property {number} column
 * @property {Piece[]} pieces
 * @property {{ label: string, hyperedge: boolean } | null} box
 * @property {Segment[]} entering
 * @property {Segment[]} leaving
 * @property {number} rank The block's position in its column's order, from 0 to 1.
 * @property {number} across The number of cards in each row.
 * @property {number} y
 * @property {number} height
 */
/** @typedef {{ block: Block, piece: Piece | null }} Port What a link attaches to: a card, box or lane. */
/** @typedef {{ from: Port, to: Port }} Segment The part of a link between two adjacent columns. */
/** @typedef {{ ports: Port[], edges: [Piece, Piece][] }} Link */

const LEAST_TWINS = 6;

/** @type {(column: number, pieces?: Piece[], box?: Block["box"]) => Block} */
export const newBlock = (column, pieces = [], box = null) => ({
  column,
  pieces,
  box,
  entering: [],
  leaving: [],
  rank: 0,
  across: 1,
  y: 0,
  height: 0,
});

/** @param {Piece[]} pieces */
const loose = (pieces) => pieces.map((piece) => newBlock(piece.column, [piece]));

/**
 * @param {Piece[]} pieces The pieces of one column.
 * @param {Map<Piece, number>} numbers
 */
function blocksOf(pieces, numbers) {
  const edgesOf = (/** @type {Piece} */ piece) =>
    [piece.before, piece.after].map((side) => [...side].map((other) => numbers.get(other)).sort()).join("/");
  const sets = gather(
    pieces,
    (piece) => piece.node?.hyperedges[0] ?? (piece.before.size + piece.after.size ? edgesOf(piece) : piece),
  );
  return [...sets].flatMap(([key, set]) => {
    const hyperedge = set[0].node?.hyperedges[0];
    const { column } = set[0];
    if (key === hyperedge) {
      const { id, kind, members, deps, blocks } = hyperedge;
      const roles = new Set([...deps, ...blocks]);
      const size = members.filter((member) => !roles.has(member)).length;
      const label = [id, kind, set.length < size && `${set.length} of its ${size}`].filter(Boolean).join(" · ");
      return newBlock(column, set, { label, hyperedge: true });
    }
    if (set.length < LEAST_TWINS) return loose(set);
    return newBlock(column, set, { label: `${set.length} in parallel`, hyperedge: false });
  });
}

/** @param {Scene} scene */
export function buildBlocks({ pieces, isFolded }) {
  const numbers = new Map(pieces.map((piece, nth) => [piece, nth]));
  const byColumn = gather(pieces, (piece) => piece.column);
  const columns = Array.from({ length: Math.max(-1, ...byColumn.keys()) + 1 }, (_, column) =>
    isFolded ? loose(byColumn.get(column) ?? []) : blocksOf(byColumn.get(column) ?? [], numbers),
  );

  /** @type {Map<Piece, { own: Port, box: Port | null }>} */
  const ports = new Map();
  for (const block of columns.flat()) {
    const box = block.box && block.pieces.length > 1 ? { block, piece: null } : null;
    for (const piece of block.pieces) ports.set(piece, { own: { block, piece }, box });
  }
  const links = linksOf(ports);
  addLanes(columns, links);
  return { columns, links, cardPorts: [...ports.values()].map((both) => both.own) };
}

/** @param {Map<Piece, { own: Port, box: Port | null }>} ports */
function linksOf(ports) {
  /** @type {Map<Port, Map<Port, Link>>} */
  const links = new Map();
  /** @type {(from: Piece, to: Port) => boolean} */
  const reachesAll = (from, to) => (to.piece ? [to.piece] : to.block.pieces).every((piece) => from.after.has(piece));

  for (const [a, source] of ports) {
    /** @type {Map<Port, boolean>} */
    const byWholeBox = new Map();
    for (const b of a.after) {
      const target = ports.get(b);
      if (!target) continue;
      const to = target.box && reachesAll(a, target.box) ? target.box : target.own;
      if (source.box && !byWholeBox.has(to))
        byWholeBox.set(
          to,
          source.box.block.pieces.every((piece) => reachesAll(piece, to)),
        );
      const from = source.box && byWholeBox.get(to) ? source.box : source.own;

      const outgoing = links.get(from) ?? new Map();
      links.set(from, outgoing);
      if (!outgoing.get(to)?.edges.push([a, b])) outgoing.set(to, { ports: [from, to], edges: [[a, b]] });
    }
  }
  return [...links.values()].flatMap((outgoing) => [...outgoing.values()]);
}

/**
 * Adds lanes for links that skip columns. Links with a common end share lanes, which saves space without ambiguity.
 * @param {Block[][]} columns
 * @param {Link[]} links
 */
function addLanes(columns, links) {
  const long = links.filter(({ ports: [from, to] }) => to.block.column - from.block.column > 1);
  const ends = [0, 1].map((end) => gather(long, (link) => link.ports[end]));
  /** @type {Map<Link[] | undefined, Port[]>} */
  const lanes = new Map();
  for (const link of long) {
    const [from, to] = link.ports;
    const [leaving, entering] = [ends[0].get(from), ends[1].get(to)];
    const bundle = (entering?.length ?? 0) > (leaving?.length ?? 0) ? entering : leaving;
    const shared = lanes.get(bundle) ?? [];
    lanes.set(bundle, shared);
    for (let column = from.block.column + 1; column < to.block.column; column++) {
      if (!shared[column]) columns[column].push((shared[column] = { block: newBlock(column), piece: null }).block);
    }
    link.ports = [from, ...shared.slice(from.block.column + 1, to.block.column), to];
  }
  for (const { ports } of links) {
    ports.slice(1).forEach((to, nth) => {
      const from = ports[nth];
      if (from.block.leaving.some((known) => known.from === from && known.to === to)) return;
      from.block.leaving.push({ from, to });
      to.block.entering.push({ from, to });
    });
  }
}
