// The layout: blocks, their order, wrapping, coordinates, lines, and the paths of the edges.
// The layout depends only on the scene's structure, so a change of status moves nothing.

import { buildBlocks, newBlock } from "./blocks.js";
import { CARD_HEIGHT, depthOf, GAP, gutterOf, heightOf, levelOf, rectOf, widthOf } from "./geometry.js";
import { arrangeInLines, ASPECT } from "./lines.js";
import { reduceCrossings } from "./ordering.js";
import { pathOf } from "./routes.js";

/** @import { Block, Link, Port } from "./blocks.js" */
/** @import { Column, Rect } from "./geometry.js" */
/** @import { Piece, Scene } from "./scenes.js" */

/**
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {Column[]} columns
 * @property {Map<Piece, Rect>} cards
 * @property {{ rect: Rect, label: string, hyperedge: boolean }[]} boxes
 * @property {{ path: string, edges: Link["edges"] }[]} links
 */

const CARD_WIDTH = { least: 200, most: 300 };
const COLUMN_GAP = 52;
/** Waves of up to this many cards are never wrapped. Unboxed cards get more, as wrapping obscures their edges. */
const TALL = { boxed: 12, loose: 30 };

/**
 * Returns a card width that fits most of the ids.
 * @param {Piece[]} pieces
 */
function cardWidthFor(pieces) {
  const lengths = pieces.map(({ label }) => label.length).sort((a, b) => a - b);
  const usual = lengths[Math.floor(lengths.length * 0.8)] ?? 0;
  return Math.min(CARD_WIDTH.most, Math.max(CARD_WIDTH.least, 96 + 7 * usual));
}

/**
 * Chooses the number of cards per row in each column, so that the graph can be drawn at the largest scale.
 * @param {Block[][]} columns
 * @param {number} cardWidth
 */
function bestAcross(columns, cardWidth) {
  const waves = columns.map((blocks) => {
    const joined = blocks.filter(({ box, entering, leaving }) => !box && entering.length + leaving.length);
    const cards = blocks.reduce((sum, block) => sum + block.pieces.length, 0);
    return { cards, tall: joined.length > cards / 2 ? TALL.loose : TALL.boxed };
  });
  let best = { across: waves.map(() => 1), extent: Infinity };
  for (let rows = Math.max(...waves.map(({ cards }) => cards)); rows >= TALL.boxed; rows--) {
    const across = waves.map(({ cards, tall }) => Math.ceil(cards / Math.max(rows, tall)) || 1);
    const width = across.reduce((sum, count) => sum + count * (cardWidth + GAP.turn) + COLUMN_GAP, 0);
    const height = Math.max(...waves.map(({ cards }, nth) => Math.ceil(cards / across[nth]))) * (CARD_HEIGHT + 12);
    const extent = Math.max(width / ASPECT, height);
    if (extent < best.extent) best = { across, extent };
  }
  return best.across;
}

/**
 * Puts unboxed cards side by side, `across` to a row.
 * @param {Block[]} blocks
 * @param {number} across
 * @param {Map<Piece | null, Port>} portOf
 */
function wrap(blocks, across, portOf) {
  /** @type {Block[]} */
  const wrapped = [];
  let row = null;
  for (const block of blocks) {
    const [piece] = block.pieces;
    const port = portOf.get(piece);
    if (block.box || !port) {
      wrapped.push(block);
      if (block.box) row = null;
      continue;
    }
    if (!row || row.pieces.length === across) wrapped.push((row = newBlock(block.column)));
    row.pieces.push(piece);
    row.entering.push(...block.entering);
    row.leaving.push(...block.leaving);
    port.block = row;
  }
  for (const block of wrapped) {
    block.across = across;
    block.height = heightOf(block);
  }
  return wrapped;
}

/** @type {(above: Block, below: Block) => number} */
function gapBetween(above, below) {
  if (!above.pieces.length && !below.pieces.length) return GAP.lane;
  return Math.max(...[above, below].map((block) => (block.box ? GAP.boxes : gutterOf(block))));
}

/**
 * Moves a column's blocks as close to their target positions (`wish`) as their order allows. Neighbours that would
 * overlap are merged into a pool, which moves as one.
 * @param {Block[]} blocks
 * @param {(block: Block) => { y: number, weight: number }} wish
 */
function settle(blocks, wish) {
  /** @type {{ members: [Block, number][], sum: number, weight: number }[]} */
  const pools = [];
  let offset = 0;
  blocks.forEach((block, nth) => {
    const { y, weight } = wish(block);
    /** @type {(typeof pools)[number]} */
    let pool = { members: [[block, offset]], sum: (y - offset) * weight, weight };
    for (let last = pools.at(-1); last && last.sum / last.weight > pool.sum / pool.weight; last = pools.at(-1)) {
      pool = {
        members: last.members.concat(pool.members),
        sum: last.sum + pool.sum,
        weight: last.weight + pool.weight,
      };
      pools.pop();
    }
    pools.push(pool);
    offset += block.height + gapBetween(block, blocks[nth + 1] ?? block);
  });
  for (const { members, sum, weight } of pools)
    for (const [block, start] of members) block.y = Math.round(sum / weight + start);
}

/** @param {Column[]} columns */
function stack(columns) {
  for (const { blocks } of columns) settle(blocks, (block) => ({ y: -block.height / 2, weight: block.height + 1 }));
  // Each block moves towards its neighbours, and slightly towards its starting position, which stops the graph from
  // drifting diagonally.
  const home = new Map(columns.flatMap(({ blocks }) => blocks.map((block) => [block, block.y])));
  const wish = (/** @type {Block} */ block) => {
    const pulls = [
      ...block.entering.map(({ from, to }) => [from, to]),
      ...block.leaving.map(({ from, to }) => [to, from]),
    ];
    const sum = pulls.reduce((total, [far, near]) => total + far.block.y + depthOf(far) - depthOf(near), 0);
    const weight = pulls.length + 0.1;
    return { y: (sum + 0.1 * (home.get(block) ?? 0)) / weight, weight };
  };
  for (let sweep = 0; sweep < 8; sweep++) {
    for (const { blocks } of sweep % 2 ? columns.toReversed() : columns) settle(blocks, wish);
  }
  // Straighten edges that are almost horizontal.
  for (const block of home.keys()) {
    const [only] = block.entering;
    const drop = block.entering.length === 1 ? levelOf(only.from) - levelOf(only.to) : 0;
    if (Math.abs(drop) <= 2) block.y += drop;
  }
}

/**
 * Sets each column's width and position. Steep edges get a wider gap, so that they can be told apart.
 * @param {Column[]} columns
 */
function spread(columns) {
  let x = 0;
  for (const column of columns) {
    const { blocks, cardWidth } = column;
    column.x = x;
    column.width = Math.max(cardWidth, ...blocks.map((block) => widthOf(block, cardWidth)));
    const segments = blocks.flatMap((block) => block.leaving);
    const drop = segments.reduce((sum, { from, to }) => sum + Math.abs(levelOf(from) - levelOf(to)), 0);
    const isWrapped = segments.some(({ from, to }) => from.block.across + to.block.across > 2);
    x += column.width + COLUMN_GAP + Math.max(isWrapped ? 30 : 0, Math.min(110, Math.round(Math.sqrt(drop) / 1.5)));
  }
}

/**
 * @param {Scene} scene
 * @returns {Layout}
 */
export function layOut(scene) {
  const { columns: unordered, links, cardPorts } = buildBlocks(scene);
  const cardWidth = cardWidthFor(scene.pieces);
  const across = bestAcross(unordered, cardWidth);
  const portOf = new Map(cardPorts.map((port) => [port.piece, port]));
  const unplaced = { cardWidth, x: 0, width: 0, line: { top: 0, bottom: 0 } };
  const columns = reduceCrossings(unordered).map((blocks, nth) => ({
    ...unplaced,
    blocks: wrap(blocks, across[nth], portOf),
  }));
  stack(columns);
  spread(columns);
  const margin = arrangeInLines(columns);

  const blocks = columns.flatMap((column) => column.blocks);
  return {
    columns,
    width: Math.max(1, ...columns.map(({ x, width }) => x + width + margin)),
    height: blocks.reduce((most, { y, height }) => Math.max(most, y + height), 1),
    cards: new Map(cardPorts.flatMap((port) => (port.piece ? [[port.piece, rectOf(port, columns)]] : []))),
    boxes: blocks.flatMap((block) =>
      block.box ? { ...block.box, rect: rectOf({ block, piece: null }, columns) } : [],
    ),
    links: links.map(({ ports, edges }) => ({ path: pathOf(ports, columns), edges })),
  };
}
