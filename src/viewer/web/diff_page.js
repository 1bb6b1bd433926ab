import { card, el, tile } from "./dom.js";
import { formatPercent } from "./format.js";
import { reportSource } from "./report_source.js";
import { showShell } from "./shell.js";
import { State } from "./state.js";
import { Table } from "./table.js";

const ROWS_SHOWN = 12;

/** @param {string} title @param {TableData} data */
function changeCard(title, data) {
  const table = new Table(reportSource(data), { rows: ROWS_SHOWN });
  const element = card(title, "", table.element);
  element.children[0].append(table.filterField());
  return element;
}

/** @param {DiffContents} contents */
function comparisonTab({ summary, comparison, tables }) {
  /** @param {string} label @param {RunData} run */
  const busy = (label, run) => run.utilization_percent !== null && tile(label, formatPercent(run.utilization_percent));
  return el("div", "page comparison",
    el("header", "headline",
      el("div", "verdict", el("h1", "", summary[0]), el("p", "", summary.slice(1).join(" ")),
        el("p", "muted", `Base: ${comparison.base.path}`, el("br"), `New: ${comparison.new.path}`)),
      el("div", "tiles", busy("busy in base", comparison.base), busy("busy in new", comparison.new))),
    ...comparison.warnings.map((warning) => el("p", "notice", el("b", "", "Warning"), warning)),
    ...tables.map(({ title, table }) => changeCard(title, table)));
}

/** @param {DiffContents} contents */
export function showDiff(contents) {
  const { base, new: next } = contents.comparison;
  const title = [base, next].map(({ path }) => path.slice(path.lastIndexOf("/") + 1)).join(" → ");
  showShell(new State(), title, [{ key: "diff", label: "Comparison", create: () => comparisonTab(contents) }]);
}
