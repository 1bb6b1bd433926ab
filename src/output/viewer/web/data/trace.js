import { NumberReader, readBlock } from "./blocks.js";
import { Counter } from "./counter.js";
import { hull, lowerBound } from "./intervals.js";
import { categories } from "../widgets/palette.js";

/**
 * Boxes that are in order and apart, numbered from `first` to `last` - 1.
 * @typedef {{first: number, last: number, row: Row}} Lane
 */
/** @typedef {RowData & {group: GroupData, lanes: Lane[]}} Row */

/** Rows that are worked out from others. Lists and counts leave them out. */
const DERIVED_ROWS = ["activity", "copies", "nvtx-kernel"];

/** @param {BoxName} name */
export function kindOf(name) {
  return categories[name.category].label;
}

/** @param {BoxName} name */
export function labelOf(name) {
  return name.label || name.text.replace(/^\[CUDA memcpy (.*)\]$/, "$1 copy");
}

/** @param {Row} row */
export function placeOf(row) {
  const isBesideStream = row.kind in categories && categories[row.kind].rowTitle;
  const place = row.owner || (isBesideStream && row.title);
  return place ? `${row.group.title}, ${place}` : row.group.title;
}

/** Everything on the timeline. A box is a number into the three columns. */
export class Trace {
  /** @param {TraceContents} contents */
  static async load(contents) {
    const trace = new Trace(contents);
    await Promise.all([
      ...contents.boxBlocks.map((block) => trace.loadBoxes(block)),
      contents.pathBlock !== null && readBlock(contents.pathBlock).then((bytes) => (trace.onPath = bytes)),
      ...contents.groups.flatMap((group) => group.counters).map(async (data) =>
        trace.counters.set(data, await Counter.load(data))),
    ]);
    trace.extent = trace.measureExtent();
    return trace;
  }

  /** @param {TraceContents} contents */
  constructor(contents) {
    Object.assign(categories, contents.categories);
    const count = contents.boxBlocks.reduce((sum, block) => sum + block.count, 0);
    this.contents = contents;
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    /** Into contents.names. */
    this.names = new Uint32Array(count);
    /**
     * For each box, 1 if it is on the critical path.
     * @type {Uint8Array | null}
     */
    this.onPath = null;
    /** @type {Map<CounterData, Counter>} */
    this.counters = new Map();
    /** @type {Interval} */
    this.extent = { start: 0, end: 1 };
    /** @type {Map<GroupData, Row[]>} */
    this.rows = new Map(contents.groups.map((group) => [group, group.rows.map((data) => {
      /** @type {Row} */
      const row = { ...data, group, lanes: [] };
      row.lanes = data.edges.slice(1).map((last, i) => ({ first: data.edges[i], last, row }));
      return row;
    })]));
    this.lanes = [...this.rows.values()].flat().flatMap((row) => row.lanes);
    this.laneEnds = this.lanes.map((lane) => lane.last);
    this.eventLanes = this.lanes.filter((lane) => !DERIVED_ROWS.includes(lane.row.kind));
    this.activityLanes = this.lanes.filter((lane) => lane.row.kind === "activity");
  }

  /** @private @param {BoxBlock} block */
  async loadBoxes(block) {
    const reader = new NumberReader(await readBlock(block.times));
    const { starts, ends, names } = this;
    const last = block.first + block.count;
    for (let box = block.first; box < last; ++box) starts[box] = reader.nextStep();
    for (let box = block.first, time = 0; box < last; ++box) {
      starts[box] += time;
      ends[box] = time = starts[box] + reader.next();
    }
    for (let box = block.first; box < last; ++box) names[box] = reader.next();
  }

  /** @private */
  measureExtent() {
    const parts = this.lanes.map((lane) => this.extentOf(lane));
    for (const { times } of this.counters.values()) {
      parts.push({ start: times[0], end: times[times.length - 1] });
    }
    if (!parts.length) return this.extent;
    const { start, end } = hull(parts);
    return { start, end: Math.max(end, start + 1) };
  }

  /** @param {Lane} lane @returns {Interval} */
  extentOf(lane) {
    return { start: this.starts[lane.first], end: this.ends[lane.last - 1] };
  }

  /** @param {GroupData} group */
  rowsOf(group) {
    return this.rows.get(group) || [];
  }

  /** @param {number} box */
  nameOf(box) {
    return this.contents.names[this.names[box]];
  }

  /** @param {number} box @returns {Interval} */
  timeOf(box) {
    return { start: this.starts[box], end: this.ends[box] };
  }

  /** @param {number} box */
  laneOf(box) {
    return this.lanes[lowerBound(this.laneEnds, box + 1)];
  }

  /**
   * The first box that overlaps `time`, and the one after the last.
   * @param {Lane} lane
   * @param {Interval} time
   */
  boxesIn(lane, time) {
    let first = lowerBound(this.ends, time.start, lane.first, lane.last);
    if (first < lane.last && this.ends[first] === time.start && this.starts[first] < time.start) ++first;
    return [first, lowerBound(this.starts, time.end, first, lane.last)];
  }

  /** @param {Lane[]} lanes @param {Interval} time */
  countIn(lanes, time) {
    return lanes.map((lane) => this.boxesIn(lane, time)).reduce((sum, [a, b]) => sum + b - a, 0);
  }

  /**
   * How far a moment lies outside a box.
   * @param {number} box
   * @param {number} time
   */
  distance(box, time) {
    return Math.max(0, this.starts[box] - time, time - this.ends[box]);
  }

  /** @param {Lane} lane @param {number} time */
  nearest(lane, time) {
    const next = lowerBound(this.ends, time, lane.first, lane.last - 1);
    const isBefore = next > lane.first && this.distance(next - 1, time) < this.distance(next, time);
    return isBefore ? next - 1 : next;
  }
}
