// The roofline report as a plot, with both axes in powers of ten.

import { readTable } from "../data/blocks.js";
import { card, el, withAttributes } from "./dom.js";
import { formatCell, formatNumber, formatPercent } from "./format.js";
import { columnOf } from "../data/report_source.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const WIDTH = 680;
const HEIGHT = 360;
const AREA = { left: 64, right: WIDTH - 16, top: 12, bottom: HEIGHT - 42 };
const KERNELS_LISTED = 10;

/**
 * A row of the report. Numbers that it lacks are zero.
 * @typedef {object} Point
 * @property {string} label
 * @property {string} gpu
 * @property {string} precision
 * @property {number} intensity FLOP/byte
 * @property {number} rate GFLOP/s
 * @property {number} peakRate
 * @property {number} peakBandwidth GB/s
 * @property {string} summary
 */

/** @param {TableData} data @returns {Point[]} */
function pointsOf(data) {
  return data.rows.map((row) => {
    const number = (/** @type {string} */ name) => Number(row[columnOf(data, name)]);
    const text = (/** @type {string} */ name) => formatCell(row[columnOf(data, name)], "text");
    const [intensity, rate] = [number("FLOP/Byte"), number("GFLOP/s")];
    return {
      label: text("Name"), gpu: text("GPU"), precision: text("Precision"), intensity, rate,
      peakRate: number("Peak GFLOP/s"), peakBandwidth: number("Peak GB/s"),
      summary: [
        text("Bound") && `${text("Bound")}-bound: compute ${formatPercent(number("Compute (%)"))}, ` +
          `memory ${formatPercent(number("Memory (%)"))}`,
        intensity > 0 && `${formatNumber(intensity)} FLOP/byte, ${formatNumber(Number(rate.toPrecision(3)))} GFLOP/s`,
        text("Note"),
      ].filter(Boolean).join(" · "),
    };
  });
}

/**
 * One roof for each GPU and precision. Clocks differ a little between launches.
 * @param {Point[]} points
 */
function roofsOf(points) {
  /** @type {Map<string, {title: string, rate: number, bandwidth: number}>} */
  const roofs = new Map();
  const namesGpus = points.some((point) => point.gpu !== points[0].gpu);
  for (const { gpu, precision, peakRate, peakBandwidth } of points) {
    const title = namesGpus ? `${gpu} ${precision}` : precision;
    const known = roofs.get(title);
    if (peakRate > (known ? known.rate : 0) && peakBandwidth > 0) {
      roofs.set(title, { title, rate: peakRate, bandwidth: peakBandwidth });
    }
  }
  return [...roofs.values()].sort((a, b) => b.rate - a.rate);
}

/** @param {number[]} values @param {number} from @param {number} to Pixels. */
function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.5));
  const high = Math.ceil(Math.log10(Math.max(...values) * 1.5));
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)),
    at: (/** @type {number} */ value) => from + (to - from) * (Math.log10(value) - low) / (high - low),
  };
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const element = withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.append(...children);
  return element;
}

/** @param {Point[]} all */
function plot(all) {
  const points = all.filter((point) => point.intensity > 0);
  if (!points.length) return null;
  const roofs = roofsOf(points);
  // With room for each roof's flat part.
  const ridges = roofs.map((roof) => roof.rate / roof.bandwidth).flatMap((ridge) => [ridge, 3 * ridge]);
  const x = logAxis([...points.map((point) => point.intensity), ...ridges], AREA.left, AREA.right);
  const y = logAxis([...points, ...roofs].map(({ rate }) => rate), AREA.bottom, AREA.top);
  const tick = (/** @type {number} */ value) => value.toLocaleString("en-US", { maximumSignificantDigits: 1 });
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Roofline plot" },
    ...x.ticks.flatMap((value) => [
      shape("path", { class: "grid", d: `M${x.at(value)} ${AREA.top}V${AREA.bottom}` }),
      shape("text", { x: x.at(value), y: AREA.bottom + 16, "text-anchor": "middle" }, tick(value))]),
    ...y.ticks.flatMap((value) => [
      shape("path", { class: "grid", d: `M${AREA.left} ${y.at(value)}H${AREA.right}` }),
      shape("text", { x: AREA.left - 6, y: y.at(value) + 4, "text-anchor": "end" }, tick(value))]),
    shape("text", { x: (AREA.left + AREA.right) / 2, y: HEIGHT - 6, "text-anchor": "middle" },
      "FLOP per byte of DRAM traffic"),
    shape("text", { transform: `translate(10 ${AREA.bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, "GFLOP/s"));
  let labelY = 0;
  for (const { title, rate, bandwidth } of roofs) {
    const start = Math.max(x.ticks[0], y.ticks[0] / bandwidth);
    labelY = Math.max(y.at(rate) - 5, labelY + 13);
    svg.append(
      shape("path", { class: "roof",
        d: `M${x.at(start)} ${y.at(start * bandwidth)}L${x.at(rate / bandwidth)} ${y.at(rate)}H${AREA.right}` }),
      shape("text", { class: "peak", x: AREA.right - 4, y: labelY, "text-anchor": "end" },
        `${title}: ${formatNumber(Math.round(rate))} GFLOP/s, ${formatNumber(Math.round(bandwidth))} GB/s`));
  }
  // The longest kernel goes on top.
  for (const point of points.reverse()) {
    const number = all.indexOf(point) + 1;
    const dot = shape("g", { class: "dot", transform: `translate(${x.at(point.intensity)} ${y.at(point.rate)})` },
      shape("circle", { r: number > KERNELS_LISTED ? 4 : 9 }),
      number > KERNELS_LISTED ? "" : shape("text", { y: 4, "text-anchor": "middle" }, `${number}`));
    dot.addEventListener("pointermove", (event) => showTooltip(event, point.label, point.summary));
    dot.addEventListener("pointerleave", hideTooltip);
    svg.append(dot);
  }
  return svg;
}

/**
 * False if the page has no counters.
 * @param {TraceContents} contents
 */
export function rooflineCard(contents) {
  const report = contents.reports.find(({ name }) => name === "roofline");
  if (!report) return false;
  const element = card("Roofline", "From Nsight Compute's counters, at the clocks that it measured");
  readTable(report.block).then((data) => {
    const points = pointsOf(data);
    element.append(el("div", "roofline", plot(points),
      el("ol", "", ...points.slice(0, KERNELS_LISTED).map(({ label, summary }) =>
        el("li", "", el("b", "", label), el("div", "muted", summary))))),
    el("p", "note muted", data.note));
  });
  return element;
}
