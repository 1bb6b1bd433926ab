// A still picture of the few rows that say the most about a stretch of time.

import { el } from "./dom.js";
import { paintRuler } from "./ruler.js";
import { Surface } from "./surface.js";
import { TrackLayout } from "./track_layout.js";
import { paintTracks, trackLabels } from "./track_painter.js";
import { rowLabel, threadsOf } from "./tracks.js";

/** @typedef {import("./trace.js").Trace} Trace */
/** @typedef {import("./trace.js").Row} Row */

const RULER_HEIGHT = 22;
const MOST_GPUS = 8;
const MOST_STREAMS = 4;
const MOST_LANES = 4;
const MOST_THREADS = 4;

/**
 * The GPUs, the busiest streams, and the thread that feeds them.
 * @param {Trace} trace
 * @param {Interval} view
 */
function tellingRows(trace, view) {
  const count = (/** @type {Row} */ row) => trace.countIn(row.lanes, view);
  const shows = (/** @type {Row} */ row) => count(row) > 0;
  const gpus = trace.activityLanes.slice(0, MOST_GPUS).map((lane) => lane.row);
  const threads = trace.contents.groups.filter((group) => !group.isGpu)
    .flatMap((group) => threadsOf(trace, group)).map((rows) => rows.filter(shows)).filter((rows) => rows.length);
  if (!gpus.length) return threads.slice(0, MOST_THREADS).map((rows) => ({ row: rows[0], label: rows[0].owner }));
  const streams = gpus.length > 1 ? []
    : trace.rowsOf(gpus[0].group).filter((row) => row.kind === "stream" && shows(row));
  const busiest = [...streams].sort((a, b) => count(b) - count(a)).slice(0, MOST_STREAMS);
  const host = gpus.length > 2 ? []
    : (threads[0] || []).filter((row) => !["thread_state", "nvtx_mark"].includes(row.kind));
  return [
    ...gpus.map((row) => ({ row, label: row.group.title })),
    ...[...streams.filter((row) => busiest.includes(row)), ...host].map((row) => ({ row, label: rowLabel(row) })),
  ];
}

/** @param {import("./session.js").Session} session @param {Interval} view @param {() => void} onClick */
export function excerpt({ trace, painter }, view, onClick) {
  const layout = new TrackLayout(tellingRows(trace, view).map(({ row, label }) => {
    const lanes = row.lanes.filter((lane) => row.kind === "activity" || trace.countIn([lane], view))
      .slice(0, MOST_LANES);
    return { style: "row", label, note: "", lanes, closedLanes: lanes, children: [], startsOpen: true };
  }));
  const { canvas } = new Surface("An excerpt of the timeline", (context, width) => {
    paintRuler({ context, view, width }, RULER_HEIGHT);
    context.translate(0, RULER_HEIGHT);
    paintTracks({ context, view, width }, painter, layout, 0, layout.height);
  });
  canvas.style.height = `${RULER_HEIGHT + layout.height}px`;
  const element = el("div", "excerpt", el("div", "labels", trackLabels(layout, null)), canvas);
  element.addEventListener("click", onClick);
  return element;
}
