// Lanes are drawn pixel by pixel, so a picture costs the same whatever number of events it shows.

import { lengthOf, lowerBound, timeAt } from "./intervals.js";
import { PaintSums } from "./paint_sums.js";
import { PAINTS, canvasFill, cssColor, inkOn, paintOf } from "./palette.js";
import { fitText } from "./surface.js";
import { labelOf } from "./trace.js";

/** @typedef {import("./trace.js").Lane} Lane */
/** @typedef {{context: CanvasRenderingContext2D, view: Interval, width: number}} Frame */

const DIMMED = PAINTS.indexOf("dimmed");
const LABEL_PADDING = 4;
const NARROWEST_LABELLED = 30;
const LOWEST_LABELLED = 14;
/** Two boxes that are this wide get a gap between them. */
const NARROWEST_PARTED = 4;
/** The opacity of a pixel that holds next to nothing. */
const FAINTEST = 0.5;

export class LanePainter {
  /**
   * @param {import("./trace.js").Trace} trace
   * @param {Uint8Array | null} matches For each name, whether it stands out. The rest are dimmed.
   */
  constructor(trace, matches = null) {
    this.trace = trace;
    this.paints = Uint8Array.from(trace.contents.names, (name, i) => {
      const isActivity = name.category === "busy" || name.category === "idle";
      return !matches || matches[i] || isActivity ? PAINTS.indexOf(paintOf(name)) : DIMMED;
    });
    this.sums = new PaintSums(trace, this.paints);
    /** @type {string | undefined} */
    this.theme = undefined;
    /** @type {(string | CanvasPattern)[]} */
    this.fills = [];
    /** @type {string[]} */
    this.inks = [];
  }

  /** @param {Frame} frame @param {Lane} lane @param {number} top @param {number} height */
  paint(frame, lane, top, height) {
    const { context, view, width } = frame;
    const { starts, ends } = this.trace;
    const perPixel = lengthOf(view) / width;
    const isWide = (/** @type {number} */ box) => ends[box] - starts[box] >= NARROWEST_PARTED * perPixel;
    this.followTheme(context);
    let box = lane.first;
    for (let x = 0; x < width;) {
      const start = view.start + x * perPixel;
      const end = start + perPixel;
      box = lowerBound(ends, start, box, lane.last);
      if (box === lane.last) break;
      if (ends[box] === start && starts[box] < start) {
        ++box;
      } else if (starts[box] >= end) {
        x = Math.max(x + 1, Math.floor((starts[box] - view.start) / perPixel));
      } else if (starts[box] <= start && ends[box] >= end) {
        const right = Math.max(x + 1, Math.min(width, Math.floor((ends[box] - view.start) / perPixel)));
        this.paintBox(context, box, x, top, right - x, height);
        x = right;
      } else {
        const last = lowerBound(starts, end, box, lane.last);
        const isStack = lane.row.kind === "activity";
        if (isStack || last - box !== 2 || !isWide(box) || !isWide(box + 1)) {
          const sums = this.sumsWithin(lane, box, last, start, end);
          if (isStack) this.paintStack(context, sums, x, top, height);
          else this.paintBlend(context, sums, perPixel, x, top, height);
        }
        ++x;
      }
    }
  }

  /** @private @param {CanvasRenderingContext2D} context */
  followTheme(context) {
    if (this.theme === document.documentElement.dataset.theme) return;
    this.theme = document.documentElement.dataset.theme;
    this.fills = PAINTS.map((paint) => canvasFill(paint, context));
    this.inks = PAINTS.map((paint, i) => (i === DIMMED ? cssColor("muted") : inkOn(paint)));
  }

  /**
   * @private
   * @param {Lane} lane
   * @param {number} first
   * @param {number} last
   * @param {number} start
   * @param {number} end
   */
  sumsWithin(lane, first, last, start, end) {
    const { starts, ends, names } = this.trace;
    const sums = this.sums.of(lane, first, last);
    sums[this.paints[names[first]]] -= Math.max(0, start - starts[first]);
    sums[this.paints[names[last - 1]]] -= Math.max(0, ends[last - 1] - end);
    return sums;
  }

  /**
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {number} box
   * @param {number} x
   * @param {number} top
   * @param {number} width
   * @param {number} height
   */
  paintBox(context, box, x, top, width, height) {
    const paint = this.paints[this.trace.names[box]];
    context.fillStyle = this.fills[paint];
    context.fillRect(x, top, width, height);
    if (width < NARROWEST_LABELLED || height < LOWEST_LABELLED) return;
    context.fillStyle = this.inks[paint];
    fitText(context, labelOf(this.trace.nameOf(box)), x + LABEL_PADDING, top + height / 2 + 0.5,
      width - 2 * LABEL_PADDING);
  }

  /**
   * Each paint gets its share of the height, so from afar the row is a chart of utilisation.
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array} sums
   * @param {number} x
   * @param {number} top
   * @param {number} height
   */
  paintStack(context, sums, x, top, height) {
    const scale = height / sums.reduce((total, sum) => total + sum);
    for (let paint = 0, below = 0, drawn = 0; paint < sums.length; ++paint) {
      const reach = Math.round((below += sums[paint]) * scale);
      if (!(reach > drawn)) continue;
      context.fillStyle = this.fills[paint];
      context.fillRect(x, top + height - reach, 1, reach - drawn);
      drawn = reach;
    }
  }

  /**
   * The commonest paint, as strong as the pixel is full. A match of the search always wins.
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array} sums
   * @param {number} perPixel
   * @param {number} x
   * @param {number} top
   * @param {number} height
   */
  paintBlend(context, sums, perPixel, x, top, height) {
    let best = DIMMED;
    let total = 0;
    for (let paint = 0, most = 0; paint < sums.length; ++paint) {
      total += sums[paint];
      if (paint !== DIMMED && sums[paint] > most) most = sums[(best = paint)];
    }
    context.globalAlpha = Math.min(1, FAINTEST + (1 - FAINTEST) * total / perPixel);
    context.fillStyle = this.fills[best];
    context.fillRect(x, top, 1, height);
    context.globalAlpha = 1;
  }
}

/**
 * @param {Frame} frame
 * @param {import("./counter.js").Counter} counter
 * @param {number} top
 * @param {number} height
 */
export function paintCounter({ context, view, width }, counter, top, height) {
  const area = new Path2D();
  const edge = new Path2D();
  for (let x = 0; x < width; ++x) {
    const value = counter.peak(timeAt(x, view, width), timeAt(x + 1, view, width));
    if (value === null) continue;
    const size = Math.max(1, Math.round(height * value / counter.top) || 0);
    area.rect(x, top + height - size, 1, size);
    edge.rect(x, top + height - size, 1, 1);
  }
  context.fillStyle = cssColor("accent");
  context.fill(edge);
  context.globalAlpha = 0.25;
  context.fill(area);
  context.globalAlpha = 1;
}
