import { el } from "./dom.js";
import { formatDuration, typeset } from "./format.js";

/** @param {Finding} finding @param {number} index */
export function findingHeading(finding, index) {
  return [
    el("span", "rank", `${index + 1}`),
    el("h3", "", finding.id),
    el("span", "cost", `${formatDuration(finding.cost_ns)} · ${finding.cost_percent.toFixed(0)}%`),
    el("span", "muted place", finding.region_path ? `in ${finding.region_path}` : ""),
  ];
}

/** @param {Finding} finding */
export function findingText(finding) {
  return el("div", "reasons",
    el("p", "", el("b", "", "Why"), typeset(finding.evidence)),
    el("p", "", el("b", "", "Fix"), typeset(finding.advice)));
}
