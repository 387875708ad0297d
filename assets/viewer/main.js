// Draws the page from its own articles. If that fails, the articles are still there to read.

import { App } from "./app.js";
import { html } from "./dom.js";
import { listenToKeys } from "./keyboard.js";
import { isServed, stayLive } from "./live.js";
import { readTopology } from "./read.js";

function boot() {
  const root = document.documentElement;
  const app = new App(readTopology(document), isServed() ? "live" : "none");
  // The Python scripts' files, and most typed ones, have neither.
  root.lang ||= "en";
  if (!document.querySelector("meta[name=viewport]")) {
    document.head.append(html("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }));
  }
  document.body.prepend(app.element);
  root.classList.add("t-drawn");
  try {
    app.start();
  } catch (error) {
    app.element.remove();
    root.classList.remove("t-drawn");
    throw error;
  }
  listenToKeys(app);
  if (isServed()) stayLive(app);
}

boot();
