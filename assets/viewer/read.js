// From the page's own articles to plain data, as src/document/read.rs reads them.

import { idList } from "./lists.js";

/**
 * @typedef {object} Task
 * @property {string} id
 * @property {string} title
 * @property {string} status One of the statuses that topo writes.
 * @property {string[]} deps
 * @property {string[]} blocks
 * @property {boolean} human
 * @property {boolean} milestone
 * @property {boolean} spent Its attempts have run out.
 * @property {string} key Its receipt's key, or empty.
 */
/** @typedef {{ id: string, members: string[], deps: string[], blocks: string[] }} Hyperedge */
/** @typedef {{ tasks: Task[], hyperedges: Hyperedge[], settings: Map<string, string> }} Topology */

const SPELLINGS = {
  doing: "doing in-progress inprogress wip running started active review in-review",
  done: "done complete completed finished closed passed verified",
  stale: "stale",
  unproven: "unproven",
  gate_fail: "gate-fail gatefail gate-failed failed fail failing exhausted",
  blocked: "blocked held on-hold deferred paused",
  killed: "killed cancelled canceled dropped abandoned wontfix",
};
const STATUSES = new Map(Object.entries(SPELLINGS).flatMap(([status, all]) => all.split(" ").map((one) => [one, status])));

/** @param {string | null | undefined} text */
const word = (text) => (text ?? "").trim().toLowerCase().replace(/[_ ]/g, "-");

/**
 * @param {HTMLElement} article
 * @param {Map<string, string>} settings
 * @returns {Task}
 */
function readTask(article, settings) {
  const { dataset } = article;
  const id = article.id.trim();
  const heading = article.querySelector("h2, h3, h4")?.textContent?.trim() ?? "";
  const rest = heading.startsWith(id) ? /^(\s*[-:\u2013\u2014]\s+|$)/.exec(heading.slice(id.length)) : null;
  const failures = article.querySelectorAll(":scope > data.attempt:not([value=proven])").length;
  return {
    id,
    title: rest ? heading.slice(id.length + rest[0].length) : heading,
    status: STATUSES.get(word(dataset.status)) ?? "todo",
    deps: idList(dataset.deps),
    blocks: idList(dataset.blocks),
    human: word(dataset.gate) === "human",
    milestone: word(dataset.kind) === "milestone",
    spent: failures >= Number(dataset.maxAttempts || settings.get("max-attempts") || 3),
    key: article.querySelector(":scope > data.receipt")?.getAttribute("value") ?? "",
  };
}

/**
 * @param {Document} page
 * @returns {Topology}
 */
export function readTopology(page) {
  /** @param {string} selector */
  const all = (selector) => [...page.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
  const settings = new Map(all('meta[name^="th:" i]').map((meta) => [word(meta.getAttribute("name")).slice(3), meta.getAttribute("content") ?? ""]));
  return {
    settings,
    tasks: all('article[class~="node" i], main [class~="node" i]').map((article) => readTask(article, settings)),
    hyperedges: all('[class~="hyperedge" i]').map(({ id, dataset }) => ({
      id: dataset.id ?? id,
      members: idList(dataset.members),
      deps: idList(dataset.deps),
      blocks: idList(dataset.blocks),
    })),
  };
}
