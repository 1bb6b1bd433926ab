import { clamp } from "../data/intervals.js";
import { isShortcut } from "../widgets/shell.js";

/** @typedef {import("./track_view.js").TrackView} TrackView */

const ZOOM_STEP = 1.3;
const PAN_STEP = 0.1;

/**
 * @param {TrackView} tracks
 * @param {number} across Boxes.
 * @param {number} down Lanes.
 */
function moveSelection({ session, layout }, across, down) {
  const { trace, state, view } = session;
  const { box } = state.values;
  if (!layout.strips.length) return;
  let next = trace.nearest(layout.strips[0].lane, (view.start + view.end) / 2);
  if (box !== null) {
    const lane = trace.laneOf(box);
    const strip = layout.strips[layout.strips.findIndex((each) => each.lane === lane) + down];
    const middle = clamp((trace.starts[box] + trace.ends[box]) / 2, view.start, view.end);
    next = down && strip ? trace.nearest(strip.lane, middle) : clamp(box + across, lane.first, lane.last - 1);
  }
  session.reveal(next);
}

/**
 * help.js lists these.
 * @param {TrackView} tracks
 * @param {HTMLInputElement} searchField
 */
export function addKeyControls(tracks, searchField) {
  const { session, surface } = tracks;
  const { state, trace } = session;
  // W and S zoom about the pointer, while it is over the tracks.
  let fixed = 0.5;
  surface.canvas.addEventListener("pointermove", (event) => (fixed = surface.pointOf(event).x / surface.width));
  surface.canvas.addEventListener("pointerleave", () => (fixed = 0.5));
  const selected = () => (state.values.box === null ? state.values.span : trace.timeOf(state.values.box));

  /** @type {Record<string, (event: KeyboardEvent) => void>} */
  const actions = {
    w: () => session.zoom(1 / ZOOM_STEP, fixed),
    s: () => session.zoom(ZOOM_STEP, fixed),
    a: () => session.pan(-PAN_STEP),
    d: () => session.pan(PAN_STEP),
    f: () => session.zoomTo(selected() || session.firstView),
    m: () => state.update({ span: selected() || session.view, box: null }),
    n: (event) => session.stepSearch(event.shiftKey ? -1 : 1),
    0: () => state.update({ view: session.everything }),
    "/": () => searchField.select(),
    arrowleft: () => moveSelection(tracks, -1, 0),
    arrowright: () => moveSelection(tracks, 1, 0),
    arrowup: () => moveSelection(tracks, 0, -1),
    arrowdown: () => moveSelection(tracks, 0, 1),
    escape: () => state.update(selected() ? { box: null, span: null } : { finding: null, search: "" }),
  };
  window.addEventListener("keydown", (event) => {
    const action = actions[event.key.toLowerCase()];
    if (!action || state.values.tab !== "timeline" || !isShortcut(event)) return;
    if (document.querySelector("dialog[open]")) return;
    event.preventDefault();
    action(event);
  });
}
