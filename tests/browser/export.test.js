// `topo export`, as Graphviz and Mermaid themselves read it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { everyState, HOSTILE, hostileJob, pageOf } from "./graphs.js";
import { demo, launch, topo } from "./support.js";

const browser = await launch();
after(() => browser.close());

const files = { demo: demo().file, states: everyState(), hostile: hostileJob(), empty: pageOf("") };
const exported = (file, format) => topo(".", ["export", format, "-f", file]);

/** Each node's lines, and the edges by id, as a drawing should have them. */
function expected(file) {
  const { nodes, edges } = JSON.parse(exported(file, "json"));
  const clip = (title) => (title.length > 60 ? `${title.slice(0, 60)}…` : title);
  return {
    labels: nodes.map(({ id, title, state, failure }) =>
      [id, clip(title), `(${failure && state === "ready" ? "failed" : state})`].filter(Boolean),
    ),
    edges: edges.map(({ from, to }) => `${from} ${to}`).sort(),
  };
}

// Titles are clipped, so the second half of the hostile text is tested separately.
files.hostileTail = hostileJob();
topo(".", ["set", "end", "--title", HOSTILE.slice(-58), "-f", files.hostileTail]);

for (const [name, file] of Object.entries(files)) {
  test(`Graphviz draws ${name}`, () => {
    const drawing = JSON.parse(execFileSync("dot", ["-Tjson"], { input: exported(file, "dot") }));
    const objects = drawing.objects ?? [];
    const labels = objects
      .slice(drawing._subgraph_cnt)
      .map((object) => object._ldraw_.flatMap(({ text }) => text ?? []));
    const edges = (drawing.edges ?? []).map(({ tail, head }) => `${objects[tail].name} ${objects[head].name}`).sort();
    assert.deepEqual({ labels, edges }, expected(file));
  });

  test(`Mermaid draws ${name}`, async () => {
    const page = await browser.newPage();
    await page.addScriptTag({ path: join(import.meta.dirname, "node_modules/mermaid/dist/mermaid.min.js") });
    const drawing = await page.evaluate(
      async (source) => {
        const { svg } = await window.mermaid.render("chart", source);
        document.body.append(document.createRange().createContextualFragment(svg));
        const drawn = (selector) => [...document.querySelectorAll(selector)];
        const labels = drawn(".node").map((node) => [
          Number(node.dataset.id.slice(1)),
          node.textContent.replace(/\s/g, ""),
        ]);
        const edges = drawn(".flowchart-link").map((link) => link.dataset.id.match(/\d+/g).slice(0, 2));
        return { labels: labels.sort(([a], [b]) => a - b).map(([, text]) => text), edges };
      },
      exported(file, "mermaid"),
    );
    // Mermaid wraps lines where it likes, so spaces are left out of the comparison.
    const { labels, edges } = expected(file);
    assert.deepEqual(
      drawing.labels,
      labels.map((lines) => lines.join("").replace(/\s/g, "")),
    );
    assert.deepEqual(drawing.edges.map((ends) => ends.map((number) => labels[number][0]).join(" ")).sort(), edges);
    await page.close();
  });
}
