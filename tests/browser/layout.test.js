// Where cards and edges go, in small graphs and in large ones.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { layeredJob, pageOf } from "./graphs.js";
import { address, allInView, card, cardIds, launch, node, open, places, reload } from "./support.js";

const browser = await launch();
after(() => browser.close());

const range = (length, make) => Array.from({ length }, (_, n) => make(n));
const medium = layeredJob(200);

/** Sixty nodes in one wave, no two with the same edges, and some edges that skip it. */
const wide = pageOf(
  [
    ...range(8, (n) => node(`a${n}`)),
    ...range(60, (n) => node(`b${n}`, `data-deps="a${n % 8}" data-blocks="c${n % 9}"`)),
    ...range(9, (n) => node(`c${n}`, `data-deps="a${n % 8}"`)),
    '<div class="hyperedge" data-id="some" data-members="b1 b2 b3 b4 b5 b6 b7 c1"></div>',
  ].join("\n"),
);

/** Thirty waves of two. */
const ladder = pageOf(
  range(60, (n) => node(`n${n}`, n > 1 ? `data-deps="n${n - 2} n${n - 2 - (n % 2)}"` : "")).join(""),
);

test("a long, thin graph is broken into lines, and the arrow keys follow it round", async (t) => {
  const page = await open(t, browser, ladder, { hash: "#n0" });
  await page.keyboard.press("0");
  assert.ok((await places(page))[0].width > 100);
  for (let wave = 1; wave < 30; wave++) await page.keyboard.press("ArrowRight");
  assert.match(await address(page), /#node=n5[89]$/);
});

test("long ids keep their ends, and a box says if it lacks some of its members", async (t) => {
  const id = (n) => `migrate-billing-service-invoice-handlers-to-v2-part-${n}`;
  const hyperedge = (name, ...members) =>
    `<div class="hyperedge" data-id="${name}" data-members="${members.map(id).join(" ")}"></div>`;
  const page = await open(
    t,
    browser,
    pageOf(range(3, (n) => node(id(n))).join("") + hyperedge("A", 0, 1) + hyperedge("B", 1, 2)),
  );
  assert.deepEqual(await page.locator(".t-box").allInnerTexts(), ["A", "B · 1 of its 2"]);
  assert.ok(
    await card(page, id(1))
      .locator("b")
      .evaluate((name) => name.scrollWidth <= name.clientWidth && name.lastChild.data === "art-1"),
  );
});

test("no card touches another, and no edge runs under a card", async (t) => {
  for (const file of [medium, wide, ladder]) {
    const page = await open(t, browser, file);
    const clashes = await page.evaluate(() => {
      const cards = [...document.querySelectorAll(".t-card")];
      const boxes = cards.map((e) => ({
        id: e.dataset.key,
        x: e.offsetLeft,
        y: e.offsetTop,
        w: e.offsetWidth,
        h: e.offsetHeight,
      }));
      const touching = boxes.filter((a) =>
        boxes.some((b) => a !== b && Math.abs(a.x - b.x) <= a.w && Math.abs(a.y - b.y) <= a.h),
      );
      const crossed = [...document.querySelectorAll(".t-links path")].flatMap((path) => {
        const points = Array.from({ length: path.getTotalLength() / 12 }, (_, n) => path.getPointAtLength(12 * n));
        return boxes.filter((b) =>
          points.some(({ x, y }) => x > b.x + 1 && x < b.x + b.w - 1 && y > b.y + 1 && y < b.y + b.h - 1),
        );
      });
      return [...touching, ...crossed].map(({ id }) => id);
    });
    assert.deepEqual(clashes, []);
    assert.ok((await page.locator(".t-links path").count()) > 40);
    assert.ok(await allInView(page));
  }
});

test("a wide wave is wrapped", async (t) => {
  const handlers = range(40, (n) => node(`h${n}`, 'data-deps="first" data-blocks="last"'));
  const page = await open(t, browser, pageOf([node("first"), ...handlers, node("last")].join("")));
  const cards = (await places(page)).filter(({ id }) => id.startsWith("h"));
  assert.ok(new Set(cards.map(({ x }) => x)).size > 1 && cards[0].width > 120);
  assert.equal(await page.locator(".t-links path").count(), 2, "forty equal edges are drawn as one");
});

test("edges that need not cross do not", async (t) => {
  const shuffled = [3, 0, 4, 1, 5, 2];
  const graph = [...range(6, (n) => node(`a${n}`)), ...shuffled.map((n) => node(`b${n}`, `data-deps="a${n}"`))];
  const cards = await places(await open(t, browser, pageOf(graph.join(""))));
  const order = (letter) =>
    cards
      .filter(({ id }) => id[0] === letter)
      .sort((a, b) => a.y - b.y)
      .map(({ id }) => id[1]);
  assert.deepEqual(order("b"), order("a"));
});

test("a change of status moves nothing", async (t) => {
  const file = pageOf(/<main[^>]*>([^]*)<\/main>/.exec(readFileSync(medium, "utf8"))[1]);
  const page = await open(t, browser, file);
  const [before, held] = [await places(page), await cardIds(page, '[data-state="held"]')];
  writeFileSync(file, readFileSync(file, "utf8").replaceAll('" data-status="done"', '" data-status="blocked"'));
  await reload(page);
  assert.notDeepEqual(await cardIds(page, '[data-state="held"]'), held);
  assert.deepEqual(await places(page), before);
});

test("a large graph opens on its frontier, says what is hidden, and hides nothing for good", async (t) => {
  const page = await open(t, browser, layeredJob(1000));
  const crumbs = () => page.getByRole("navigation").innerText();
  const states = await page.$$eval(".t-card[data-state]", (cards) => cards.map((element) => element.dataset.state));
  assert.deepEqual(new Set(states), new Set(["held", "failed", "doing", "ready"]));
  assert.ok((await crumbs()).includes(`${1000 - states.length} hidden`));
  const folded = await page.$$eval(".t-group em", (counts) =>
    counts.reduce((sum, count) => sum + parseInt(count.textContent), 0),
  );
  assert.equal(folded + states.length, 1000);

  const size = parseInt(await page.locator(".t-group em").first().textContent());
  await page.locator(".t-group").first().click();
  assert.equal((await cardIds(page, '[data-state="done"]')).length, size);
  await address(page).then(() => page.goBack());
  await page.locator(".t-group").first().click();
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "2 doing" }).click();
  assert.equal((await cardIds(page)).length, 2);

  await page.locator(".t-search input").fill("infra-999");
  await page.getByRole("option").filter({ hasText: "infra-999" }).click();
  await reload(page);
  assert.equal(await card(page, "infra-999").getAttribute("aria-pressed"), "true");
  assert.match(await crumbs(), /Around infra-999/);
  assert.ok((await cardIds(page, '[data-relation="ancestor"]:enabled')).length > 1);
});

test("any shape of 10,000 nodes opens, and its groups lead down to cards", async (t) => {
  const ids = (from) => range(5000, (n) => `n${from + n}`).join(" ");
  const shapes = [
    range(10_000, (n) => node(`n${n}`, n ? `data-deps="n${n - 1}"` : "")),
    range(10_000, (n) => node(`n${n}`, 'data-files="routes"')),
    [
      ...range(10_000, (n) => node(`n${n}`)),
      `<div class="hyperedge" data-deps="${ids(0)}" data-members="${ids(5000)}"></div>`,
    ],
  ];
  for (const shape of shapes) {
    const page = await open(t, browser, pageOf(shape.join("\n")));
    for (let depth = 0; await page.locator(".t-group").count(); depth++) {
      assert.ok(depth < 6 && (await cardIds(page)).length <= 300);
      await page.locator(".t-group").last().click();
    }
    await card(page, "n9999").dispatchEvent("click");
    assert.equal(await page.locator("aside h2").innerText(), "n9999");
  }
});
