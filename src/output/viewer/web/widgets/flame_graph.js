import { el } from "./dom.js";
import { counted, formatCell, formatDuration, formatPercent, fullText } from "./format.js";
import { cssColor, inkOn, modulePaint } from "./palette.js";
import { columnOf } from "../data/report_source.js";
import { Surface, fitText } from "./surface.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {{name: Cell, module: string, depth: number, start: number, samples: number}} Flame */

const ROW_HEIGHT = 20;

/**
 * Python's trees have times and lines, where those of native code have samples and modules.
 * @param {TableData} tree
 */
function isOfPython(tree) {
  return tree.columns.some((column) => column.name === "Total Time");
}

/**
 * Puts each call below its caller, after its earlier siblings.
 * @param {TableData} tree
 */
function layOut(tree) {
  const isPython = isOfPython(tree);
  const [name, module, depth, total, percent] =
    ["Function", isPython ? "File" : "Module", "Depth", isPython ? "Total Time" : "Total Samples", "Total (%)"]
      .map((each) => columnOf(tree, each));
  const line = tree.columns.findIndex((column) => column.name === "Line");
  const label = (/** @type {Cell[]} */ row) =>
    isPython && row[line] ? `${fullText(row[name])} (${fullText(row[line])})` : row[name];
  /** @type {Flame[]} */
  const flames = [{ name: isPython ? "all threads" : "all samples", module: "", depth: 0, start: 0, samples: 0 }];
  const nextStart = [0, 0];
  for (const row of tree.rows) {
    const level = Number(row[depth]) + 1;
    const [start, samples] = [nextStart[level], Number(row[total])];
    flames.push({ name: label(row), module: fullText(row[module]), depth: level, start, samples });
    nextStart[level] += samples;
    nextStart[level + 1] = start;
  }
  // The smallest branches are left out, so the roots need not add up to the whole.
  flames[0].samples = Math.round(100 * flames[1].samples / Number(tree.rows[0][percent]));
  return flames;
}

/** A tree of calls as a picture. A click on a function widens it to the whole. */
export class FlameGraph {
  /** @param {TableData} tree */
  constructor(tree) {
    this.flames = layOut(tree);
    this.amount = isOfPython(tree) ? formatDuration : (/** @type {number} */ samples) => counted(samples, "sample");
    this.focus = this.flames[0];
    this.filter = "";
    this.surface = new Surface("Flame graph; the table after it has the same", (context, width) =>
      this.paint(context, width));
    const { canvas } = this.surface;
    canvas.style.height = `${ROW_HEIGHT * this.flames.reduce((most, flame) => Math.max(most, flame.depth + 1), 0)}px`;
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("click", (event) => {
      this.focus = this.flameAt(event) || this.flames[0];
      this.surface.invalidate();
    });
    this.element = el("div", "flames", el("p", "muted", tree.note), canvas);
  }

  /**
   * Dims the functions whose names lack a text.
   * @param {string} text
   */
  highlight(text) {
    this.filter = text.toLowerCase();
    this.surface.invalidate();
  }

  /** @private @param {MouseEvent} event */
  flameAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const sample = this.focus.start + x / this.surface.width * this.focus.samples;
    return this.flames.find(({ depth, start, samples }) =>
      depth === Math.floor(y / ROW_HEIGHT) && start <= sample && sample < start + samples);
  }

  /** @private @param {MouseEvent} event */
  hover(event) {
    const flame = this.flameAt(event);
    if (!flame) return hideTooltip();
    const share = formatPercent(100 * flame.samples / this.flames[0].samples);
    return showTooltip(event, formatCell(flame.name, "text"),
      [share, this.amount(flame.samples), flame.module].filter(Boolean).join(" · "));
  }

  /**
   * A module's functions share a colour.
   * @private
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   */
  paint(context, width) {
    const scale = width / this.focus.samples;
    for (const flame of this.flames) {
      const left = Math.max(0, (flame.start - this.focus.start) * scale);
      const size = Math.min(width, (flame.start + flame.samples - this.focus.start) * scale) - left;
      if (size < 1) continue;
      const paint = fullText(flame.name).toLowerCase().includes(this.filter) ? modulePaint(flame.module) : "dimmed";
      const top = flame.depth * ROW_HEIGHT;
      context.fillStyle = cssColor(paint);
      context.fillRect(left, top, Math.max(1, size - 1), ROW_HEIGHT - 1);
      if (size < 30) continue;
      context.fillStyle = inkOn(paint);
      fitText(context, formatCell(flame.name, "text"), left + 4, top + ROW_HEIGHT / 2, size - 8);
    }
  }
}
