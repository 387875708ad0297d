// Panning and zooming, by mouse, wheel, touch or method call.

/** @import { Rect } from "./geometry.js" */

const MARGIN = { side: 24, top: 14, bottom: 52 };
const MOST_ZOOM = 2.5;
/** A press that moves fewer pixels than this is a click. */
const SLOP = 5;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  /** The frame's last measured size. Cached, because reading it from the DOM forces a layout. */
  size = { width: 1, height: 1 };
  content = { width: 1, height: 1 };
  /** True until the user pans or zooms. While true, a resize fits the content to the window again. */
  fitted = true;
  /** Whether the last press was a drag. If so, its click event is ignored. */
  dragged = false;
  /** @type {Map<number, { x: number, y: number }>} */
  #pointers = new Map();

  /**
   * @param {HTMLElement} frame
   * @param {() => void} onMove
   */
  constructor(frame, onMove) {
    this.frame = frame;
    this.onMove = onMove;
    new ResizeObserver(() => this.measure()).observe(frame);
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => {
      this.dragged = false;
      if (event.button === 0) this.#pointers.set(event.pointerId, this.#pointAt(event));
    });
    addEventListener("pointermove", (event) => this.#drag(event));
    for (const end of /** @type {const} */ (["pointerup", "pointercancel"])) {
      addEventListener(end, (event) => this.#pointers.delete(event.pointerId));
    }
  }

  measure() {
    const { clientWidth: width, clientHeight: height } = this.frame;
    if (!width || (width === this.size.width && height === this.size.height)) return;
    const [dx, dy] = [width - this.size.width, height - this.size.height];
    this.size = { width, height };
    if (this.fitted) this.fit();
    else this.pan(dx / 2, dy / 2);
  }

  /** The part of the content that is in view. */
  get view() {
    const { x, y, scale, size } = this;
    return { x: -x / scale, y: -y / scale, width: size.width / scale, height: size.height / scale };
  }

  get #fitScale() {
    const width = Math.max(1, this.size.width - 2 * MARGIN.side);
    const height = Math.max(1, this.size.height - MARGIN.top - MARGIN.bottom);
    return Math.min(1.1, width / this.content.width, height / this.content.height);
  }

  fit() {
    this.scale = this.#fitScale;
    this.centre(this.content.width / 2, this.content.height / 2 + (MARGIN.bottom - MARGIN.top) / 2 / this.scale);
    this.fitted = true;
    this.onMove();
  }

  /** @type {(dx: number, dy: number) => void} */
  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.fitted = false;
    this.onMove();
  }

  /** @type {(x: number, y: number) => void} */
  centre(x, y) {
    const { width, height } = this.size;
    this.pan(width / 2 - x * this.scale - this.x, height / 2 - y * this.scale - this.y);
  }

  /** @param {number} factor */
  zoom(factor, about = { x: this.size.width / 2, y: this.size.height / 2 }) {
    const scale = Math.min(MOST_ZOOM, Math.max(this.#fitScale / 2, this.scale * factor));
    const shift = 1 - scale / this.scale;
    this.scale = scale;
    this.pan((about.x - this.x) * shift, (about.y - this.y) * shift);
  }

  /**
   * Brings `rect` into view, zoomed to at least `scale`. Does nothing if both already hold.
   * @param {Rect} rect
   * @param {number} scale
   */
  reveal({ x, y, width, height }, scale) {
    const { view } = this;
    const isInView =
      x >= view.x && y >= view.y && x + width <= view.x + view.width && y + height <= view.y + view.height;
    if (isInView && this.scale >= scale) return;
    if (this.scale < scale) this.scale = 0.85;
    this.centre(x + width / 2, y + height / 2);
  }

  /** @param {MouseEvent} event */
  #pointAt({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    event.preventDefault();
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 20 : 1));
    if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) this.pan(-dx, -dy);
    // A trackpad pinch arrives as small wheel events with `ctrlKey` set.
    else this.zoom(Math.exp(-dy * (event.ctrlKey && Math.abs(dy) < 50 ? 0.01 : 0.002)), this.#pointAt(event));
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const now = this.#pointAt(event);
    if (!this.dragged && Math.hypot(now.x - last.x, now.y - last.y) < SLOP) return;
    this.dragged = true;
    this.#pointers.set(event.pointerId, now);
    const other = [...this.#pointers.values()].find((point) => point !== now);
    if (!other) return this.pan(now.x - last.x, now.y - last.y);
    const reach = (/** @type {typeof now} */ point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
    this.zoom(reach(now) / reach(last), other);
  }
}
