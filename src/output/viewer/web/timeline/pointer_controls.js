import { onDrag } from "../widgets/drag.js";
import { formatDuration, formatTime } from "../widgets/format.js";
import { lengthOf } from "../data/intervals.js";
import { hideTooltip, showTooltip } from "../widgets/tooltip.js";
import { kindOf, labelOf } from "../data/trace.js";

/** @typedef {import("./track_view.js").TrackView} TrackView */
/** @typedef {import("../widgets/drag.js").Drag} Drag */

const ZOOM_PER_PIXEL = 0.003;
/** A pinch comes as a wheel with Ctrl held, in small steps. */
const PINCH_GAIN = 3;
const PIXELS_PER_LINE = 30;

/** @param {TrackView} tracks @param {PointerEvent} down @returns {Drag} */
function measuring(tracks, down) {
  const anchor = tracks.timeOf(down);
  return {
    move(event) {
      const time = tracks.timeOf(event);
      tracks.draft = { start: Math.floor(Math.min(anchor, time)), end: Math.ceil(Math.max(anchor, time)) };
      tracks.invalidate();
    },
    end() {
      const span = tracks.draft;
      tracks.draft = null;
      tracks.session.state.update({ span: span && lengthOf(span) > 0 ? span : null, box: null });
    },
  };
}

/** @param {TrackView} tracks @param {PointerEvent} down @returns {Drag} */
function panning(tracks, down) {
  let previous = down;
  return {
    move(event) {
      tracks.session.pan((previous.clientX - event.clientX) / tracks.surface.width);
      tracks.scroller.scrollTop += previous.clientY - event.clientY;
      previous = event;
    },
  };
}

/** @param {TrackView} tracks @param {WheelEvent} event */
function turnWheel(tracks, event) {
  const { session, surface } = tracks;
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE;
  const [x, y] = [event.deltaX * scale, event.deltaY * scale];
  event.preventDefault();
  if (event.shiftKey || Math.abs(x) > Math.abs(y)) return session.pan((x || y) / surface.width);
  const factor = Math.exp(y * ZOOM_PER_PIXEL * (event.ctrlKey ? PINCH_GAIN : 1));
  return session.zoom(factor, surface.pointOf(event).x / surface.width);
}

/** @param {TrackView} tracks @param {PointerEvent} event */
function hover(tracks, event) {
  const { trace, view } = tracks.session;
  const box = tracks.boxAt(event);
  const counter = tracks.counterAt(event);
  const time = tracks.timeOf(event);
  const perPixel = lengthOf(view) / tracks.surface.width;
  const value = counter ? counter.peak(time, time + perPixel) : null;
  if (box !== null) {
    const name = trace.nameOf(box);
    showTooltip(event, labelOf(name), `${kindOf(name)} · ${formatDuration(lengthOf(trace.timeOf(box)))}`);
  } else if (counter && value !== null) {
    showTooltip(event, counter.format(value), `${counter.name} at ${formatTime(time, perPixel)}`);
  } else {
    hideTooltip();
  }
}

/**
 * @param {TrackView} tracks
 * @param {() => boolean} isMeasuring Whether a plain drag measures.
 */
export function addPointerControls(tracks, isMeasuring) {
  const { session } = tracks;
  const { canvas } = tracks.surface;
  onDrag(tracks.ruler.canvas, (down) => measuring(tracks, down));
  onDrag(canvas, (down) => ({
    ...(down.shiftKey || isMeasuring() ? measuring : panning)(tracks, down),
    click: () => session.state.update({ box: tracks.boxAt(down), span: null }),
  }));
  canvas.addEventListener("pointermove", (event) => event.buttons || hover(tracks, event));
  canvas.addEventListener("dblclick", () => {
    const { box } = session.state.values;
    if (box !== null) session.zoomTo(session.trace.timeOf(box));
  });
  for (const each of [canvas, tracks.ruler.canvas]) {
    each.addEventListener("wheel", (event) => turnWheel(tracks, event), { passive: false });
  }
}
