// The last step of the layout: wrapping, coordinates and the paths of the edges.
// It sees only the scene's shape, so a change of status moves nothing.

import { buildBlocks, newBlock } from "./blocks.js";
import { reduceCrossings } from "./ordering.js";

/** @import { Block, Link, Port } from "./blocks.js" */
/** @import { Piece, Scene } from "./scenes.js" */

/** @typedef {{ x: number, y: number, width: number, height: number }} Rect */
/** @typedef {{ x: number, width: number, across: number, blocks: Block[] }} Column */
/**
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {Column[]} columns
 * @property {Map<Piece, Rect>} cards
 * @property {{ rect: Rect, label: string, hyperedge: boolean }[]} boxes
 * @property {{ path: string, edges: Link["edges"] }[]} links
 */

const CARD = { width: 200, height: 50 };
/** Edges reach the inner cards of a wrapped wave through its gutters, so those are wider. */
const GAP = { rows: 8, gutter: 20, columns: 52, lane: 6 };
const BOX = { side: 10, top: 28 };
const HEADING = 34;
/** A wave of up to so many cards is never wrapped. */
const TALL = 12;
/** The shape of window that wrapping aims to fill. */
const ASPECT = 1.45;

/**
 * The height of column, in cards, that lets the whole be drawn largest.
 * @param {number[]} counts
 */
function bestRows(counts) {
  const extent = (/** @type {number} */ rows) => {
    const across = counts.reduce((sum, count) => sum + Math.ceil(count / rows), 0);
    const width = across * (CARD.width + GAP.gutter) + counts.length * GAP.columns;
    return Math.max(width / ASPECT, rows * (CARD.height + GAP.gutter));
  };
  let best = TALL;
  for (let rows = TALL; rows <= Math.max(...counts); rows++) if (extent(rows) <= extent(best)) best = rows;
  return best;
}

/**
 * Puts loose cards side by side, `across` to a row.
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
    const rows = Math.ceil(block.pieces.length / across);
    block.height = rows ? rows * rowStep(block) - rowGap(block) + (block.box ? BOX.top + BOX.side : 0) : 0;
  }
  return wrapped;
}

/** @param {Block} block */
function rowGap({ across, box, entering, leaving }) {
  const hasGutters =
    across > 1 && (!box || entering.some(({ to }) => to.piece) || leaving.some(({ from }) => from.piece));
  return hasGutters ? GAP.gutter : GAP.rows;
}

/** @param {Block} block */
const rowStep = (block) => CARD.height + rowGap(block);

/** @param {Port} port How far below its block's top its edges meet it. */
function depthOf({ block, piece }) {
  if (!piece) return block.box ? (block.height + BOX.top - BOX.side) / 2 : 0;
  return (
    (block.box ? BOX.top : 0) +
    Math.floor(block.pieces.indexOf(piece) / block.across) * rowStep(block) +
    CARD.height / 2
  );
}

/**
 * Moves a column's blocks as near to where they want to be as their order allows, by pooling
 * neighbours that would overlap and moving each pool as one.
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
    const pair = [block, blocks[nth + 1] ?? block];
    const cards = pair.filter((one) => one.pieces.length).length;
    offset +=
      block.height + (cards ? (block.across > 1 || pair.some((one) => one.box) ? GAP.gutter : GAP.rows) : GAP.lane);
  });
  for (const { members, sum, weight } of pools)
    for (const [block, start] of members) block.y = Math.round(sum / weight + start);
}

/** @param {Column[]} columns */
function stack(columns) {
  for (const { blocks } of columns) settle(blocks, (block) => ({ y: -block.height / 2, weight: block.height + 1 }));
  // Each block is drawn towards its neighbours, and a little towards where it began, which keeps
  // the whole from drifting into a slope.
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
  // An edge that is all but level is made so.
  for (const block of home.keys()) {
    const [only] = block.entering;
    const drop = block.entering.length === 1 ? levelOf(only.from) - levelOf(only.to) : 0;
    if (Math.abs(drop) <= 2) block.y += drop;
  }
  const all = [...home.keys()];
  const top = all.reduce((least, block) => Math.min(least, block.y), Infinity);
  for (const block of all) block.y += HEADING - top;
}

/**
 * Sets each column's width and place. Steep edges get more room to be told apart.
 * @param {Column[]} columns
 */
function spread(columns) {
  let x = 0;
  for (const column of columns) {
    const widths = column.blocks.map((block) => widthOf(block));
    Object.assign(column, { x, width: Math.max(CARD.width, ...widths) });
    const drops = column.blocks.flatMap((block) =>
      block.leaving.map(({ from, to }) => Math.abs(levelOf(from) - levelOf(to))),
    );
    x +=
      column.width +
      GAP.columns +
      Math.min(110, Math.round(Math.sqrt(drops.reduce((sum, drop) => sum + drop, 0)) / 1.5));
  }
}

/** @param {Port} port */
const levelOf = (port) => port.block.y + depthOf(port);

/** @param {Block} block */
const widthOf = (block) =>
  Math.min(block.across, block.pieces.length) * (CARD.width + rowGap(block)) -
  rowGap(block) +
  (block.box ? 2 * BOX.side : 0);

/**
 * @param {Port} port
 * @param {Column[]} columns
 * @returns {Rect}
 */
function rectOf(port, columns) {
  const { block, piece } = port;
  const { x, width } = columns[block.column];
  const left = block.across > 1 ? x : x + (width - widthOf(block)) / 2;
  if (!piece) return { x: left, y: block.y, width: widthOf(block), height: block.height };
  const inset =
    (block.box ? BOX.side : 0) + (block.pieces.indexOf(piece) % block.across) * (CARD.width + rowGap(block));
  return { x: left + inset, y: levelOf(port) - CARD.height / 2, ...CARD };
}

/**
 * The points that a link passes through, each joined to the last by a level S-curve. It leaves a
 * card along the gutter below its row, and comes to one along the gutter above.
 * @param {Port[]} ports
 * @param {Column[]} columns
 */
function pathOf(ports, columns) {
  const gutter = CARD.height / 2 + GAP.gutter / 3;
  const points = ports.flatMap((port, nth) => {
    const { block, piece } = port;
    const [column, rect, y] = [columns[block.column], rectOf(port, columns), levelOf(port)];
    const place = piece ? block.pieces.indexOf(piece) : 0;
    const [left, right] = [column.x, column.x + column.width];
    if (nth === 0) {
      const edge = rect.x + rect.width;
      const isInner = piece && (place + 1) % block.across && place + 1 < block.pieces.length;
      return isInner
        ? [
            [edge, y],
            [edge + GAP.gutter, y + gutter],
            [right, y + gutter],
          ]
        : [
            [edge, y],
            [right, y],
          ];
    }
    if (nth < ports.length - 1)
      return [
        [left, y],
        [right, y],
      ];
    return place % block.across
      ? [
          [left, y - gutter],
          [rect.x - GAP.gutter, y - gutter],
          [rect.x - 4, y],
          [rect.x - 1, y],
        ]
      : [
          [left - 6, y],
          [rect.x - 1, y],
        ];
  });
  const curves = points.slice(1).map(([x, y], nth) => {
    const [lastX, lastY] = points[nth];
    return y === lastY ? `H${x}` : `C${(lastX + x) / 2} ${lastY} ${(lastX + x) / 2} ${y} ${x} ${y}`;
  });
  return `M${points[0]}${curves.join("")}m-5-4l5 4l-5 4`;
}

/**
 * @param {Scene} scene
 * @returns {Layout}
 */
export function layOut(scene) {
  const { columns: unordered, links, cardPorts } = buildBlocks(scene);
  const counts = unordered.map((blocks) => blocks.reduce((sum, block) => sum + block.pieces.length, 0));
  const rows = bestRows(counts);
  const portOf = new Map(cardPorts.map((port) => [port.piece, port]));
  const columns = reduceCrossings(unordered).map((blocks, nth) => {
    const across = Math.max(1, Math.ceil(counts[nth] / rows));
    return { x: 0, width: 0, across, blocks: wrap(blocks, across, portOf) };
  });
  stack(columns);
  spread(columns);

  const blocks = columns.flatMap((column) => column.blocks);
  return {
    columns,
    width: Math.max(1, ...columns.map(({ x, width }) => x + width)),
    height: blocks.reduce((most, { y, height }) => Math.max(most, y + height), 1),
    cards: new Map(cardPorts.flatMap((port) => (port.piece ? [[port.piece, rectOf(port, columns)]] : []))),
    boxes: blocks.flatMap((block) =>
      block.box ? { ...block.box, rect: rectOf({ block, piece: null }, columns) } : [],
    ),
    links: links.map(({ ports, edges }) => ({ path: pathOf(ports, columns), edges })),
  };
}
