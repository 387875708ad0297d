// The whole scene in small, with the part in view marked. Pressing it moves the view there.

import { refill, svg } from "./dom.js";

/** @import { Camera } from "./camera.js" */
/** @import { Layout } from "./layout.js" */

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
    follow() {
      for (const [name, value] of Object.entries(camera.view)) frame.setAttribute(name, String(value));
    },
  };
}
