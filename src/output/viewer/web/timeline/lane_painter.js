// Lanes are drawn pixel by pixel, so a picture costs the same whatever number of events it shows.

import { clamp, gallop, lengthOf, timeAt } from "../data/intervals.js";
import { PaintSums } from "./paint_sums.js";
import { PAINTS, canvasFill, cssColor, inkOn, paintOf } from "../widgets/palette.js";
import { fitText } from "../widgets/surface.js";
import { labelOf } from "../data/trace.js";

/** @typedef {import("../data/trace.js").Lane} Lane */

/**
 * @typedef {object} Frame
 * @property {CanvasRenderingContext2D} context
 * @property {Interval} view
 * @property {number} width
 * @property {boolean} [isBare] Its boxes get no labels.
 */

const DIMMED = PAINTS.indexOf("dimmed");
const LABEL_PADDING = 4;
const NARROWEST_LABELLED = 30;
const LOWEST_LABELLED = 14;
/** Two boxes that are this wide get a gap between them. */
const NARROWEST_PARTED = 4;
/** From a pixel that holds next to nothing, to a full one. */
const OPACITIES = [0.5, 0.67, 0.83, 1];

export class LanePainter {
  /**
   * @param {import("../data/trace.js").Trace} trace
   * @param {Uint8Array | null} matches For each name, whether it stands out. The rest are dimmed.
   * @param {Uint8Array | null} lit The same for each box.
   */
  constructor(trace, matches = null, lit = null) {
    this.trace = trace;
    const byName = Uint8Array.from(trace.contents.names, (name, i) => {
      const isActivity = name.category === "busy" || name.category === "idle";
      return !matches || matches[i] || isActivity ? PAINTS.indexOf(paintOf(name)) : DIMMED;
    });
    /** For each box. */
    this.paints = new Uint8Array(trace.names.length);
    trace.names.forEach((name, box) => (this.paints[box] = !lit || lit[box] ? byName[name] : DIMMED));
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
    const shades = new Int16Array(width).fill(-1);
    let box = lane.first;
    for (let x = 0; x < width;) {
      const start = view.start + x * perPixel;
      const end = start + perPixel;
      box = gallop(ends, start, box, lane.last);
      if (box === lane.last) break;
      if (ends[box] === start && starts[box] < start) {
        ++box;
      } else if (starts[box] >= end) {
        x = Math.max(x + 1, Math.floor((starts[box] - view.start) / perPixel));
      } else if (starts[box] <= start && ends[box] >= end) {
        const right = Math.max(x + 1, Math.min(width, Math.floor((ends[box] - view.start) / perPixel)));
        this.paintBox(frame, box, x, top, right - x, height);
        x = right;
      } else {
        const last = gallop(starts, end, box, lane.last);
        const isStack = lane.row.kind === "activity";
        if (isStack || last - box !== 2 || !isWide(box) || !isWide(box + 1)) {
          const sums = this.sumsWithin(lane, box, last, start, end);
          if (isStack) this.paintStack(context, sums, x, top, height);
          else shades[x] = this.shadeOf(sums, perPixel);
        }
        ++x;
      }
    }
    this.paintShades(context, shades, top, height);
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
    const { starts, ends } = this.trace;
    const sums = this.sums.of(lane, first, last);
    sums[this.paints[first]] -= Math.max(0, start - starts[first]);
    sums[this.paints[last - 1]] -= Math.max(0, ends[last - 1] - end);
    return sums;
  }

  /**
   * @private
   * @param {Frame} frame
   * @param {number} box
   * @param {number} x
   * @param {number} top
   * @param {number} width
   * @param {number} height
   */
  paintBox({ context, isBare }, box, x, top, width, height) {
    const paint = this.paints[box];
    context.fillStyle = this.fills[paint];
    context.fillRect(x, top, width, height);
    if (isBare || width < NARROWEST_LABELLED || height < LOWEST_LABELLED) return;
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
   * @param {Float64Array} sums
   * @param {number} perPixel
   * @returns {number} A shade: the paint times the number of OPACITIES, plus one's index.
   */
  shadeOf(sums, perPixel) {
    let best = DIMMED;
    let total = 0;
    for (let paint = 0, most = 0; paint < sums.length; ++paint) {
      total += sums[paint];
      if (paint !== DIMMED && sums[paint] > most) most = sums[(best = paint)];
    }
    return best * OPACITIES.length + Math.round(clamp(total / perPixel, 0, 1) * (OPACITIES.length - 1));
  }

  /**
   * Pixels of one shade that adjoin are filled at once.
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {Int16Array} shades For each pixel, or -1.
   * @param {number} top
   * @param {number} height
   */
  paintShades(context, shades, top, height) {
    for (let left = 0, right = 0; left < shades.length; left = right) {
      const shade = shades[left];
      while (shades[right] === shade) ++right;
      if (shade < 0) continue;
      context.globalAlpha = OPACITIES[shade % OPACITIES.length];
      context.fillStyle = this.fills[Math.floor(shade / OPACITIES.length)];
      context.fillRect(left, top, right - left, height);
    }
    context.globalAlpha = 1;
  }
}

/**
 * @param {Frame} frame
 * @param {import("../data/counter.js").Counter} counter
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
  context.globalAlpha = 0.4;
  context.fill(area);
  context.globalAlpha = 1;
}
