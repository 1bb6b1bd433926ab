// What the reader is looking at. All of it is kept in the URL's fragment, so a link shows the same.

/**
 * @typedef {object} Values
 * @property {string} tab
 * @property {string} theme "light", "dark", or empty for the system's.
 * @property {Interval | null} view
 * @property {Interval | null} span The stretch that is being measured.
 * @property {number | null} box The selection.
 * @property {number | null} finding
 * @property {string} search
 * @property {string} lit "path" if only the critical path is in colour.
 * @property {string} table
 * @property {string} toggled The tracks that are not open or closed as they were at first.
 */

/** Browsers limit how often a page may change its address. */
const SAVE_DELAY_MS = 150;

/** In a notebook the page is a frame with no address, and the history is the notebook's. */
const HAS_ADDRESS = location.protocol !== "about:";

/** @param {string | null} text */
function parseInterval(text) {
  const [start, end] = (text || "").split("_").map(Number);
  return Number.isFinite(end - start) && start < end ? { start, end } : null;
}

/** @param {string | null} text */
function parseIndex(text) {
  return text && /^\d+$/.test(text) ? Number(text) : null;
}

/** @returns {Values} */
function readFragment() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return {
    tab: fields.get("tab") || "",
    theme: fields.get("theme") || "",
    view: parseInterval(fields.get("view")),
    span: parseInterval(fields.get("span")),
    box: parseIndex(fields.get("box")),
    finding: parseIndex(fields.get("finding")),
    search: fields.get("search") || "",
    lit: fields.get("lit") || "",
    table: fields.get("table") || "",
    toggled: fields.get("toggled") || "",
  };
}

/** @param {Values} values */
function toFragment(values) {
  const fields = new URLSearchParams();
  for (const [key, value] of Object.entries(values)) {
    if (value === null || value === "") continue;
    const isInterval = typeof value === "object";
    fields.set(key, isInterval ? `${Math.round(value.start)}_${Math.round(value.end)}` : `${value}`);
  }
  return `#${fields}`;
}

export class State {
  /** @param {(values: Values) => Values} repair Makes any values fit the page, since a link can hold any. */
  constructor(repair = (values) => values) {
    this.repair = repair;
    /** @type {Readonly<Values>} */
    this.values = repair(readFragment());
    /** @type {{keys: (keyof Values)[], listener: () => void}[]} */
    this.watchers = [];
    this.saveTimer = 0;
    window.addEventListener("hashchange", () => this.apply(readFragment()));
  }

  /** @param {(keyof Values)[]} keys @param {() => void} listener */
  watch(keys, listener) {
    this.watchers.push({ keys, listener });
  }

  /**
   * A change of tab is a step in the browser's history.
   * @param {Partial<Values>} changes
   */
  update(changes) {
    if (HAS_ADDRESS && changes.tab !== undefined && changes.tab !== this.values.tab) {
      this.save();
      history.pushState(null, "", toFragment({ ...this.values, ...changes }));
    }
    this.apply({ ...this.values, ...changes });
    this.saveTimer = window.setTimeout(() => this.save(), SAVE_DELAY_MS);
  }

  /** @private */
  save() {
    if (HAS_ADDRESS) history.replaceState(null, "", toFragment(this.values));
  }

  /** @private @param {Values} values */
  apply(values) {
    clearTimeout(this.saveTimer);
    const before = this.values;
    const after = (this.values = this.repair(values));
    for (const { keys, listener } of this.watchers) {
      if (keys.some((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]))) listener();
    }
  }
}
