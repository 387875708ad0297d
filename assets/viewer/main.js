// Draws the page from its own articles. If that fails, the articles are still there to read.

import { App } from "./app.js";
import { html } from "./dom.js";
import { listenToKeys } from "./keyboard.js";
import { isServed, stayLive } from "./live.js";
import { readTopology } from "./read.js";

const root = document.documentElement;

function draw() {
  // The Python scripts' files, and most typed ones, have neither.
  root.lang ||= "en";
  if (!document.querySelector("meta[name=viewport]")) {
    document.head.append(html("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }));
  }
  const app = new App(readTopology(document), isServed() ? "live" : "none");
  document.body.prepend(app.element);
  app.start();
  listenToKeys(app);
  if (isServed()) stayLive(app);
}

// This runs before the articles are parsed, so that no time goes on laying them out.
root.classList.add("t-drawn");
addEventListener("DOMContentLoaded", () => {
  try {
    draw();
  } catch (error) {
    document.querySelector(".t-app")?.remove();
    root.classList.remove("t-drawn");
    throw error;
  }
});
