import { el } from "./dom.js";
import { typeset } from "./format.js";

/** @param {Finding} finding @param {number} index */
export function findingHeading(finding, index) {
  return [
    el("span", "rank", `${index + 1}`),
    el("h3", "", finding.id),
    el("span", "cost", typeset(finding.saving_text)),
    el("span", "muted place", finding.region_path ? `in ${finding.region_path}` : ""),
  ];
}

/** @param {Finding} finding */
export function findingText(finding) {
  return el("div", "reasons",
    el("div", "",
      el("p", "", el("b", "", "Why"), typeset(finding.evidence)),
      finding.origin.text !== "" && el("p", "", el("b", "", "From"), finding.origin.text)),
    el("p", "", el("b", "", "Fix"), typeset(finding.advice)));
}
