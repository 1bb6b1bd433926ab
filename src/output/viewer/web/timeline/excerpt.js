// A still picture of the few rows that say the most about a stretch of time.

import { el } from "../widgets/dom.js";
import { lengthOf } from "../data/intervals.js";
import { paintRuler } from "./ruler.js";
import { Surface } from "../widgets/surface.js";
import { TrackLayout } from "./track_layout.js";
import { paintTracks, trackLabels } from "./track_painter.js";
import { rowLabel, threadsOf } from "./tracks.js";

/** @typedef {import("../data/session.js").Session} Session */
/** @typedef {import("../data/trace.js").Lane} Lane */
/** @typedef {import("../data/trace.js").Row} Row */

const RULER_HEIGHT = 22;
const MOST_GPUS = 8;
const MOST_STREAMS = 4;
const MOST_LANES = 4;
const MOST_THREADS = 4;
/** A lane that is emptier than this says too little for its room. */
const LEAST_SHARE = 0.02;

/**
 * The GPUs, the busiest streams, and the thread that feeds them.
 * @param {Session} session
 * @param {Interval} view
 */
function tellingRows({ trace, painter }, view) {
  /** @param {Lane} lane */
  const timeIn = (lane) => {
    const [first, last] = trace.boxesIn(lane, view);
    return painter.sums.of(lane, first, last).reduce((sum, time) => sum + time);
  };
  /** @param {Row} row @param {string} label */
  const pick = (row, label = rowLabel(row)) => {
    const least = row.kind === "activity" ? -1 : row.kind === "stream" ? 0 : LEAST_SHARE * lengthOf(view);
    const lanes = row.lanes.filter((lane) => timeIn(lane) > least).slice(0, MOST_LANES);
    return lanes.length && row.kind !== "thread_state" ? [{ label, lanes }] : [];
  };
  const gpus = trace.activityLanes.slice(0, MOST_GPUS).map((lane) => lane.row);
  const threads = trace.contents.groups.filter((group) => !group.isGpu).flatMap((group) => threadsOf(trace, group));
  const queues = trace.contents.groups.flatMap((group) => trace.rowsOf(group))
    .flatMap((row) => (row.kind === "queue_work" ? pick(row) : [])).slice(0, MOST_STREAMS);
  if (!gpus.length && trace.contents.frames) {
    const draws = (/** @type {Row} */ row) => row.kind === "vulkan" || row.kind === "opengl";
    return [...queues, ...(threads.find((rows) => rows.some(draws)) || []).flatMap((row) => pick(row))];
  }
  if (!gpus.length) {
    return threads.flatMap((rows) => rows.flatMap((row) => pick(row, row.owner)).slice(0, 1)).slice(0, MOST_THREADS);
  }
  const streams = gpus.length > 1 ? []
    : trace.rowsOf(gpus[0].group).flatMap((row) => (row.kind === "stream" ? pick(row) : []));
  const busiest = [...streams].sort((a, b) => timeIn(b.lanes[0]) - timeIn(a.lanes[0])).slice(0, MOST_STREAMS);
  const hosts = gpus.length > 2 ? [] : threads.map((rows) => rows.flatMap((row) => pick(row)));
  return [
    ...gpus.flatMap((row) => pick(row, row.group.title)),
    ...streams.filter((stream) => busiest.includes(stream)),
    ...queues,
    ...hosts.find((rows) => rows.length) || [],
  ];
}

/** @param {Session} session @param {Interval} view @param {() => void} onClick */
export function excerpt(session, view, onClick) {
  const layout = new TrackLayout(tellingRows(session, view).map(({ label, lanes }) =>
    ({ style: "row", label, note: "", lanes, closedLanes: lanes, children: [], startsOpen: true })));
  const { canvas } = new Surface("An excerpt of the timeline", (context, width) => {
    paintRuler({ context, view, width }, RULER_HEIGHT);
    context.translate(0, RULER_HEIGHT);
    paintTracks({ context, view, width }, session.painter, layout, 0, layout.height);
  });
  canvas.style.height = `${RULER_HEIGHT + layout.height}px`;
  const element = el("div", "excerpt", el("div", "labels", trackLabels(layout, null)), canvas);
  element.addEventListener("click", onClick);
  return element;
}
