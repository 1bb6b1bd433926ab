// How the causes lead from one elapsed time to the other.

import { el, withAttributes } from "./dom.js";
import { formatDuration } from "./format.js";
import { painted } from "./palette.js";

/**
 * @param {{base_ns: number, new_ns: number}} elapsed
 * @param {CauseLine[]} causes
 * @param {Component[]} components
 * @param {(component: number | null) => void} onPoint
 */
export function waterfall({ base_ns: base, new_ns: next }, causes, components, onPoint) {
  const levels = [base];
  for (const { change } of causes) levels.push(levels[levels.length - 1] + change);
  const low = Math.min(0, ...levels);
  const span = Math.max(1, Math.max(...levels) - low);

  /** @param {string} label @param {number} from @param {number} to @param {string} paint @param {string} amount */
  const row = (label, from, to, paint, amount) => {
    const bar = painted(el("div", "fall"), paint);
    bar.style.left = `${100 * (Math.min(from, to) - low) / span}%`;
    bar.style.width = `${100 * Math.abs(to - from) / span}%`;
    const link = el("i");
    link.style.left = `${100 * (to - low) / span}%`;
    return el("div", "gpu", el("span", "name", label), el("div", "falls", bar, link), el("b", "", amount));
  };

  const rows = causes.map(({ label, name, change, component }, i) => {
    const paint = component === null ? "os" : components[component].paint;
    const element = row(label, levels[i], levels[i + 1], paint, (change > 0 ? "+" : "") + formatDuration(change));
    element.addEventListener("pointerenter", () => onPoint(component));
    element.addEventListener("pointerleave", () => onPoint(null));
    element.classList.add("cause");
    return withAttributes(element, { title: name });
  });
  return el("div", "gpus waterfall", row("Base", 0, base, "call", formatDuration(base)), ...rows,
    row("New", 0, next, "call", formatDuration(next)));
}
