// A paint is a colour's job. base.css has the colour of each, for both themes.

import { el } from "./dom.js";

const IDLE_PAINTS = ["launch", "host_work", "host_wait", "sync", "allocation", "copy_call",
  "other_call", "dependency", "migration", "unknown"];
export const KERNEL_PAINTS = ["compute", "kernel-1", "kernel-2"];
/** Classes of kernel that share a paint, by what limits them. */
const CLASS_PAINTS = {
  gemm: ["gemm"],
  convolution: ["convolution"],
  attention: ["attention"],
  elementwise: ["elementwise", "reduction", "normalization", "softmax", "optimizer", "pooling", "indexing"],
  layout: ["layout"],
  communication: ["communication"],
};
export const RANGE_PAINTS = ["range-0", "range-1", "range-2", "range-3", "range-4", "range-5", "range-6"];

export const CALL_PAINTS = ["call", "library", "os"];

/** In a stack, the first is at the bottom. */
export const PAINTS = [...KERNEL_PAINTS, ...Object.keys(CLASS_PAINTS), "copy", "memset", ...IDLE_PAINTS,
  ...RANGE_PAINTS, ...CALL_PAINTS, "running", "preempted", "blocked", "dimmed"];

/**
 * A trace's page adds those of its kinds of event.
 * @type {Record<string, Category>}
 */
export const categories = {
  busy: { label: "GPU busy", rowTitle: "", paint: "" },
  idle: { label: "GPU idle", rowTitle: "", paint: "" },
};

/**
 * Gives each new text the next paint. Names come in the timeline's order, so neighbours differ.
 * @param {string[]} paints
 * @returns {(text: string) => string}
 */
function inTurn(paints) {
  const given = new Map();
  return (text) => {
    if (!given.has(text)) given.set(text, paints[given.size % paints.length]);
    return given.get(text);
  };
}

// Kernels of no known class.
const kernelPaint = inTurn(KERNEL_PAINTS.slice(1));
const rangePaint = inTurn(RANGE_PAINTS);
export const modulePaint = inTurn(RANGE_PAINTS);

/** @param {string} kind A class of kernel. */
export function classPaint(kind) {
  const [paint = ""] = Object.entries(CLASS_PAINTS).find(([, kinds]) => kinds.includes(kind)) || [];
  return paint;
}

/** @param {BoxName} name */
export function paintOf({ category, text, family }) {
  switch (category) {
    case "busy": return family;
    case "idle": return IDLE_PAINTS.includes(family) ? family : "unknown";
    case "cuda": return classPaint(family) || kernelPaint(text);
    case "nvtx":
    case "nvtx-kernel": return rangePaint(family);
    case "queue_work": return family ? rangePaint(family) : "compute";
    case "python_sample":
      return family === "Blocked" ? "blocked" : family === "Waiting for GIL" ? "preempted" : rangePaint(text);
    case "thread_state": return PAINTS.includes(text.toLowerCase()) ? text.toLowerCase() : "blocked";
    default: return categories[category].paint;
  }
}

/** @param {string} name */
export function cssColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Black or white, whichever reads better on a paint.
 * @param {string} paint
 */
export function inkOn(paint) {
  const rgb = parseInt(cssColor(paint).slice(1), 16);
  const linear = (/** @type {number} */ shift) => (((rgb >> shift) & 255) / 255) ** 2.2;
  return 0.2126 * linear(16) + 0.7152 * linear(8) + 0.0722 * linear(0) > 0.22 ? "#14181f" : "#ffffff";
}

/**
 * Idle time is hatched, so that telling it from busy time never rests on hue.
 * @param {string} paint
 * @param {CanvasRenderingContext2D} context
 * @returns {string | CanvasPattern}
 */
export function canvasFill(paint, context) {
  const color = cssColor(paint);
  if (!IDLE_PAINTS.includes(paint)) return color;
  const size = 6;
  const tile = Object.assign(el("canvas"), { width: size, height: size });
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = color;
  pen.fillRect(0, 0, size, size);
  pen.fillStyle = cssColor("hatch");
  for (let x = 0; x < size; ++x) pen.fillRect(x, size - 1 - x, 1, 1);
  return context.createPattern(tile, "repeat") || color;
}

/** @template {HTMLElement} T @param {T} element @param {string} paint */
export function painted(element, paint) {
  element.style.backgroundColor = `var(--${paint})`;
  element.classList.toggle("hatched", IDLE_PAINTS.includes(paint));
  return element;
}

/** @param {string} paint */
export function swatch(paint) {
  return painted(el("i", "swatch"), paint);
}
