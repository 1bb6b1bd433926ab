import { readTable } from "../data/blocks.js";
import { button, el, searchField, withAttributes } from "../widgets/dom.js";
import { eventSource } from "../data/event_list.js";
import { FlameGraph } from "../widgets/flame_graph.js";
import { reportSource } from "../data/report_source.js";
import { Table } from "../widgets/table.js";

/** @typedef {import("../data/session.js").Session} Session */

/**
 * @typedef {object} Sheet
 * @property {string} section
 * @property {string} name
 * @property {string} title
 * @property {string} description
 * @property {() => Promise<{field: HTMLElement, element: HTMLElement}>} create
 */

/** @param {Table} table */
function withFilter(table) {
  return { field: table.filterField(), element: table.element };
}

/** The name, title and subject of the flame graph that goes with a report. */
const FLAME_GRAPHS = new Map([
  ["cpu_top_down", ["flame_graph", "Flame graph", "CPU samples by call stack"]],
  ["python_top_down", ["python_flame_graph", "Flame graph by total time", "Python's time by call stack and line"]],
  ["python_bottom_up",
    ["python_self_flame_graph", "Flame graph by self time", "The lines that the time is in, above their callers"]],
]);

/** @param {ReportData} report @returns {Sheet[]} */
function flameSheets(report) {
  const [name, title, subject] = FLAME_GRAPHS.get(report.name) || [];
  return name === undefined ? [] : [{
    section: report.section,
    name,
    title,
    description: `${subject}. Click a function to widen it, and the top row to go back.`,
    async create() {
      const graph = new FlameGraph(await readTable(report.block));
      return { field: searchField("Highlight", (text) => graph.highlight(text)), element: graph.element };
    },
  }];
}

/** @param {Session} session @returns {Sheet[]} */
function sheetsOf(session) {
  /** @param {Interval} time */
  const events = async (time) =>
    withFilter(new Table(eventSource(session, time), { sort: { column: 1, direction: 1 } }));
  return [
    ...session.trace.contents.reports.flatMap((report) => [
      ...flameSheets(report),
      {
        ...report,
        create: async () =>
          withFilter(new Table(reportSource(await readTable(report.block), (name) => session.linkTo(name)))),
      },
    ]),
    {
      section: "Events",
      name: "events",
      title: "All events",
      description: "Every kernel, copy, call and range.",
      create: () => events(session.everything),
    },
    {
      section: "Events",
      name: "events_in_view",
      title: "Events in view",
      description: "Those in the timeline's measured span, or else in its view.",
      create: () => events(session.state.values.span || session.view),
    },
  ];
}

/** @param {Session} session */
export function tablesTab(session) {
  const { state } = session;
  const sheets = sheetsOf(session);
  const links = sheets.map((sheet) => button("", () => state.update({ table: sheet.name }), sheet.title));
  const menu = el("nav", "menu", ...sheets.flatMap(({ section }, i) =>
    [(i === 0 || section !== sheets[i - 1].section) && el("h3", "", section), links[i]]));
  const pane = el("div", "sheet");
  const current = () => sheets.find((sheet) => sheet.name === state.values.table) || sheets[0];
  const show = async () => {
    const sheet = current();
    links.forEach((link, i) => withAttributes(link, { "aria-current": sheets[i] === sheet }));
    const { field, element } = await sheet.create();
    if (sheet !== current()) return;
    pane.dataset.name = sheet.name;
    pane.replaceChildren(
      el("header", "", el("div", "", el("h2", "", sheet.title), el("p", "muted", sheet.description)), field), element);
  };
  state.watch(["table"], show);
  state.watch(["tab"], () => state.values.tab === "tables" && current().name === "events_in_view" && show());
  show();
  return el("div", "tables", menu, pane);
}
