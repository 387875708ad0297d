// A miniature of the scene, with the visible area marked. Pressing a point moves the view there.

import { refill, svg } from "./dom.js";

/** @import { Camera } from "./camera.js" */
/** @import { Rect } from "./geometry.js" */
/** @import { Layout } from "./layout.js" */

/** The area of the canvas that the minimap covers. */
const CORNER = { width: 152, height: 96 };

/** @param {Camera} camera */
export function createMinimap(camera) {
  const specks = svg("g");
  const frame = svg("rect", { class: "t-in-view" });
  const element = svg("svg", { class: "t-minimap", "aria-hidden": true }, specks, frame);

  /** @param {PointerEvent} event */
  const steer = (event) => {
    if (!event.buttons) return;
    element.setPointerCapture(event.pointerId);
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM()?.inverse());
    camera.centre(x, y);
  };
  element.addEventListener("pointerdown", steer);
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && steer(event));

  return {
    element,
    /** @param {Layout} layout */
    paint({ width, height, cards }) {
      element.setAttribute("viewBox", `${-width / 20} ${-height / 20} ${width * 1.1} ${height * 1.1}`);
      refill(
        specks,
        ...[...cards].map(([piece, rect]) => svg("rect", { ...rect, "data-state": piece.node?.state ?? "waiting" })),
      );
    },
    /** @param {Layout} layout */
    follow({ cards }) {
      // The minimap adds little while the whole scene is in view, so it is then hidden if it would cover a card.
      const { view, scale, fitted } = camera;
      const corner = { x: view.x + view.width - CORNER.width / scale, y: view.y + view.height - CORNER.height / scale };
      const isUnder = (/** @type {Rect} */ { x, y, width, height }) => x + width > corner.x && y + height > corner.y;
      element.style.visibility = fitted && [...cards.values()].some(isUnder) ? "hidden" : "";
      for (const [name, value] of Object.entries(camera.view)) frame.setAttribute(name, String(value));
    },
  };
}
