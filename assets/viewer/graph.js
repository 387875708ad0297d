// The graph's structure: edges, waves and structural errors. Nothing in this file depends on a status.

import { few } from "./words.js";

/** @import { Hyperedge, Task, Topology } from "./read.js" */

/**
 * A node, or a junction between two sides of a hyperedge. A junction avoids one edge for every pair of nodes.
 * @typedef {object} Vertex
 * @property {Item | null} node
 * @property {Vertex[]} before
 * @property {Vertex[]} after
 * @property {number} wave
 */
/**
 * @typedef {object} Standing
 * @property {string} state
 * @property {boolean} satisfied
 * @property {boolean} unblocked
 * @property {number} distance The number of waves of unfinished work that the node waits for.
 */
/** @typedef {Task & Standing & { vertex: Vertex, hyperedges: Hyperedge[] }} Item */
/**
 * @typedef {object} Graph
 * @property {Topology} topology
 * @property {Item[]} nodes In the order of the file.
 * @property {Map<string, Item>} byId
 * @property {Vertex[]} order Dependencies first.
 * @property {number} waves
 * @property {{ text: string, id?: string }[]} problems
 */
/** @typedef {"before" | "after"} Way */

/** @returns {Vertex} */
const newVertex = () => ({ node: null, before: [], after: [], wave: 0 });

/**
 * @param {Topology} topology
 * @returns {Graph}
 */
export function buildGraph(topology) {
  /** @type {Graph} */
  const graph = { topology, nodes: [], byId: new Map(), order: [], waves: 0, problems: [] };
  for (const task of topology.tasks) {
    if (!task.id) graph.problems.push({ text: `A node has no id, and is not drawn: “${task.title}”.` });
    else if (graph.byId.has(task.id)) {
      graph.problems.push({ text: `Duplicate id: ${task.id}. Only the first is drawn.`, id: task.id });
    } else {
      const standing = { state: "waiting", satisfied: false, unblocked: false, distance: 0 };
      /** @type {Item} */
      const node = Object.assign({ vertex: newVertex(), hyperedges: [] }, task, standing);
      node.vertex.node = node;
      graph.nodes.push(node);
      graph.byId.set(node.id, node);
    }
  }
  const junctions = connect(graph);
  sortIntoWaves(graph, [...graph.nodes.map((node) => node.vertex), ...junctions]);
  return graph;
}

/**
 * Creates the edges, and returns the junctions created for hyperedges.
 * @param {Graph} graph
 */
function connect({ nodes, byId, problems, topology }) {
  /** @type {(ids: string[], owner: string, id?: string) => Vertex[]} */
  const find = (ids, owner, id) =>
    ids.flatMap((name) => {
      if (!byId.has(name)) problems.push({ text: `${owner} ${name}, which does not exist.`, id });
      return byId.get(name)?.vertex ?? [];
    });
  /** @type {(from: Vertex[], to: Vertex[]) => void} */
  const join = (from, to) => {
    for (const a of from) {
      for (const b of to) {
        a.after.push(b);
        b.before.push(a);
      }
    }
  };
  for (const { id, deps, blocks, vertex } of nodes) {
    join(find(deps, `${id} depends on`, id), [vertex]);
    join([vertex], find(blocks, `${id} blocks`, id));
  }
  return topology.hyperedges.flatMap((hyperedge) => {
    const lists = [hyperedge.deps, hyperedge.members, hyperedge.blocks];
    const [deps, members, blocks] = lists.map((ids) => find(ids, `Hyperedge ${hyperedge.id} names`));
    const others = new Set([...deps, ...blocks]);
    const plain = members.filter((member) => !others.has(member));
    for (const member of plain) member.node?.hyperedges.push(hyperedge);
    const layers = [deps, plain, blocks].filter((layer) => layer.length);
    return layers.slice(1).map((layer, nth) => {
      const junction = newVertex();
      join(layers[nth], [junction]);
      join([junction], layer);
      return junction;
    });
  });
}

/**
 * Assigns waves with Kahn's algorithm. A cycle is reported and then broken, so that the graph can still be drawn.
 * @param {Graph} graph
 * @param {Vertex[]} vertices
 */
function sortIntoWaves(graph, vertices) {
  const { order } = graph;
  const waiting = new Map(vertices.map((vertex) => [vertex, vertex.before.length]));
  /** @param {Vertex} vertex */
  const release = (vertex) => waiting.delete(vertex) && order.push(vertex);
  for (const vertex of vertices) if (!vertex.before.length) release(vertex);

  for (let done = 0; done < vertices.length; done++) {
    if (done === order.length) {
      const cycle = findCycle(waiting);
      const ids = cycle.flatMap((vertex) => vertex.node?.id ?? []);
      const path = ids.length > 12 ? few(ids, 12) : [...ids, ids[0]].join(" → ");
      graph.problems.push({ text: `Cycle, each waiting for the next: ${path}.`, id: ids[0] });
      release(cycle[0]);
    }
    const vertex = order[done];
    if (vertex.node) graph.waves = Math.max(graph.waves, vertex.wave + 1);
    for (const next of vertex.after) {
      const left = waiting.get(next);
      if (left === undefined) continue;
      next.wave = Math.max(next.wave, vertex.wave + (vertex.node ? 1 : 0));
      if (left > 1) waiting.set(next, left - 1);
      else release(next);
    }
  }
}

/** @param {Map<Vertex, number>} stuck Vertices that each wait for another vertex in the map. */
function findCycle(stuck) {
  const walk = new Set();
  let [vertex] = stuck.keys();
  while (!walk.has(vertex)) {
    walk.add(vertex);
    vertex = vertex.before.find((dep) => stuck.has(dep)) ?? vertex;
  }
  /** @type {Vertex[]} */
  const steps = [...walk];
  return steps.slice(steps.indexOf(vertex));
}

/**
 * A node's direct dependencies or dependents.
 * @param {Item} node
 * @param {Way} way
 */
export function neighbours(node, way) {
  const vertices = node.vertex[way].flatMap((vertex) => (vertex.node ? vertex : vertex[way]));
  return [...new Set(vertices)].flatMap((vertex) => vertex.node ?? []);
}

/** @type {Partial<Record<Way, [Item, Set<Item>]>>} Cached, as several views query the selected node. */
const lastLineage = {};

/**
 * A node's ancestors or descendants, nearest first.
 * @param {Item} node
 * @param {Way} way
 */
export function lineage(node, way) {
  const last = lastLineage[way];
  if (last?.[0] === node) return last[1];
  const reached = new Set([node.vertex]);
  /** @type {Set<Item>} */
  const nodes = new Set();
  for (const vertex of reached) {
    for (const next of vertex[way]) reached.add(next);
    if (vertex.node && vertex.node !== node) nodes.add(vertex.node);
  }
  lastLineage[way] = [node, nodes];
  return nodes;
}

/**
 * Returns a string that is equal for two topologies with the same layout.
 * @param {Topology} topology
 */
export const shapeOf = ({ tasks, hyperedges }) =>
  JSON.stringify([tasks.map(({ id, deps, blocks, track }) => [id, deps, blocks, track]), hyperedges]);
