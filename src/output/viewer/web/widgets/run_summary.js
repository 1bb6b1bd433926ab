// The report `summary`, in parts.

import { card, el, factList } from "./dom.js";
import { fullText } from "./format.js";

const MOST_NOTICES = 3;

/** @param {TableData} summary @param {string[]} sections */
export function factsIn(summary, ...sections) {
  return summary.rows.map((row) => row.map(fullText))
    .filter(([section]) => sections.includes(section))
    .map(([section, item, value]) => ({ section, item, value }));
}

/**
 * What was lost or is in doubt. It comes before the figures that it bears on.
 * @param {TableData} summary
 * @param {Diagnosis["health"]} health It also has what a job lacks.
 */
export function diagnostics(summary, health) {
  const facts = factsIn(summary, "Loss", "Warning");
  const more = health
    .filter(({ message }) => !facts.some(({ value }) => message.startsWith(value) || value.startsWith(message)))
    .map(({ severity, message }) => ({ section: severity === "loss" ? "Loss" : "Warning", value: message }));
  const notices = [...facts, ...more].sort((a, b) => a.section.localeCompare(b.section)).map(({ section, value }) =>
    el("p", "notice", el("b", "", section), value));
  // Every rank of a job may say the same.
  const rest = notices.splice(MOST_NOTICES);
  return rest.length ? [...notices, el("details", "notice", el("summary", "", `${rest.length} more`), ...rest)]
    : notices;
}

/** @param {TableData} summary */
export function runCard(summary) {
  /** @param {string[]} sections */
  const list = (...sections) => factList(factsIn(summary, ...sections)
    .filter(({ section, value }) => section !== "Events" || value !== "0")
    .map(({ section, item, value }) =>
      [["Device", "Process"].includes(section) ? `${section} ${item}` : item, value]));
  const rest = list("Process", "Setting", "Environment");
  return card("The run", "",
    el("div", "halves", list("Run", "Device"), list("Events")),
    ...factsIn(summary, "Note").map(({ value }) => el("p", "muted note", value)),
    rest.childElementCount > 0 && el("details", "", el("summary", "", "Processes, settings and environment"), rest));
}
