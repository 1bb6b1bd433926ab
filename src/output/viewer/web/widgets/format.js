// Numbers for people, rounded as base/text/units.cpp does.

/** @typedef {[string, number][]} Units */

/** @type {Units} */
const TIME_UNITS = [["ns", 1], ["µs", 1e3], ["ms", 1e6], ["s", 1e9]];
/** @type {Units} */
const BYTE_UNITS = [["B", 1], ["kB", 1e3], ["MB", 1e6], ["GB", 1e9], ["TB", 1e12]];

const SEPARATED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

/** @param {number} value @param {Units} units */
function unitFor(value, units) {
  return units.reduce((best, unit) => (Math.abs(value) >= 0.9995 * unit[1] ? unit : best));
}

/** @param {number} value @param {Units} units */
function scaled(value, units) {
  const [name, factor] = unitFor(value, units);
  const size = Math.abs(value / factor);
  const places = factor === 1 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${(value / factor).toFixed(places)} ${name}`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  return scaled(nanoseconds, TIME_UNITS);
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  return scaled(bytes, BYTE_UNITS);
}

/** @param {number} value */
export function formatNumber(value) {
  return SEPARATED.format(value);
}

/** @param {number} value */
export function formatPercent(value) {
  return `${value.toFixed(1)}%`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A moment, with as many digits as tell apart moments that are `step` apart.
 * @param {number} time
 * @param {number} step
 * @param {number} scale What decides the unit.
 */
export function formatTime(time, step = 1, scale = time) {
  const [name, factor] = unitFor(scale, TIME_UNITS);
  const places = Math.max(0, Math.ceil(Math.log10(factor / step) - 1e-9));
  return `${(time / factor).toFixed(places)} ${name}`;
}

/**
 * The terminal's sentences keep to ASCII.
 * @param {string} sentence
 */
export function typeset(sentence) {
  return sentence.replace(/(\d) us\b/g, "$1\u00a0µs");
}

/** @param {Cell} cell */
export function fullText(cell) {
  if (cell === null) return "";
  return typeof cell === "object" ? cell.text : `${cell}`;
}

/** @param {Cell} cell @param {ColumnType} type */
export function formatCell(cell, type) {
  if (typeof cell !== "number") return cell && typeof cell === "object" ? cell.label : cell || "";
  switch (type) {
    case "duration": return formatDuration(cell);
    case "time": return formatTime(cell);
    case "bytes": return formatBytes(cell);
    case "rate": return `${formatBytes(cell)}/s`;
    case "percent": return formatPercent(cell);
    case "id": return `${cell}`;
    default: return formatNumber(cell);
  }
}
