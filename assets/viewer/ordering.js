// The second step of the layout: the order of each column, chosen to reduce crossings.

/** @import { Block } from "./blocks.js" */

const SWEEPS = 12;

/** @param {Block[]} column */
const renumber = (column) => column.forEach((block, nth) => (block.rank = (nth + 0.5) / column.length));

/**
 * Counts the pairs of segments that cross, as the inversions in the order of their right-hand ends.
 * @param {Block[][]} columns
 */
export function crossings(columns) {
  let total = 0;
  for (const column of columns) {
    /** @type {number[]} */
    const sorted = [];
    for (const rank of column.flatMap((block) => block.leaving.map(({ to }) => to.block.rank).sort((a, b) => a - b))) {
      let at = sorted.length;
      while (at > 0 && sorted[at - 1] > rank) at--;
      total += sorted.length - at;
      sorted.splice(at, 0, rank);
    }
  }
  return total;
}

/**
 * Sweeps right and left in turn, sorting each column by the mean rank of its neighbours in the previous one, and
 * returns the best order found. Ties keep the order of the file, so the result is deterministic.
 * @param {Block[][]} columns
 */
export function reduceCrossings(columns) {
  columns.forEach(renumber);
  let best = { columns: [...columns], crossings: crossings(columns) };
  for (let sweep = 0; sweep < SWEEPS && best.crossings > 0; sweep++) {
    const rightward = sweep % 2 === 0;
    for (const at of rightward ? columns.keys() : [...columns.keys()].reverse()) {
      const centre = (/** @type {Block} */ block) => {
        const others = rightward ? block.entering.map(({ from }) => from) : block.leaving.map(({ to }) => to);
        return others.length ? others.reduce((sum, port) => sum + port.block.rank, 0) / others.length : block.rank;
      };
      const centres = columns[at].map((block) => ({ block, centre: centre(block) }));
      columns[at] = centres.sort((a, b) => a.centre - b.centre).map(({ block }) => block);
      renumber(columns[at]);
    }
    const count = crossings(columns);
    if (count < best.crossings) best = { columns: [...columns], crossings: count };
  }
  return best.columns;
}
