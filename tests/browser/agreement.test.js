// The page and the binary parse the file independently. These tests check that they agree.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { everyState, pageOf } from "./graphs.js";
import { address, cardIds, launch, newFolder, node, open, topo } from "./support.js";

const browser = await launch();
after(() => browser.close());

const samples = (folder) => {
  const path = join(import.meta.dirname, "../data", folder);
  return readdirSync(path)
    .filter((name) => name.endsWith(".html"))
    .map((name) => join(path, name));
};

function rendered(sample) {
  const file = join(newFolder(), "topology.html");
  copyFileSync(sample, file);
  topo(".", ["render", "-f", file]);
  return file;
}

/** Selects each card, and reads its wave and dependencies off the panel. */
const asThePageReads = (page) =>
  page.$$eval(".t-card", (cards) =>
    cards.map((element) => {
      element.click();
      const heading = [...document.querySelectorAll("aside h3")].find(
        ({ textContent }) => textContent === "Depends on",
      );
      const deps = [...(heading?.parentElement.querySelectorAll("button") ?? [])]
        .map((chip) => chip.textContent)
        .sort();
      const [wave, state] = [".t-facts span", ".t-title .t-state"].map(
        (part) => document.querySelector(part).textContent,
      );
      return [element.dataset.key, { wave, deps, state: state === "failed" ? "ready" : state }];
    }),
  );

async function assertAgreement(t, file) {
  const { nodes, edges, waves } = JSON.parse(topo(".", ["export", "json", "-f", file]));
  const expected = nodes.map(({ id, state }) => {
    const deps = edges
      .filter(({ to }) => to === id)
      .map(({ from }) => from)
      .sort();
    return [id, { wave: `wave ${waves.findIndex((wave) => wave.includes(id)) + 1}`, deps, state }];
  });
  const page = await open(t, browser, file);
  assert.deepEqual(Object.fromEntries(await asThePageReads(page)), Object.fromEntries(expected));
  assert.equal(await page.getByRole("alert").innerText(), "");
}

for (const sample of [...samples("scripts-output"), ...samples("as-typed/same")]) {
  const name = sample.split("/").at(-1);
  if (name === "cycle.html" || name === "dangling.html") {
    test(`${name} has a banner that names what the binary does`, async (t) => {
      // topo refuses to render a broken file, so paste the broken graph into a rendered page, like a hand edit.
      const file = pageOf("");
      const [graph] = /<main[^]*<\/main>/.exec(readFileSync(sample, "utf8"));
      writeFileSync(file, readFileSync(file, "utf8").replace(/<main[^]*<\/main>/, graph));
      const { errors } = JSON.parse(topo(".", ["validate", "--json", file], { status: 1 }));
      const problems = await (await open(t, browser, file)).locator(".t-banner li").allInnerTexts();
      assert.equal(problems.length, errors.length);
      errors.forEach(({ message }, nth) =>
        assert.match(problems[nth], message.startsWith("cycle") ? /a → b → a/ : RegExp(` ${message.at(-1)}, `)),
      );
    });
  } else {
    test(`${name} reads the same`, (t) => assertAgreement(t, rendered(sample)));
  }
}

test("every state reads the same", (t) => assertAgreement(t, everyState()));

test("what a run leaves reads the same", async (t) => {
  const file = pageOf(
    node("a", 'data-files="a" data-verify="test -e a" data-run="touch a"') +
      node("hollow", 'data-deps="a" data-verify="test -f a" data-run="true"') +
      node("liar", 'data-verify="false" data-run="true"'),
  );
  const flags = ["-f", file, "--workdir", dirname(file)];
  topo(".", ["config", "workdir", ".", ...flags]);
  topo(".", ["run", ...flags], { status: 3 });
  await assertAgreement(t, file);
  const page = await open(t, browser, file);
  await page.locator('.t-card[data-key="hollow"]').click();
  assert.match(await page.locator("aside").innerText(), /never seen red/);

  topo(".", ["set", "hollow", "--verify", "test -e b", ...flags]);
  await assertAgreement(t, file);
});

test("scores, repairs and trust read the same", async (t) => {
  const folder = newFolder();
  const run = (line, options) => topo(folder, line.split(" "), options);
  run("init");
  for (const id of ["unscored", "vetoed", "lifted", "split"]) run(`add ${id} --verify false --risk high`);
  for (const id of ["good", "bad", "gone"]) run(`add ${id} --max-attempts 1 --verify ${id === "good"}`);
  for (const id of ["vetoed", "lifted", "split"])
    run(`score ${id} --cooperation 2 --defection 6.5 --agent w3 --reason <b>no`);
  run("score lifted --lift");
  run("verify good --agent w1");
  run("verify bad gone --agent w2", { status: 1 });
  run("remove gone");
  writeFileSync(join(folder, "steps.json"), '[{"id": "step", "verify": "false"}]');
  run("repair split --from steps.json");
  writeFileSync(join(folder, "steps.json"), '[{"id": "bad", "prompt": "Try again."}]');
  run("repair bad --from steps.json");

  const file = join(folder, "topology/topology.html");
  await assertAgreement(t, file);
  const page = await open(t, browser, file);
  const panel = () => page.locator("aside").innerText();
  const { agents } = JSON.parse(run("trust --json"));
  const rows = agents.map(({ agent, e, weight }) => `${agent}\\s+E ${e.toFixed(3)} · weight ${weight.toFixed(4)}`);
  assert.equal(rows.length, 3);
  assert.match(await panel(), RegExp(rows.join("\\s+")));
  assert.match(await panel(), /Its plan was vetoed: <b>no/);
  await page.locator('.t-card[data-key="step"]').click();
  assert.match(await panel(), /Replaces part of\s+split/i);
  await page.locator('.t-card[data-key="split"]').click();
  assert.match(await panel(), /redirect[^]*repaired[^]*now ends these steps\s+step/i);
});

test("criteria and phases read the same, and choosing a criterion lights its nodes", async (t) => {
  const folder = newFolder();
  const run = (line, options) => topo(folder, line.split(" "), options);
  const file = join(folder, "topology/topology.html");
  run("init");
  run("config effort trivial");
  run("add a --verify ./a --satisfies c1");
  let page = await open(t, browser, file);
  assert.equal(await page.locator(".t-phases").count(), 0);

  const phases = [];
  const steps = [
    "criterion add <b>fast --source implicit",
    "criterion add safe",
    "add b --verify ./b --satisfies c2",
    "preflight",
  ];
  for (const step of [
    ...steps,
    "verify b",
    "criterion adjust c2 --reason later",
    "set b --status killed",
    "verify a",
    "seal",
  ]) {
    if (step === "verify a") writeFileSync(join(folder, "a"), "", { mode: 0o755 });
    run(step, { status: step === "verify b" ? 1 : 0 });
    const { phase, criteria } = JSON.parse(run("status --json"));
    phases.push(phase);
    page = await open(t, browser, file);
    assert.equal(await page.locator('.t-phases [aria-current="true"]').innerText(), phase);
    for (const { id, text, status } of criteria) {
      assert.match(await page.locator(`[data-key="criterion ${id}"]`).innerText(), RegExp(`${text}\\s+${status}`));
    }
    if (step === "verify b") await assertAgreement(t, file);
  }
  assert.equal(phases.join(" "), "observe plan build execute execute execute execute verify learn");
  await page.locator('[data-key="criterion c1"]').click();
  assert.deepEqual(await cardIds(page, ":enabled"), ["a"]);
  assert.match(await address(page), /criterion=c1/);
});

test("hyperedges and careless markup read the same", (t) => {
  const hyperedge = (lists) => `<div class="hyperedge" data-id="h" ${lists}></div>`;
  const graph = [
    ..."abcdef".split("").map((id) => node(id)),
    hyperedge('data-members="a b c d" data-deps="a" data-blocks="[d, e]"'),
    hyperedge('data-members="e f" data-deps="e" data-blocks="f"'),
    '<div class="Node" id=" g " data-deps="\'f\'; a"></div>',
    '<article class="node" id="h" data-deps="- g" data-status="In Progress"/>',
    '<article class="node" id="constructor" data-kind="Milestone"><h3>never closed',
  ];
  return assertAgreement(t, pageOf(graph.join("\n")));
});

test("every spelling of a status reads the same before topo rewrites it", async (t) => {
  const source = readFileSync(join(import.meta.dirname, "../../src/model/state.rs"), "utf8");
  const spellings = [.../enum Status[^}]*/.exec(source)[0].matchAll(/[=|] "([\w-]+)"/g)].map((match) => match[1]);
  assert.ok(spellings.length > 30);
  const file = pageOf("");
  const graph = spellings.map((status) => node(status, `data-status="${status}"`)).join("");
  writeFileSync(file, readFileSync(file, "utf8").replace("</main>", `${graph}</main>`));
  const page = await open(t, browser, file);
  const shown = { todo: "ready", stale: "ready", done: "unproven", gate_fail: "failed", blocked: "held" };
  for (const { id, status } of JSON.parse(topo(dirname(file), ["export", "json"])).nodes) {
    assert.ok((await cardIds(page, `[data-state="${shown[status] ?? status}"]`)).includes(id), id);
  }
});

test("the same paths overlap", async (t) => {
  const pairs = [
    ["src/a*.py", "src/*b.py"],
    ["src/a*.py", "src/b*.py"],
    ["**/*.py", "README.md"],
    ["**/*.py", "lib"],
    ["conf.d", "conf.d/*.conf"],
    ["src", "src2/a"],
    ["src/**.py", "src/x/y.py"],
    ["[a.py, b.py]", "x/../b.py#L3"],
    ["[id]", "id"],
  ];
  const typed = pairs.map(([a, b]) => pageOf(node("a", `data-files="${a}"`) + node("b", `data-files="${b}"`)));
  for (const file of [...typed, ...[...samples("as-typed/overlap"), ...samples("as-typed/disjoint")].map(rendered)]) {
    const { isolate } = JSON.parse(topo(".", ["frontier", "--json", file]));
    assert.deepEqual(
      await cardIds(await open(t, browser, file), ":has(.t-icon-conflict)"),
      isolate,
      /<main[^]*/.exec(readFileSync(file, "utf8"))[0],
    );
  }
});
