import { button, el, icon, searchField, withAttributes } from "./dom.js";
import { counted, formatCell, formatNumber, fullText } from "./format.js";
import { orderRows } from "../data/table_order.js";

/** @typedef {import("../data/table_order.js").Source} Source */

const ROWS_AT_A_TIME = 200;
/** A tree starts with as many levels open as fit in this many rows. */
const ROWS_OF_NEW_TREE = 60;
const INDENT = 14;

/** @param {number[]} depths */
function closedAtFirst(depths) {
  /** @type {number[]} */
  const sizes = [];
  for (const depth of depths) sizes[depth] = (sizes[depth] || 0) + 1;
  let rows = 0;
  const tooDeep = sizes.findIndex((size) => (rows += size) > ROWS_OF_NEW_TREE);
  return new Set(tooDeep < 0 ? [] : depths.flatMap((depth, row) => (depth >= tooDeep - 1 ? [row] : [])));
}

/** A table or tree that sorts and filters. Only the rows that were asked for are in the page. */
export class Table {
  /** @param {Source} source @param {{rows?: number, sort?: import("../data/table_order.js").Sort}} options */
  constructor(source, { rows = ROWS_AT_A_TIME, sort } = {}) {
    this.source = source;
    this.limit = rows;
    this.sort = sort || null;
    this.filter = "";
    this.closed = closedAtFirst(source.depths || []);
    /** @type {number[]} */
    this.order = [];
    this.barColumn = source.columns.findIndex((column) => column.type === "percent");
    this.headers = source.columns.map((column, i) =>
      el("th", column.type === "text" ? "text" : "", button("", () => this.sortBy(i), column.name)));
    this.body = el("tbody");
    this.footer = el("footer", "muted");
    const table = el("table", "", el("thead", "", el("tr", "", ...this.headers)), this.body);
    this.element = el("div", "table", table, this.footer);
    this.reorder();
  }

  filterField() {
    return searchField("Filter", (text) => {
      this.filter = text;
      this.reorder();
    });
  }

  /** @private @param {number} column */
  sortBy(column) {
    const first = ["text", "time", "id"].includes(this.source.columns[column].type) ? 1 : -1;
    this.sort = { column, direction: this.sort && this.sort.column === column ? -this.sort.direction : first };
    this.reorder();
  }

  /** @private */
  reorder() {
    const { sort } = this;
    this.order = orderRows(this.source, sort, this.filter, this.closed);
    this.headers.forEach((header, i) => withAttributes(header, {
      "aria-sort": !sort || sort.column !== i ? "none" : sort.direction > 0 ? "ascending" : "descending",
    }));
    this.render();
  }

  /** @private */
  render() {
    const { order, limit, source } = this;
    this.body.replaceChildren(...order.slice(0, limit).map((row) =>
      el("tr", "", ...source.columns.map((_, column) => this.cell(row, column)))));
    const more = () => {
      this.limit += ROWS_AT_A_TIME;
      this.render();
    };
    this.footer.replaceChildren(...order.length ? [] : [el("span", "", "No rows.")],
      ...order.length > limit ? [
        el("span", "", `${formatNumber(limit)} of ${counted(order.length, "row")}`), button("link", more, "Show more"),
      ] : [],
      ...source.note ? [el("span", "", source.note)] : []);
  }

  /** @private @param {number} row @param {number} column */
  cell(row, column) {
    const { type } = this.source.columns[column];
    const value = this.source.cell(row, column);
    const text = formatCell(value, type);
    const cell = column === 0 && type === "text" ? el("td", "name", this.name(row, text))
      : el("td", type === "text" ? "text" : "", text);
    if (typeof value === "number") cell.dataset.value = `${value}`;
    cell.title = typeof value === "number" && type === "duration" ? `${formatNumber(value)} ns` : fullText(value);
    if (column === this.barColumn && typeof value === "number") {
      cell.classList.add("bar");
      cell.classList.toggle("negative", value < 0);
      cell.style.setProperty("--share", `${Math.min(100, Math.abs(value))}%`);
    }
    return cell;
  }

  /** @private @param {number} row @param {string} text */
  name(row, text) {
    const { depths, link } = this.source;
    const follow = link && link(row);
    const name = el("div", "", follow ? button("link", follow, text) : el("span", "", text));
    if (!depths) return name;
    name.style.paddingLeft = `${depths[row] * INDENT}px`;
    name.prepend(depths[row + 1] > depths[row] ? this.twisty(row) : el("i", "twisty"));
    return name;
  }

  /** @private @param {number} row */
  twisty(row) {
    const isOpen = this.filter !== "" || !this.closed.has(row);
    const toggle = () => {
      if (!this.closed.delete(row)) this.closed.add(row);
      this.reorder();
      /** @type {HTMLElement} */ (this.body.querySelector(`[data-row="${row}"]`)).focus();
    };
    return withAttributes(button("twisty", toggle, icon(isOpen ? "down" : "right")),
      { "aria-expanded": isOpen, "aria-label": "What lies within", "data-row": row });
  }
}
