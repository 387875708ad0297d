// Layout sizes, and the position of each card within a placed block.

/** @import { Block, Port } from "./blocks.js" */

/** @typedef {{ x: number, y: number, width: number, height: number }} Rect */
/**
 * @typedef {object} Column
 * @property {Block[]} blocks
 * @property {number} x
 * @property {number} width
 * @property {number} cardWidth
 * @property {{ top: number, bottom: number }} line The vertical range of the line that the column is in.
 */

export const CARD_HEIGHT = 50;
export const HEADING = 34;
export const GAP = { cards: 8, boxes: 20, turn: 22, lane: 6 };
const BOX = { side: 10, top: 28 };
/** The spacing between parallel edges in a gutter. */
export const TRACK = 5;

/**
 * The space between a block's rows. Edges reach inner cards through it, each on its own track.
 * @param {Block} block
 */
export function gutterOf({ across, box, entering, leaving }) {
  const inner = [entering.some(({ to }) => to.piece), leaving.some(({ from }) => from.piece)];
  const isCrossed = across > 1 && (!box || inner.includes(true)) && entering.length + leaving.length > 0;
  return isCrossed ? 2 * TRACK * across : GAP.cards;
}

/** @param {Block} block */
const sideGapOf = (block) => (gutterOf(block) > GAP.cards ? GAP.turn : GAP.cards);

/** @param {Block} block */
export function heightOf(block) {
  const rows = Math.ceil(block.pieces.length / block.across);
  return rows && rows * CARD_HEIGHT + (rows - 1) * gutterOf(block) + (block.box ? BOX.top + BOX.side : 0);
}

/** @type {(block: Block, cardWidth: number) => number} */
export function widthOf(block, cardWidth) {
  const cards = Math.min(block.across, block.pieces.length);
  return cards * cardWidth + (cards - 1) * sideGapOf(block) + (block.box ? 2 * BOX.side : 0);
}

/** @param {Port} port The result is the distance from the top of the port's block to where its edges attach. */
export function depthOf({ block, piece }) {
  if (!piece) return block.box ? (block.height + BOX.top - BOX.side) / 2 : 0;
  const row = Math.floor(block.pieces.indexOf(piece) / block.across);
  return (block.box ? BOX.top : 0) + (row && row * (CARD_HEIGHT + gutterOf(block))) + CARD_HEIGHT / 2;
}

/** @param {Port} port */
export const levelOf = (port) => port.block.y + depthOf(port);

/** @type {(port: Port, columns: Column[]) => Rect} */
export function rectOf(port, columns) {
  const { block, piece } = port;
  const { x, width, cardWidth } = columns[block.column];
  const own = widthOf(block, cardWidth);
  const left = block.across > 1 ? x : x + (width - own) / 2;
  if (!piece) return { x: left, y: block.y, width: own, height: block.height };
  const inset =
    (block.box ? BOX.side : 0) + (block.pieces.indexOf(piece) % block.across) * (cardWidth + sideGapOf(block));
  return { x: left + inset, y: levelOf(port) - CARD_HEIGHT / 2, width: cardWidth, height: CARD_HEIGHT };
}
