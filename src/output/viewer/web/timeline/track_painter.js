// Draws a layout of tracks and their labels, and what is marked on top of them.

import { button, el, icon, withAttributes } from "../widgets/dom.js";
import { clamp, xOf } from "../data/intervals.js";
import { paintCounter } from "./lane_painter.js";
import { cssColor } from "../widgets/palette.js";
import { paintGrid } from "./ruler.js";

/** @typedef {import("./lane_painter.js").Frame} Frame */
/** @typedef {import("./track_layout.js").TrackLayout} TrackLayout */
/** @typedef {{x: number, y: number}} Point */

/**
 * @param {Frame} frame
 * @param {import("./lane_painter.js").LanePainter} painter
 * @param {TrackLayout} layout
 * @param {number} top
 * @param {number} height The part that shows.
 */
export function paintTracks(frame, painter, layout, top, height) {
  const { context, width } = frame;
  const bands = layout.bandsBetween(top, top + height);
  const [shade, line] = [cssColor("shade"), cssColor("grid")];
  for (const band of bands) {
    context.fillStyle = shade;
    if (band.track.style === "group") context.fillRect(0, band.top, width, band.height);
    context.fillStyle = line;
    if (band.track.style !== "row") context.fillRect(0, band.top, width, 1);
  }
  paintGrid(frame, top, height);
  for (const band of bands) {
    if (band.track.counter) paintCounter(frame, band.track.counter, band.top + 3, band.height - 6);
  }
  for (const strip of layout.stripsBetween(top, top + height)) {
    painter.paint(frame, strip.lane, strip.top, strip.height);
  }
}

/** @param {TrackLayout} layout @param {((key: string) => void) | null} toggle */
export function trackLabels(layout, toggle) {
  const labels = document.createDocumentFragment();
  for (const { track, key, depth, isOpen, height } of layout.bands) {
    const more = track.style === "row" ? track.lanes.length - track.closedLanes.length : 0;
    const note = more > 0 && !isOpen ? `${more} more` : track.note;
    const texts = [el("span", "name", track.label), note && el("span", "muted", note)];
    const label = toggle && (track.children.length > 0 || more > 0)
      ? withAttributes(button("", () => toggle(key), icon(isOpen ? "down" : "right"), ...texts),
        { "aria-expanded": isOpen, "data-key": key })
      : el("div", "", ...texts);
    label.className = `label ${track.style}`;
    label.title = `${track.label} ${track.note}`.trim();
    label.style.height = `${height}px`;
    label.style.setProperty("--depth", `${depth}`);
    labels.append(label);
  }
  return labels;
}

/**
 * A canvas loses precision far outside itself.
 * @param {Frame} frame
 * @param {number} time
 */
export function xNear({ view, width }, time) {
  return clamp(xOf(time, view, width), -20, width + 20);
}

/**
 * @param {Frame} frame
 * @param {Interval} time
 * @param {number} top
 * @param {number} height
 * @param {number} opacity
 */
export function markSpan(frame, time, top, height, opacity) {
  const { context } = frame;
  const [left, right] = [time.start, time.end].map((each) => Math.round(xNear(frame, each)));
  context.fillStyle = cssColor("accent");
  context.fillRect(left, top, 1, height);
  context.fillRect(right, top, 1, height);
  context.globalAlpha = opacity;
  context.fillRect(left, top, right - left, height);
  context.globalAlpha = 1;
}

/** @param {Frame} frame @param {Interval} time @param {import("./track_layout.js").Strip} strip */
export function outline(frame, time, strip) {
  const { context } = frame;
  const left = Math.floor(xNear(frame, time.start));
  const width = Math.max(1, Math.ceil(xNear(frame, time.end)) - left);
  context.strokeStyle = cssColor("text");
  context.lineWidth = 2;
  context.strokeRect(left - 1, strip.top - 1, width + 2, strip.height + 2);
}

/**
 * A curve that leaves and arrives vertically.
 * @param {CanvasRenderingContext2D} context
 * @param {Point} from
 * @param {Point} to
 */
export function arrow(context, from, to) {
  const back = to.y < from.y ? 7 : -7;
  const middle = (from.y + to.y) / 2;
  const path = new Path2D(`M${from.x} ${from.y}C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y + back}`);
  context.strokeStyle = cssColor("surface");
  context.lineWidth = 3.5;
  context.stroke(path);
  context.strokeStyle = context.fillStyle = cssColor("text");
  context.lineWidth = 1.5;
  context.stroke(path);
  context.fill(new Path2D(`M${to.x} ${to.y}l4 ${back}h-8z`));
}
