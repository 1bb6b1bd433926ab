// A bar for each frame, as tall as it took and split by what the time went to.

import { card, el } from "./dom.js";
import { cssColor, swatch } from "./palette.js";
import { counted, formatDuration } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { Surface } from "./surface.js";

/** In the order of FrameStrip.parts. */
const PART_PAINTS = ["compute", "host_work", "unknown", "allocation", "sync"];
const TOP = 10;
/** Taller bars are cut, so that one long stall does not flatten the rest. In medians. */
const MOST_HEIGHT = 8;
/** One stutter among many thousand frames must still be easy to point at. In pixels. */
const REACH = 3;

/** @param {FrameData} frame */
function timeOf(frame) {
  return frame.slice(2).reduce((sum, time) => sum + time, 0);
}

/**
 * @param {FrameStrip} strip
 * @param {(view: Interval) => void} showFrame
 * @param {() => Interval | null} view The frames within it are marked.
 */
export function frameStrip({ frames, parts, median, stutters }, showFrame, view = () => null) {
  const times = frames.map(timeOf);
  const causes = new Map(stutters.map(({ index, text }) => [index, text]));
  const top = Math.min(times.reduce((a, b) => Math.max(a, b)), MOST_HEIGHT * median) || 1;
  /** The slowest frame between two positions, where the strip is 1 wide. */
  const slowest = (/** @type {number} */ from, /** @type {number} */ to) => {
    let found = Math.min(Math.max(Math.floor(from * frames.length + 1e-6), 0), frames.length - 1);
    for (let i = found + 1; i < Math.min(to * frames.length - 1e-6, frames.length); ++i) {
      if (times[i] > times[found]) found = i;
    }
    return found;
  };
  const label = `The time of ${counted(frames.length, "frame")}, of which ${stutters.length} stutter`;
  const surface = new Surface(label, (context, width, height) => {
    const count = Math.min(frames.length, Math.floor(width));
    const column = width / count;
    const scale = (height - TOP) / top;
    const colors = PART_PAINTS.map(cssColor);
    const [shade, text] = ["hover", "text"].map(cssColor);
    const shown = view();
    for (let bar = 0; bar < count; ++bar) {
      const index = slowest(bar / count, (bar + 1) / count);
      const [, start, ...shares] = frames[index];
      const x = bar * column;
      context.fillStyle = shade;
      if (shown && start < shown.end && start + times[index] > shown.start) context.fillRect(x, 0, column, height);
      const squeeze = scale * Math.min(1, top / times[index]);
      shares.reduce((y, time, part) => {
        context.fillStyle = colors[part];
        context.fillRect(x, y - time * squeeze, column > 4 ? column - 1 : column, time * squeeze);
        return y - time * squeeze;
      }, height);
    }
    context.fillStyle = text;
    for (const { index } of stutters) {
      const x = (index + 0.5) / frames.length * width;
      context.fill(new Path2D(`M${x - 4} 1h8l-4 7z`));
    }
    context.globalAlpha = 0.4;
    context.fillRect(0, Math.round(height - median * scale), width, 1);
  });

  /** @param {MouseEvent} event */
  const frameAt = (event) => {
    const { x } = surface.pointOf(event);
    const reach = surface.width / frames.length > REACH ? 0 : REACH;
    return slowest((x - reach) / surface.width, (x + reach) / surface.width);
  };
  surface.canvas.classList.add("frame-strip");
  surface.canvas.addEventListener("pointermove", (event) => {
    const index = frameAt(event);
    const [number, , ...shares] = frames[index];
    const largest = shares.indexOf(Math.max(...shares));
    showTooltip(event, `Frame ${number}: ${formatDuration(times[index])}`, causes.has(index) ?
      `Stutters from ${causes.get(index)}` : `${formatDuration(shares[largest])} is ${parts[largest]}`);
  });
  surface.canvas.addEventListener("pointerleave", hideTooltip);
  surface.canvas.addEventListener("click", (event) => {
    const index = frameAt(event);
    hideTooltip();
    showFrame({ start: frames[index][1], end: frames[index][1] + times[index] });
  });
  return surface;
}

/**
 * No part of a frame is idle time, so none is hatched.
 * @param {string} paint
 */
function plainSwatch(paint) {
  const element = swatch(paint);
  element.classList.remove("hatched");
  return element;
}

/** @param {FrameStrip} strip @param {(view: Interval) => void} showFrame */
export function frameCard(strip, showFrame) {
  const key = strip.parts.flatMap((label, part) =>
    strip.frames.some((frame) => frame[2 + part] > 0) ? [el("span", "", plainSwatch(PART_PAINTS[part]), label)] : []);
  return card("Frame times",
    `The line is the median, ${formatDuration(strip.median)}; arrows mark stutters. Click a frame to see it`,
    frameStrip(strip, showFrame).canvas, el("div", "legend", el("div", "", ...key)));
}
