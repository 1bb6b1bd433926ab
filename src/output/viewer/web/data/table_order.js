// Which of a table's rows show, and in what order.

import { fullText } from "../widgets/format.js";

/**
 * @typedef {object} Source
 * @property {Column[]} columns The first one names the row.
 * @property {number} count
 * @property {(row: number, column: number) => Cell} cell
 * @property {number[]} [depths] For a tree, in which a row is followed by all that lies below it.
 * @property {(row: number) => (() => void) | null} [link]
 * @property {string} [note]
 */
/** @typedef {{column: number, direction: number}} Sort */

/**
 * Texts are sorted as ranks, since a long list has few distinct ones.
 * @param {Source} source
 * @param {number} column
 */
function sortKeys(source, column) {
  const cells = Array.from({ length: source.count }, (_, row) => source.cell(row, column));
  if (source.columns[column].type !== "text") {
    return cells.map((cell) => (typeof cell === "number" ? cell : -Number.MAX_VALUE));
  }
  const texts = cells.map((cell) => (cell && typeof cell === "object" ? cell.label : fullText(cell)));
  const distinct = [...new Set(texts)].sort(new Intl.Collator("en", { numeric: true }).compare);
  const ranks = new Map(distinct.map((text, rank) => [text, rank]));
  return texts.map((text) => ranks.get(text) || 0);
}

/** @param {Source} source @param {string} filter @returns {(row: number) => boolean} */
function matcher(source, filter) {
  if (!filter) return () => true;
  const wanted = filter.toLowerCase();
  const columns = source.columns.flatMap((column, i) => (column.type === "text" ? [i] : []));
  /** @type {Map<string, boolean>} */
  const known = new Map();
  return (row) => columns.some((column) => {
    const text = fullText(source.cell(row, column));
    if (!known.has(text)) known.set(text, text.toLowerCase().includes(wanted));
    return known.get(text);
  });
}

/**
 * A tree is sorted among siblings, and a filter keeps and opens the parents of what it finds.
 * @param {Source} source
 * @param {Sort | null} sort
 * @param {string} filter
 * @param {Set<number>} closed
 */
export function orderRows(source, sort, filter, closed) {
  const { count, depths } = source;
  const keys = sort && sortKeys(source, sort.column);
  /** @param {number[]} rows */
  const sorted = (rows) => (sort && keys ? rows.sort((a, b) => sort.direction * (keys[a] - keys[b])) : rows);
  const matches = matcher(source, filter);
  const all = Array.from({ length: count }, (_, row) => row);
  if (!depths) return sorted(all.filter(matches));

  // The children of the root, and then those of each row.
  /** @type {number[][]} */
  const children = Array.from({ length: count + 1 }, () => []);
  /** @type {number[]} */
  const path = [];
  const parents = all.map((row) => {
    path[depths[row]] = row;
    return depths[row] ? path[depths[row] - 1] : -1;
  });
  for (let row = count - 1; row >= 0; --row) {
    if (children[row + 1].length || matches(row)) children[parents[row] + 1].push(row);
  }
  const order = [];
  for (const pending = [-1]; pending.length;) {
    const row = /** @type {number} */ (pending.pop());
    if (row >= 0) order.push(row);
    if (!filter && closed.has(row)) continue;
    for (const child of sorted(children[row + 1].reverse()).reverse()) pending.push(child);
  }
  return order;
}
