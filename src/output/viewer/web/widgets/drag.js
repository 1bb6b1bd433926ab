/**
 * @typedef {object} Drag
 * @property {(event: PointerEvent) => void} move
 * @property {() => void} [end]
 * @property {() => void} [click] In place of the others, if the pointer stays where it was.
 */

const CLICK_SLACK = 4;

/** @param {HTMLElement} element @param {(event: PointerEvent) => Drag} begin */
export function onDrag(element, begin) {
  /** @type {{drag: Drag, down: PointerEvent, hasMoved: boolean} | null} */
  let current = null;
  element.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    element.setPointerCapture(down.pointerId);
    current = { drag: begin(down), down, hasMoved: false };
  });
  element.addEventListener("pointermove", (event) => {
    if (!current) return;
    const { down, drag } = current;
    if (Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > CLICK_SLACK) current.hasMoved = true;
    if (current.hasMoved) drag.move(event);
  });
  element.addEventListener("pointercancel", () => (current = null));
  element.addEventListener("pointerup", () => {
    const finish = current && (current.hasMoved ? current.drag.end : current.drag.click);
    current = null;
    if (finish) finish();
  });
}
