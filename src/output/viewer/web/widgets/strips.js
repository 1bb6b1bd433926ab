// A step of each run, one above the other and on one scale.

import { el, withAttributes } from "./dom.js";
import { formatDuration } from "./format.js";
import { KERNEL_PAINTS, painted, RANGE_PAINTS, swatch } from "./palette.js";
import { showTooltip } from "./tooltip.js";

/** @type {Record<string, {paints: string[], others: string}>} */
const FAMILIES = {
  kernel: { paints: KERNEL_PAINTS, others: "other kernels" },
  range: { paints: RANGE_PAINTS, others: "other regions" },
};

/** @typedef {{shares: [number, number][], width: number}} Block Columns that look alike. */

/** @param {StripData} strip @returns {Block[]} */
function blocksOf({ columns }) {
  /** @type {Block[]} */
  const blocks = [];
  for (const column of columns) {
    const last = blocks[blocks.length - 1];
    if (last && column.length === 1 && last.shares.length === 1 && last.shares[0][0] === column[0][0]) {
      last.shares = [[column[0][0], last.shares[0][1] + column[0][1]]];
      ++last.width;
    } else {
      blocks.push({ shares: column, width: 1 });
    }
  }
  return blocks;
}

/** @param {Block} block @param {Component[]} components */
function blockElement({ shares, width }, components) {
  const element = el("div", "", ...shares.map(([number, time]) => {
    const { label, paint } = components[number];
    const part = withAttributes(painted(el("div"), paint), { "data-component": number });
    part.style.flexGrow = `${time}`;
    part.addEventListener("pointermove", (event) => showTooltip(event, label, formatDuration(time)));
    return part;
  }));
  element.style.flexGrow = `${width}`;
  return element;
}

/**
 * The largest kernels and regions get paints of their own, and the others share the last.
 * @param {StripData[]} strips
 * @param {Component[]} given
 */
export function givePaints(strips, given) {
  const times = given.map(() => 0);
  for (const [number, time] of strips.flatMap(({ columns }) => columns.flat())) times[number] += time;
  const least = times.reduce((sum, time) => sum + time, 0) / 200;
  const components = given.map((component) => ({ ...component }));
  /** @type {Record<string, number>} */
  const used = { kernel: 0, range: 0 };
  /** @type {Map<string, string>} */
  const legend = new Map();
  for (const number of [...times.keys()].sort((a, b) => times[b] - times[a])) {
    const component = components[number];
    const family = FAMILIES[component.paint];
    if (family) component.paint = family.paints[Math.min(used[component.paint]++, family.paints.length - 1)];
    if (times[number] <= least) continue;
    if (!legend.has(component.paint)) legend.set(component.paint, component.label);
    else if (family) legend.set(component.paint, family.others);
  }
  return { components, legend };
}

/**
 * @param {StripData[]} strips The base's and the new run's.
 * @param {Component[]} components
 * @param {Map<string, string>} legend The label of each paint.
 */
export function stripPair(strips, components, legend) {
  const longest = Math.max(1, ...strips.map(({ duration }) => duration));
  const rows = strips.map((strip, i) => {
    const bar = el("div", "strip", ...blocksOf(strip).map((block) => blockElement(block, components)));
    bar.style.width = `${100 * strip.duration / longest}%`;
    return el("div", "gpu", el("span", "", ["Base", "New"][i]), bar, el("b", "", formatDuration(strip.duration)));
  });
  const entries = [...legend].map(([paint, label]) => el("span", "", swatch(paint), label));
  return el("div", "", el("div", "gpus", ...rows), el("div", "legend", el("div", "", ...entries)));
}

/**
 * Fades all but one component, if the strips have it.
 * @param {HTMLElement} pair
 * @param {number | null} component
 */
export function highlight(pair, component) {
  const own = `[data-component="${component}"]`;
  const isThere = pair.querySelector(own) !== null;
  pair.querySelectorAll("[data-component]").forEach((part) =>
    part.classList.toggle("faded", isThere && !part.matches(own)));
}
