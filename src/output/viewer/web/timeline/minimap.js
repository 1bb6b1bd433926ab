import { el } from "../widgets/dom.js";
import { onDrag } from "../widgets/drag.js";
import { centred, lengthOf, timeAt, xOf } from "../data/intervals.js";
import { Surface } from "../widgets/surface.js";

const MOST_GPUS = 8;
const MOST_HOST_LANES = 3;

/**
 * The whole run, with a window on the view that can be dragged.
 * @param {import("../data/session.js").Session} session
 */
export function minimap(session) {
  const { trace, state, everything } = session;
  const lanes = trace.activityLanes.length ? trace.activityLanes.slice(0, MOST_GPUS)
    : trace.eventLanes.slice(0, MOST_HOST_LANES);
  const surface = new Surface("The whole run", (context, width, height) => {
    const pitch = Math.floor(height / lanes.length);
    const frame = { context, view: everything, width, isBare: true };
    lanes.forEach((lane, i) => session.painter.paint(frame, lane, i * pitch, pitch));
  });
  const pane = el("div", "window");
  const place = () => {
    pane.style.left = `${xOf(session.view.start, everything, 100)}%`;
    pane.style.width = `${100 * lengthOf(session.view) / lengthOf(everything)}%`;
  };
  state.watch(["view"], place);
  place();

  const element = el("div", "minimap", surface.canvas, pane);
  /** @param {PointerEvent} event */
  const timeOf = (event) => timeAt(surface.pointOf(event).x, everything, surface.width);
  onDrag(element, (down) => {
    const { view } = session;
    const grabbed = timeOf(down);
    const around = centred({ start: grabbed, end: grabbed }, lengthOf(view));
    const { start, end } = grabbed >= view.start && grabbed <= view.end ? view : around;
    return {
      click: () => state.update({ view: around }),
      move(event) {
        const shift = timeOf(event) - grabbed;
        state.update({ view: { start: start + shift, end: end + shift } });
      },
    };
  });
  return element;
}
