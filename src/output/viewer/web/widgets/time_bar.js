// A GPU's time by cause, as a bar, and the legend for such bars.

import { el, withAttributes } from "./dom.js";
import { formatDuration, formatPercent } from "./format.js";
import { KERNEL_PAINTS, classPaint, inkOn, painted, swatch } from "./palette.js";
import { THEME_EVENT } from "./shell.js";
import { showTooltip } from "./tooltip.js";

/** @typedef {{paint: string, label: string, time: number, isIdle: boolean}} Share */

/**
 * Busy time first, and then the causes of idle time, in the same order for every GPU.
 * @param {TraceContents} contents
 * @param {Record<string, number>} times By kind of work, or cause.
 * @returns {Share[]}
 */
export function sharesOf(contents, times) {
  const kinds = contents.diagnosis.gpus.length ? Object.keys(contents.diagnosis.gpus[0].busy_by_kind) : [];
  return [
    ...kinds.map((kind) => ({ paint: kind, label: kind, time: times[kind], isIdle: false })),
    ...contents.causes.map(({ key, label }) => ({ paint: key, label, time: times[key], isIdle: true })),
  ].filter((share) => share.time > 0);
}

/** @param {TraceContents} contents @param {GpuAccount[]} gpus */
export function sharesOfGpus(contents, gpus) {
  /** @type {Record<string, number>} */
  const times = {};
  for (const gpu of gpus) {
    for (const [key, time] of Object.entries({ ...gpu.busy_by_kind, ...gpu.idle_by_cause })) {
      times[key] = (times[key] || 0) + time;
    }
  }
  return sharesOf(contents, times);
}

/** @param {Share[]} shares */
export function totalOf(shares) {
  return shares.reduce((sum, share) => sum + share.time, 0);
}

/** @param {HTMLElement} part */
function setInk(part) {
  part.style.color = inkOn(part.dataset.paint || "");
}

window.addEventListener(THEME_EVENT, () =>
  document.querySelectorAll(".time-bar > *").forEach((part) => setInk(/** @type {HTMLElement} */ (part))));

/** @param {Share[]} shares */
export function timeBar(shares) {
  const total = totalOf(shares);
  return el("div", "time-bar", ...shares.map(({ paint, label, time, isIdle }) => {
    const percent = 100 * time / total;
    // Whichever words do not fit wrap out of sight.
    const part = painted(el("div", "", el("i"), el("b", "", `${percent.toFixed(0)}%`), el("span", "", label)), paint);
    withAttributes(part, { "data-paint": paint, "data-value": time });
    part.style.width = `${percent}%`;
    setInk(part);
    part.addEventListener("pointermove", (event) => showTooltip(event, `${isIdle ? "Idle" : "Busy"}: ${label}`,
      `${formatDuration(time)} · ${formatPercent(percent)}`));
    return part;
  }));
}

/**
 * @param {Share[]} shares
 * @param {boolean} hasAmounts If so, what would be a mere sliver of a bar is left out.
 */
export function legend(shares, hasAmounts) {
  const total = totalOf(shares);
  return el("div", "legend", ...[false, true].map((isIdle) => {
    const entries = shares.filter((share) => share.isIdle === isIdle && (!hasAmounts || share.time >= total / 200))
      .sort((a, b) => b.time - a.time);
    return entries.length > 0 && el("div", "", el("b", "", isIdle ? "Idle" : "Busy"), ...entries.map((share) =>
      el("span", "", swatch(share.paint), share.label,
        hasAmounts && el("span", "muted", formatPercent(100 * share.time / total)))));
  }));
}

/**
 * The classes of kernel, as a line of a legend.
 * @param {GpuAccount[]} gpus
 * @param {boolean} hasAmounts
 */
export function classLegend(gpus, hasAmounts) {
  const total = gpus.reduce((sum, gpu) => sum + gpu.span_ns, 0);
  /** @type {Map<string, {kinds: Set<string>, time: number}>} */
  const byPaint = new Map();
  for (const [kind, time] of gpus.flatMap((gpu) => Object.entries(gpu.busy_by_class))) {
    if (kind in gpus[0].busy_by_kind || kind === "memset" || time < total / gpus.length / 200) continue;
    const entry = byPaint.get(classPaint(kind)) || { kinds: new Set(), time: 0 };
    byPaint.set(classPaint(kind), { kinds: entry.kinds.add(kind), time: entry.time + time });
  }
  if (![...byPaint.keys()].some(Boolean)) return "";
  return el("div", "", el("b", "", "Kernels"), ...[...byPaint].sort((a, b) => b[1].time - a[1].time)
    .map(([paint, { kinds, time }]) => el("span", "", swatch(paint || KERNEL_PAINTS[1]), [...kinds].join(", "),
      hasAmounts && el("span", "muted", formatPercent(100 * time / total)))));
}
