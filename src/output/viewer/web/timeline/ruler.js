import { formatTime } from "../widgets/format.js";
import { lengthOf, xOf } from "../data/intervals.js";
import { cssColor } from "../widgets/palette.js";

/** @typedef {import("./lane_painter.js").Frame} Frame */

const LEAST_TICK_SPACING = 110;

/**
 * Round moments across the view.
 * @param {Frame} frame
 */
function ticksOf({ view, width }) {
  const least = Math.max(1, lengthOf(view) * LEAST_TICK_SPACING / width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
  const first = Math.ceil(view.start / step) * step;
  const times = Array.from({ length: (view.end - first) / step + 1 }, (_, i) => first + i * step);
  return { step, ticks: times.map((time) => ({ time, x: Math.round(xOf(time, view, width)) })) };
}

/** @param {Frame} frame @param {number} top @param {number} height */
export function paintGrid(frame, top, height) {
  frame.context.fillStyle = cssColor("grid");
  for (const { x } of ticksOf(frame).ticks) frame.context.fillRect(x, top, 1, height);
}

/**
 * @param {Frame} frame
 * @param {number} height
 * @param {number[]} covered The left and right of a part that is kept free of labels.
 */
export function paintRuler(frame, height, covered = [0, 0]) {
  const { context, view, width } = frame;
  const { step, ticks } = ticksOf(frame);
  const scale = Math.max(Math.abs(view.start), Math.abs(view.end));
  context.fillStyle = cssColor("border");
  for (const { x } of ticks) context.fillRect(x, 5, 1, height - 5);
  context.fillStyle = cssColor("muted");
  for (const { time, x } of ticks) {
    const text = formatTime(time, step, scale);
    const right = x + 5 + context.measureText(text).width;
    if (right < width && (right < covered[0] || x >= covered[1])) context.fillText(text, x + 5, height / 2);
  }
}
