// Wraps a long, thin graph onto several lines, like text, so that it can be drawn larger.

import { HEADING, TRACK } from "./geometry.js";

/** @import { Column } from "./geometry.js" */

/** The window aspect ratio that the layout aims to fill. */
export const ASPECT = 1.45;
/** A graph up to this wide is readable on one line. */
const WIDE = 2000;
/** A line may end only where at most this many edges continue to the next line. */
const MOST_CARRIED = 16;
const LEADING = 40;
/** Wrapping makes the graph harder to follow, so it must enlarge the drawing by at least this factor. */
const LEAST_GAIN = 1.4;

/** @param {Column} column The result is the number of edges that would cross a line break before this column. */
const carriedTo = (column) => column.blocks.reduce((sum, block) => sum + block.entering.length, 0);

/** @param {Column[] | undefined} line The result is the space needed above this line for edges from the last one. */
const roomBefore = (line) => (line ? LEADING + TRACK * carriedTo(line[0]) : 0);

/** @param {Column[]} line */
function boundsOf(line) {
  const blocks = line.flatMap((column) => column.blocks);
  const last = line[line.length - 1];
  const top = blocks.reduce((least, { y }) => Math.min(least, y), Infinity) - HEADING;
  const bottom = blocks.reduce((most, { y, height }) => Math.max(most, y + height), -Infinity);
  return { top, left: line[0].x, width: last.x + last.width - line[0].x, height: bottom - top };
}

/** @param {Column[][]} lines The result is the dimension that limits the scale at which the lines can be drawn. */
function extentOf(lines) {
  const bounds = lines.map(boundsOf);
  const height = bounds.reduce((sum, line, nth) => sum + line.height + roomBefore(lines[nth + 1]), 0);
  return Math.max(height, ...bounds.map(({ width }) => width / ASPECT));
}

/** @type {(columns: Column[], length: number) => Column[][]} */
function breakEvery(columns, length) {
  /** @type {Column[][]} */
  const lines = [[]];
  for (const column of columns) {
    const line = lines[lines.length - 1];
    if (line.length >= length && carriedTo(column) <= MOST_CARRIED && column.blocks.length) lines.push([column]);
    else line.push(column);
  }
  return lines;
}

/**
 * Moves the columns into their lines, the first of which starts at the top of the page.
 * Returns the margin that the edges between lines need at either side.
 * @param {Column[]} columns
 */
export function arrangeInLines(columns) {
  if (!columns.length) return 0;
  let best = { lines: [columns], extent: extentOf([columns]) / LEAST_GAIN };
  for (let length = 4; length < columns.length && boundsOf(columns).width > WIDE; length++) {
    const lines = breakEvery(columns, length);
    if (extentOf(lines) < best.extent) best = { lines, extent: extentOf(lines) };
  }
  const margin = Math.max(0, ...best.lines.slice(1).map((line) => roomBefore(line) - LEADING / 2));
  let y = 0;
  best.lines.forEach((members, nth) => {
    const { top, left, height } = boundsOf(members);
    const line = { top: y, bottom: y + height };
    for (const column of members) {
      column.line = line;
      column.x += margin - left;
      for (const block of column.blocks) block.y += y - top;
    }
    y += height + roomBefore(best.lines[nth + 1]);
  });
  return margin;
}
