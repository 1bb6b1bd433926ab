import { el, withAttributes } from "./dom.js";
import { THEME_EVENT } from "./shell.js";

/** A shorter stump of a name says nothing. */
const FEWEST_LETTERS = 5;

/** A canvas that fills its box, is sharp on any screen, and draws at most once a frame. */
export class Surface {
  /**
   * @param {string} label What it shows, for screen readers.
   * @param {(context: CanvasRenderingContext2D, width: number, height: number) => void} paint
   */
  constructor(label, paint) {
    this.canvas = withAttributes(el("canvas"), { role: "img", "aria-label": label });
    this.paint = paint;
    this.frame = 0;
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    window.addEventListener(THEME_EVENT, () => this.invalidate());
  }

  get width() {
    return this.canvas.clientWidth;
  }

  invalidate() {
    if (!this.frame) this.frame = requestAnimationFrame(() => this.draw());
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const bounds = this.canvas.getBoundingClientRect();
    return { x: event.clientX - bounds.left, y: event.clientY - bounds.top };
  }

  /** @private */
  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    const scale = window.devicePixelRatio;
    canvas.width = Math.round(width * scale);
    canvas.height = Math.round(height * scale);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(scale, scale);
    context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    context.textBaseline = "middle";
    this.paint(context, width, height);
  }
}

/**
 * Writes as much of a text as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function fitText(context, text, x, y, room) {
  const narrowestLetter = 3;
  let shown = text.slice(0, room / narrowestLetter);
  let { length } = shown;
  for (let width; (width = context.measureText(shown).width) > room;) {
    length = Math.min(length - 1, Math.floor(length * room / width));
    if (length < FEWEST_LETTERS) return;
    shown = `${text.slice(0, length)}…`;
  }
  context.fillText(shown, x, y);
}
