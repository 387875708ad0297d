import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch, newFolder, topo } from "./support.js";

const browser = await launch();
after(() => browser.close());
const project = newFolder();
const url = pathToFileURL(topo(project, ["demo", "."]).trim().split("\n").at(-1)).href;
const { nodes } = JSON.parse(topo(project, ["status", "--json"]));

test("the page draws waves, edges, states and hashes, offline", async () => {
  const page = await browser.newPage();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(url);
  const cards = await page.$$eval(".t-card", (all) => all.map((card) => [card.offsetLeft, card.textContent]));
  assert.equal(new Set(cards.map(([left]) => left)).size, 4);
  assert.equal(await page.locator(".t-canvas path").count(), 25);
  assert.ok(cards.some(([, text]) => text.startsWith("ordersstale")));
  assert.ok(cards[0][1].endsWith(nodes[0].key.slice(3, 10)));
  assert.deepEqual(requests, [url]);
});

test("without JavaScript it is a readable list", async () => {
  const page = await browser.newPage({ javaScriptEnabled: false });
  await page.goto(url);
  for (const { title } of nodes) assert.ok(await page.getByText(title).isVisible());
});
