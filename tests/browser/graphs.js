// Topologies for tests and benchmarks. The same size always gives the same graph.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newFolder, topo } from "./support.js";

const TRACKS = ["api", "billing", "search", "storage", "web", "infra"];
const VERBS = ["Port", "Split", "Cache", "Index", "Migrate", "Retire", "Validate"];
const NOUNS = ["invoices", "sessions", "uploads", "webhooks", "exports", "quotas", "the audit log"];

/** Renders `articles` into a page, and returns its path. */
export function pageOf(articles, { head = "", render = true } = {}) {
  const folder = newFolder();
  const file = join(folder, "topology.html");
  const metas = `<meta charset="utf-8"><meta name="th:workdir" content=".">${head}`;
  writeFileSync(
    file,
    `<!doctype html>\n<html><head>${metas}</head><body>\n<main id="graph">\n${articles}\n</main>\n</body></html>\n`,
  );
  if (render) topo(folder, ["render"]);
  return file;
}

/**
 * A job in six tracks, with a third of its waves proven by real gates, and the next wave in a mix of problem states.
 * Nodes mostly depend on one or two others in their own track and the previous wave.
 */
export function layeredJob(size) {
  let seed = size;
  const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
  const waves = Math.round(Math.sqrt(size) / 1.6);
  const nodes = Array.from({ length: size }, (_, n) => {
    const place = ((n * waves) / size) % 1;
    const track = TRACKS[Math.floor(place * TRACKS.length)];
    return { id: `${track}-${n}`, track, wave: Math.floor((n * waves) / size), deps: [] };
  });
  const byWave = Array.from({ length: waves }, (_, wave) => nodes.filter((node) => node.wave === wave));
  const pick = (wave, track) => {
    const pool = byWave[wave].filter((node) => !track || node.track === track);
    return pool[random(pool.length)].id;
  };
  const front = Math.floor(waves / 3);
  const articles = nodes.map(({ id, track, wave, deps }, n) => {
    if (wave) deps.push(pick(wave - 1, track));
    if (wave && random(3) === 0) deps.push(pick(Math.max(0, wave - 1 - (random(4) ? 0 : 1)), random(5) ? track : null));
    const turn = wave === front ? byWave[front].findIndex((node) => node.id === id) : -1;
    const gate =
      turn === 3
        ? 'data-gate="human"'
        : `data-verify="${wave < front ? "test -d ." : `echo 'FAILED tests/${id}.py::test_limits'; exit 1`}"`;
    const title = `${VERBS[random(VERBS.length)]} ${NOUNS[random(NOUNS.length)]}`;
    const tag = `<article class="node" id="${id}" data-track="${track}" data-deps="${deps.join(" ")}" data-files="src/${track}/${n % 7 ? n : "index"}.py" ${gate}>`;
    return `${tag}\n  <h3>${id} — ${title}</h3>\n  <p class="objective">${title}, with no change for callers.</p>\n</article>`;
  });
  const file = pageOf(articles.join("\n"), { head: '<meta name="th:project" content="platform">' });
  const run = (args, status) => topo(".", ["-f", file, ...args], { status });
  const ids = (list) => list.map((node) => node.id);
  run(["verify", ...ids(nodes.filter((node) => node.wave < front)), "--agent", "w1"]);
  run(["verify", byWave[front][6].id, "--agent", "w2"], 1);
  run(["next", "--agent", "w1", "--nodes", ...ids([byWave[front][1], byWave[front][10]])]);
  return file;
}

/** A graph with one node in each state, named after that state. */
export function everyState() {
  const folder = newFolder();
  const gated = (id, more) => ({ id, title: `Is ${id}`, verify: "test -d .", ...more });
  const nodes = [
    gated("done"),
    gated("stale", { files: "f" }),
    gated("unproven"),
    gated("doing"),
    gated("failed", { verify: "echo no; false" }),
    gated("exhausted", { verify: "false", "max-attempts": 1 }),
    gated("ready", { deps: "done" }),
    gated("waiting", { deps: "stale killed" }),
    gated("killed", { status: "killed" }),
    gated("redefined", { once: true }),
    { id: "held", gate: "human" },
    { id: "milestone", kind: "milestone", deps: "done" },
  ];
  const file = join(topo(folder, ["init"]).trim(), "topology.html");
  topo(folder, ["add"], { input: JSON.stringify(nodes) });
  topo(folder, ["verify", "done", "stale", "redefined", "failed", "exhausted"], { status: 1 });
  topo(folder, ["next", "--agent", "w1", "--nodes", "doing"]);
  writeFileSync(join(folder, "f"), "");
  writeFileSync(
    file,
    readFileSync(file, "utf8").replace('"unproven" data-status="todo"', '"unproven" data-status="done"'),
  );
  topo(folder, ["set", "redefined", "--inputs", "f"]);
  return file;
}

/** Text that has a visible effect if a field is ever interpreted as markup, a label or a command. */
export const HOSTILE = `<img src=x onerror="window.hit=1"></script><b id="hit">&amp; \\N "'\`$(x)\` *a* #1; ] --> end`;

/** A graph with `HOSTILE` in every field that takes text, and in a failure's output. */
export function hostileJob() {
  const folder = newFolder();
  const file = join(topo(folder, ["init", "--project", HOSTILE, "--arc", HOSTILE]).trim(), "topology.html");
  const texts = Object.fromEntries(
    ["title", "objective", "track", "type", "reason", "model"].map((name) => [name, HOSTILE]),
  );
  const nodes = [
    {
      id: "end",
      ...texts,
      files: ["<img src=x>"],
      spec: "javascript:window.hit=1",
      verify: `cat <<'EOF'; false\n${HOSTILE}\nEOF`,
    },
    { id: "a--b.1", ...texts, deps: "end", status: "blocked" },
  ];
  topo(folder, ["add"], { input: JSON.stringify(nodes) });
  const hyperedge = `<div class="hyperedge" data-id="&lt;img src=x&gt;&quot;" data-members="end"></div>`;
  writeFileSync(file, readFileSync(file, "utf8").replace("</main>", `${hyperedge}</main>`));
  topo(folder, ["verify", "end", "--agent", HOSTILE], { status: 1 });
  return file;
}
