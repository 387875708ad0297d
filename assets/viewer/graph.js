// Edges, waves and states. A browser cannot hash the project, so it starts from the last write.

/** @import { Task, Topology } from "./read.js" */
/** @typedef {Task & { before: Set<Vertex>, after: Set<Vertex>, wave: number, state: string }} Vertex */

/**
 * @param {Vertex} node
 * @param {boolean} unblocked
 */
function stateOf({ status, key, human, milestone, spent }, unblocked) {
  if (status === "killed") return "killed";
  if (status === "blocked") return "held";
  if (milestone) return unblocked ? "done" : "waiting";
  if (status === "done" && key) return unblocked ? "done" : "stale";
  if (unblocked && (human || (key && status === "todo"))) return "held";
  if (status === "doing") return "doing";
  if (key) return "stale";
  if (status === "done" || status === "unproven") return "unproven";
  if (!unblocked) return "waiting";
  if (spent) return "exhausted";
  return status === "gate_fail" ? "failed" : "ready";
}

/**
 * The nodes by wave. Any that a cycle holds back come last.
 * @param {Topology} topology
 */
export function buildWaves({ tasks, hyperedges, settings }) {
  /** @type {Vertex[]} */
  const nodes = tasks.map((task) => ({ ...task, before: new Set(), after: new Set(), wave: -1, state: "waiting" }));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  /** @type {(from: string[], to: string[]) => void} */
  const join = (from, to) => {
    for (const a of from.flatMap((id) => byId.get(id) ?? [])) {
      for (const b of to.flatMap((id) => byId.get(id) ?? [])) {
        a.after.add(b);
        b.before.add(a);
      }
    }
  };
  for (const { id, deps, blocks } of nodes) {
    join(deps, [id]);
    join([id], blocks);
  }
  for (const { members, deps, blocks } of hyperedges) {
    const plain = members.filter((id) => !deps.includes(id) && !blocks.includes(id));
    join(deps, plain.length ? plain : blocks);
    join(plain, blocks);
  }

  const optional = settings.get("proof")?.trim().toLowerCase() !== "required";
  const waiting = new Map(nodes.map((node) => [node, node.before.size]));
  const waves = [];
  for (let wave = nodes.filter((node) => !node.before.size); wave.length; ) {
    const next = [];
    for (const node of wave) {
      node.wave = waves.length;
      node.state = stateOf(node, [...node.before].every(({ state }) => state === "done" || (optional && state === "unproven")));
      for (const dependent of node.after) {
        waiting.set(dependent, (waiting.get(dependent) ?? 0) - 1);
        if (!waiting.get(dependent)) next.push(dependent);
      }
    }
    waves.push(wave);
    wave = next;
  }
  const stuck = nodes.filter((node) => node.wave < 0);
  return stuck.length ? [...waves, stuck] : waves;
}
