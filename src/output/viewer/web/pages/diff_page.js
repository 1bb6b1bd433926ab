import { card, el } from "../widgets/dom.js";
import { formatDuration, typeset } from "../widgets/format.js";
import { givePaints, highlight, stripPair } from "../widgets/strips.js";
import { reportSource } from "../data/report_source.js";
import { showShell } from "../widgets/shell.js";
import { State } from "../data/state.js";
import { Table } from "../widgets/table.js";
import { timeBar } from "../widgets/time_bar.js";
import { waterfall } from "../widgets/waterfall.js";

const ROWS_SHOWN = 12;

/** @param {string} title @param {TableData} data */
function changeCard(title, data) {
  const table = new Table(reportSource(data), { rows: ROWS_SHOWN });
  const element = card(title, "", table.element);
  element.children[0].append(table.filterField());
  return element;
}

/**
 * Both runs' GPU time, on one scale.
 * @param {Comparison} comparison
 */
function timeCard({ totals, per_step: isPerStep }) {
  const [busy, idle] = ["GPU busy", "GPU idle"].map((name) => totals.find((total) => total.name === name));
  if (!busy || !idle) return null;
  const longest = Math.max(busy.base_ns + idle.base_ns, busy.new_ns + idle.new_ns);
  /** @param {string} label @param {number} busyTime @param {number} idleTime */
  const row = (label, busyTime, idleTime) => {
    const bar = timeBar([
      { paint: "compute", label: "busy", time: busyTime, isIdle: false },
      { paint: "unknown", label: "idle", time: idleTime, isIdle: true },
    ].filter((share) => share.time > 0));
    bar.style.width = `${100 * (busyTime + idleTime) / longest}%`;
    return el("div", "gpu", el("span", "", label), bar, el("b", "", formatDuration(busyTime + idleTime)));
  };
  return card("GPU time", isPerStep ? "per step" : "from first to last operation",
    el("div", "gpus", row("Base", busy.base_ns, idle.base_ns), row("New", busy.new_ns, idle.new_ns)));
}

/** @param {DiffContents} contents */
function elapsedCards({ comparison: { elapsed }, components: given, waterfall: causes, strips }) {
  const { components, legend } = givePaints(strips, given);
  const isPerStep = elapsed.basis === "step";
  const pair = stripPair(strips, components, legend);
  return [
    causes.length > 0 && card("Causes", isPerStep ? "per step" : "of the whole run",
      waterfall(elapsed, causes, components, (component) => highlight(pair, component))),
    card(isPerStep ? "A typical step" : "The whole run", "what each moment went to", pair),
  ];
}

/** @param {DiffContents} contents */
function comparisonTab(contents) {
  const { headline, failures, summary, comparison, tables } = contents;
  return el("div", "page comparison",
    el("header", "headline",
      el("div", "verdict", el("h1", "", typeset(headline)), el("p", "", typeset(comparison.elapsed.notes.join(" "))),
        el("p", "muted", `Base: ${comparison.base.path}`, el("br"), `New: ${comparison.new.path}`))),
    failures.length > 0 && el("p", "notice", el("b", "", "Failed the gate"),
      typeset(failures[0]), failures.length > 1 && `, and ${failures.length - 1} more`),
    ...comparison.warnings.map((warning) => el("p", "notice", el("b", "", "Warning"), warning)),
    ...elapsedCards(contents),
    el("p", "summary", typeset(summary.join(" "))),
    timeCard(comparison),
    ...tables.map(({ title, table }) => changeCard(title, table)));
}

/** @param {DiffContents} contents */
export function showDiff(contents) {
  const { base, new: next } = contents.comparison;
  const title = [base, next].map(({ path }) => path.slice(path.lastIndexOf("/") + 1)).join(" → ");
  showShell(new State(), title, [{ key: "diff", label: "Comparison", create: () => comparisonTab(contents) }]);
}
