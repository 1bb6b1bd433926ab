import { readTable } from "../data/blocks.js";
import { button, card, el, factList, icon, tile } from "../widgets/dom.js";
import { excerpt } from "../timeline/excerpt.js";
import { findingHeading, findingText } from "../widgets/finding_text.js";
import { counted, formatDuration, formatPercent, typeset } from "../widgets/format.js";
import { frameCard } from "../widgets/frame_strip.js";
import { heatMapCard } from "../widgets/heat_map.js";
import { lengthOf } from "../data/intervals.js";
import { reportSource } from "../data/report_source.js";
import { rooflineCard } from "../widgets/roofline.js";
import { diagnostics, factsIn, runCard } from "../widgets/run_summary.js";
import { Table } from "../widgets/table.js";
import { classLegend, legend, sharesOfGpus, timeBar } from "../widgets/time_bar.js";
import { labelOf } from "../data/trace.js";

/** @typedef {import("../data/session.js").Session} Session */

const ROWS_SHOWN = 8;
const FINDINGS_WITH_PICTURES = 3;
const MODEL_REPORTS = ["modules", "operators"];
/** What stands in for the hot kernels where there is no GPU work. */
const HOST_REPORTS = ["python_flat", "regions", "cpu_flat", "cuda_api_sum", "osrt_sum", "gpu_metrics"];

/** @param {Diagnosis} diagnosis */
function verdictBlock({ verdict, outlook }) {
  // The first sentence holds no name from the trace, so its end is plain.
  const split = verdict.indexOf(". ") + 1 || verdict.length;
  return el("div", "verdict",
    el("h1", "", typeset(verdict.slice(0, split)), el("span", "", typeset(verdict.slice(split)))),
    el("p", "muted", typeset(outlook)));
}

/** @param {Session} session */
function headline({ trace }) {
  const { diagnosis: { gpus, steps }, summary, heatMap, frames } = trace.contents;
  const counts = factsIn(summary, "Events").filter(({ value }) => /^[1-9][\d,]*$/.test(value));
  return el("header", "headline",
    verdictBlock(trace.contents.diagnosis),
    el("div", "tiles",
      frames && tile(`median of ${counted(frames.frames.length, "frame")}`, formatDuration(frames.median)),
      steps && !frames && tile(`median of ${counted(steps.count, "step")}`, formatDuration(steps.median_ns)),
      !gpus.length && trace.lanes.length > 0 && tile("recorded", formatDuration(lengthOf(trace.extent))),
      heatMap && tile(`${heatMap.noun}s`, heatMap.rankCount.toLocaleString("en")),
      // The counts are of the ranks that have timelines.
      ...counts.slice(0, heatMap && heatMap.timelines ? 0 : 2).map(({ item, value }) =>
        tile(item.replace(/^[A-Z][a-z]+\b/, (start) => start.toLowerCase()), value))));
}

/** @param {TraceContents} contents */
function timeCard(contents) {
  const { gpus } = contents.diagnosis;
  const bars = contents.groups.flatMap(({ account, title, subtitle }) => {
    if (account === null) return [];
    const gpu = gpus[account];
    const name = el("span", "", title);
    name.title = subtitle;
    return [el("div", "gpu", name, timeBar(sharesOfGpus(contents, [gpu])),
      el("span", "", el("b", "", `${formatPercent(100 * gpu.busy_ns / gpu.span_ns || 0)} busy`),
        el("span", "muted", ` of ${formatDuration(gpu.span_ns)}`)))];
  });
  const models = new Set(contents.groups.filter((group) => group.account !== null).map((group) => group.subtitle));
  const key = legend(sharesOfGpus(contents, gpus), true);
  key.append(classLegend(gpus, true));
  return card("Where the time went", [...models].join(", "),
    el("div", bars.length > 2 ? "gpus many" : "gpus", ...bars), key);
}

/** @param {Session} session @param {Finding} finding @param {number} index */
function findingCard(session, finding, index) {
  const show = () => session.showFinding(index);
  const view = session.evidenceView(finding);
  const isNewPicture = session.trace.contents.diagnosis.findings.slice(0, index)
    .every((earlier) => session.evidenceView(earlier).start !== view.start);
  const heading = button("heading", show, ...findingHeading(finding, index),
    el("span", "link", "Show in timeline", icon("right")));
  const text = findingText(finding);
  text.addEventListener("click", () => {
    // A drag that selects words ends in a click too.
    if (String(getSelection()) === "") show();
  });
  return el("section", "card finding", heading, text,
    index < FINDINGS_WITH_PICTURES && finding.example && isNewPicture && excerpt(session, view, show));
}

/** @param {Session} session */
function wholeRunCard(session) {
  const show = () => session.state.update({ tab: "timeline", view: null });
  return card("Timeline", "Click to explore", excerpt(session, session.firstView, show));
}

/**
 * The command of the first kernel that has one.
 * @param {HotKernel[]} kernels
 * @param {(kernel: HotKernel) => string} label
 */
function ncuBlock(kernels, label) {
  const [first] = kernels;
  const offered = kernels.find((kernel) => kernel.ncu);
  return el("div", "ncu",
    !first.ncu && el("p", "muted", `There is no ncu command for ${label(first)}. ${first.ncu_notes.join(" ")}`),
    offered !== undefined && el("details", "",
      el("summary", "", `Look inside ${label(offered)} with Nsight Compute`),
      el("code", "", offered.ncu),
      el("p", "muted", offered.ncu_notes.join(" "))));
}

/** @param {Session} session */
function hotKernelsCard(session) {
  const { names, diagnosis } = session.trace.contents;
  const labels = new Map(names.map((name) => [name.text, labelOf(name)]));
  const label = (/** @type {HotKernel} */ kernel) => labels.get(kernel.name) || kernel.name;
  return card("Hot kernels", "80% of kernel time; the class is inferred from the name", new Table(reportSource({
    columns: [
      { name: "Name", type: "text" }, { name: "Time (%)", type: "percent" }, { name: "Total", type: "duration" },
      { name: "Count", type: "count" }, { name: "Median", type: "duration" }, { name: "Class", type: "text" },
    ],
    rows: diagnosis.hot_kernels.map((kernel) => [
      { text: kernel.name, label: label(kernel) }, kernel.percent, kernel.total_ns,
      kernel.count, kernel.median_ns, [kernel.inferred.class, kernel.inferred.data_type].filter(Boolean).join(", "),
    ]),
    note: "",
  }, (name) => session.linkTo(name)), { rows: ROWS_SHOWN }).element, ncuBlock(diagnosis.hot_kernels, label));
}

/** @param {Session} session @param {ReportData} report */
function reportCard(session, report) {
  const element = card(report.name === "regions" ? "Regions" : report.title, "");
  readTable(report.block).then((data) =>
    element.append(new Table(reportSource(data, (name) => session.linkTo(name)), { rows: ROWS_SHOWN }).element));
  return element;
}

/** @param {Session} session */
export function overviewTab(session) {
  const { contents, lanes } = session.trace;
  const { gpus, findings, hot_kernels: hotKernels } = contents.diagnosis;
  const reports = [...MODEL_REPORTS, ...gpus.length ? [] : HOST_REPORTS]
    .flatMap((name) => contents.reports.filter((report) => report.name === name));
  return el("div", "page",
    ...diagnostics(contents.summary, contents.diagnosis.health),
    headline(session),
    contents.heatMap && heatMapCard(contents.heatMap, (view) => session.state.update({ tab: "timeline", view })),
    contents.frames && frameCard(contents.frames, (view) => session.state.update({ tab: "timeline", view })),
    gpus.length > 0 && timeCard(contents),
    contents.overview.length > 0 && card("The program", "", factList(contents.overview)),
    ...findings.map((finding, index) => findingCard(session, finding, index)),
    !findings.length && lanes.length > 0 && wholeRunCard(session),
    hotKernels.length > 0 && hotKernelsCard(session),
    rooflineCard(contents),
    ...reports.map((report) => reportCard(session, report)),
    runCard(contents.summary));
}
