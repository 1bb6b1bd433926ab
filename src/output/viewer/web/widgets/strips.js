// A step of each run, one above the other and on one scale.

import { el, withAttributes } from "./dom.js";
import { formatDuration } from "./format.js";
import { painted, swatch } from "./palette.js";
import { showTooltip } from "./tooltip.js";

const MOST_IN_LEGEND = 12;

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

/** @param {StripData[]} strips @param {Component[]} components */
function stripLegend(strips, components) {
  const times = components.map(() => 0);
  for (const [number, time] of strips.flatMap(({ columns }) => columns.flat())) times[number] += time;
  const least = times.reduce((sum, time) => sum + time, 0) / 200;
  const shown = [...times.keys()].filter((number) => times[number] > least).sort((a, b) => times[b] - times[a]);
  return el("div", "legend", el("div", "", ...shown.slice(0, MOST_IN_LEGEND).map((number) =>
    el("span", "", swatch(components[number].paint), components[number].label))));
}

/** @param {StripData[]} strips The base's and the new run's. @param {Component[]} components */
export function stripPair(strips, components) {
  const longest = Math.max(1, ...strips.map(({ duration }) => duration));
  const rows = strips.map((strip, i) => {
    const bar = el("div", "strip", ...blocksOf(strip).map((block) => blockElement(block, components)));
    bar.style.width = `${100 * strip.duration / longest}%`;
    return el("div", "gpu", el("span", "", ["Base", "New"][i]), bar, el("b", "", formatDuration(strip.duration)));
  });
  return el("div", "", el("div", "gpus", ...rows), stripLegend(strips, components));
}

/**
 * Fades all but one component, if the strips have it.
 * @param {HTMLElement} pair
 * @param {number | null} component
 */
export function highlight(pair, component) {
  const own = `[data-component="${component}"]`;
  const isThere = pair.querySelector(own) !== null;
  pair.querySelectorAll("[data-component]").forEach((part) => part.classList.toggle("faded", isThere && !part.matches(own)));
}
