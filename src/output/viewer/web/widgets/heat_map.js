// Each rank's time in each step of a job, against the step's median.

import { card, el, factList } from "./dom.js";
import { cssColor } from "./palette.js";
import { formatDuration, typeset } from "./format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { Surface } from "./surface.js";

const LEFT = 64;
const TOP = 18;
const BOTTOM = 20;
/** One slow rank among a thousand must still show. */
const NARROWEST_OUTLIER = 4;
/** The scale's bounds. Noise stays pale, and one long stall does not hide a rank that is a little slow. */
const LEAST_REACH = 0.1;
const MOST_REACH = 0.3;

/** @param {string} noun @param {{first: number, last: number}} range */
function nameOf(noun, { first, last }) {
  return first === last ? `${noun} ${first}` : `${noun}s ${first}–${last}`;
}

/** @param {number} excess */
function formatExcess(excess) {
  return `${excess < 0 ? "−" : "+"}${Math.abs(100 * excess).toFixed(Math.abs(excess) < 0.1 ? 1 : 0)}%`;
}

/**
 * Writes centred labels in their order, and leaves out those that would touch an earlier one.
 * @param {CanvasRenderingContext2D} context
 * @param {{text: string, x: number}[]} labels
 * @param {number} y
 * @param {number} width
 */
function writeApart(context, labels, y, width) {
  /** @type {Interval[]} */
  const taken = [];
  for (const { text, x } of labels) {
    const length = context.measureText(text).width;
    const start = Math.max(LEFT, Math.min(x - length / 2, width - length));
    if (taken.some((other) => start < other.end + 12 && other.start < start + length + 12)) continue;
    taken.push({ start, end: start + length });
    context.fillText(text, start, y);
  }
}

/** @param {HeatMap} map @param {(step: Interval) => void} showStep */
export function heatMapCard(map, showStep) {
  const { ranks, steps } = map;
  const rowHeight = Math.max(1.5, Math.min(26, 260 / steps.length));
  const cells = ranks.flatMap(({ cells: own }, rank) =>
    own.flatMap((value, step) => (value === null ? [] : [{ rank, step, excess: value / 1000 - 1 }])));
  cells.sort((a, b) => a.excess - b.excess);
  const reach = Math.max(LEAST_REACH, ...cells.slice(-1).map((cell) => Math.min(cell.excess, MOST_REACH)));

  const surface = new Surface(`${map.measure} of each ${map.noun} in each ${map.unit}`, (context, width, height) => {
    const column = (width - LEFT) / ranks.length;
    const gap = Math.min(column, rowHeight) > 6 ? 1 : 0;
    const [neutral, slow, fast] = ["hover", "sync", "accent"].map(cssColor);
    for (const { rank, step, excess } of cells) {
      const wide = Math.max(column, excess > map.threshold ? NARROWEST_OUTLIER : 1);
      /** @type {[number, number, number, number]} */
      const box = [LEFT + (rank + 0.5) * column - wide / 2, TOP + step * rowHeight, wide - gap, rowHeight - gap];
      context.globalAlpha = 1;
      context.fillStyle = neutral;
      context.fillRect(...box);
      context.globalAlpha = Math.min(1, Math.abs(excess) / reach);
      context.fillStyle = excess > 0 ? slow : fast;
      context.fillRect(...box);
    }
    context.globalAlpha = 1;
    const centre = (/** @type {number} */ rank) => LEFT + (rank + 0.5) * column;
    context.fillStyle = cssColor("text");
    const labels = map.slowest.map((rank) => ({ text: nameOf(map.noun, ranks[rank]), x: centre(rank) }));
    writeApart(context, labels, TOP / 2, width);
    context.fillStyle = cssColor("muted");
    const every = 2 ** Math.max(0, Math.ceil(Math.log2(36 / column)));
    const ticks = ranks.flatMap(({ first }, rank) => (rank % every ? [] : [{ text: `${first}`, x: centre(rank) }]));
    writeApart(context, ticks, height - BOTTOM / 2, width);
    context.fillText(map.noun, 0, height - BOTTOM / 2);
    for (let step = 0; step < steps.length; step += Math.ceil(16 / rowHeight)) {
      context.fillText(`${map.unit} ${steps[step].first}`, 0, TOP + (step + 0.5) * rowHeight);
    }
  });
  surface.canvas.style.height = `${TOP + steps.length * rowHeight + BOTTOM}px`;

  /** @param {MouseEvent} event */
  const cellAt = (event) => {
    const { x, y } = surface.pointOf(event);
    const column = (surface.width - LEFT) / ranks.length;
    const step = Math.floor((y - TOP) / rowHeight);
    const under = Math.floor((x - LEFT) / column);
    if (!steps[step] || !ranks[under]) return null;
    // Where ranks are too narrow to point at, the slowest nearby is meant.
    const near = Math.floor(NARROWEST_OUTLIER / 2 / column + 0.5);
    const rank = ranks.slice(Math.max(0, under - near), under + near + 1)
      .reduce((a, b) => ((b.cells[step] || 0) > (a.cells[step] || 0) ? b : a));
    return { rank, step: steps[step], value: rank.cells[step] };
  };
  surface.canvas.addEventListener("pointermove", (event) => {
    const cell = cellAt(event);
    if (!cell) return hideTooltip();
    const { rank, step, value } = cell;
    return showTooltip(event, `${nameOf(map.noun, rank)}${rank.host && ` on ${rank.host}`}, ${nameOf(map.unit, step)}`,
      value === null ? "Not recorded" :
        `${formatDuration(step.median * value / 1000)}, ${formatExcess(value / 1000 - 1)} against the median`);
  });
  surface.canvas.addEventListener("click", (event) => {
    const cell = cellAt(event);
    if (cell) showStep({ start: cell.step.start, end: cell.step.end });
  });

  const scale = el("p", "heat-scale muted", formatExcess(-reach), el("i"), `${formatExcess(reach)} or more`,
    el("span", "", `Click a ${map.unit} to see it in the timeline${map.timelines && `, which has ${map.timelines}`}.`));
  const element = card(`${map.noun === "GPU" ? "GPUs" : "Ranks"} by ${map.unit}`, `${map.measure}, against the median`,
    surface.canvas, scale,
    factList(map.overview.map(([label, text]) =>
      [label.trim().replace(/^./, (first) => first.toUpperCase()), typeset(text)])));
  element.classList.add("heat");
  return element;
}
