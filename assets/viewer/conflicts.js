// Shared-file conflicts: unfinished nodes that write the same path, with no order between them.
// Paths overlap by the rules of src/model/path.rs.

import { lineage } from "./graph.js";
import { remains } from "./states.js";

/** @import { Graph, Item } from "./graph.js" */

const WILDCARD = /[*?]/;

/** @param {string} path */
const namesOf = (path) => path.split("/").filter((name) => name && name !== ".");

/** @param {string} path */
const mayBeFolder = (path) => !/[^/.]\.[^/]*$/.test(path);

/**
 * Whether some sequence matches both patterns, `a` and `b`. `any` is the wildcard for zero or more items.
 * @param {string[]} a
 * @param {string[]} b
 * @param {string} any
 * @param {(x: string, y: string) => boolean} agree
 */
function meet(a, b, any, agree) {
  const width = b.length + 1;
  const reached = new Set([0]);
  for (const cell of reached) {
    const [i, j] = [Math.floor(cell / width), cell % width];
    if (a[i] === any || b[j] === any) {
      if (i < a.length) reached.add(cell + width);
      if (j < b.length) reached.add(cell + 1);
    } else if (i < a.length && j < b.length && agree(a[i], b[j])) reached.add(cell + width + 1);
  }
  return reached.has(a.length * width + b.length);
}

/** @type {(a: string, b: string) => boolean} */
export function overlap(a, b) {
  /** @type {(outer: string, inner: string) => boolean} */
  const holds = (outer, inner) =>
    !WILDCARD.test(outer) && namesOf(outer).every((name, at) => name === namesOf(inner)[at]);
  const pieces = (/** @type {string} */ path) => [
    ...namesOf(path).flatMap((name) => (/^\*\*./.test(name) ? ["**", name] : name)),
    ...(mayBeFolder(path) ? ["**"] : []),
  ];
  /** @type {(x: string, y: string) => boolean} */
  const namesMeet = (x, y) => meet([...x], [...y], "*", (c, d) => c === d || c === "?" || d === "?");
  return holds(a, b) || holds(b, a) || (WILDCARD.test(a + b) && meet(pieces(a), pieces(b), "**", namesMeet));
}

/**
 * Returns a function that maps each node that conflicts with a given node to the given node's shared path.
 * @param {Graph} graph
 */
export function conflictFinder({ nodes }) {
  /** @type {Map<string, Item[]>} */
  const writers = new Map();
  for (const node of nodes.filter(remains)) {
    for (const path of node.files) (writers.get(path) ?? writers.set(path, []).get(path))?.push(node);
  }
  const stem = (/** @type {string} */ path) => (path === "." ? "" : path.split(WILDCARD)[0].replace(/\/$/, ""));
  const stems = [...writers.keys()].map((path) => ({ path, start: stem(path) }));
  /** @type {Map<string, Item[]>} */
  const sharers = new Map();
  const sharersOf = (/** @type {string} */ path) => {
    const mine = stem(path);
    const near = stems.filter(({ start }) => start.startsWith(mine) || mine.startsWith(start));
    return near.flatMap((other) => (overlap(path, other.path) && writers.get(other.path)) || []);
  };

  /** @type {(node: Item, most?: number) => Map<Item, string>} */
  return (node, most = Infinity) => {
    const rivals = new Map();
    let ordered;
    for (const path of remains(node) ? node.files : []) {
      if (!sharers.has(path)) sharers.set(path, sharersOf(path));
      for (const other of sharers.get(path) ?? []) {
        if (other === node || rivals.has(other)) continue;
        const isPeer = other.vertex.wave === node.vertex.wave;
        if (!isPeer) ordered ??= [lineage(node, "before"), lineage(node, "after")];
        if (isPeer || !ordered?.some((line) => line.has(other))) rivals.set(other, path);
        if (rivals.size >= most) return rivals;
      }
    }
    return rivals;
  };
}
