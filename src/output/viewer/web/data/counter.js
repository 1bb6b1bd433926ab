import { NumberReader, readBlock } from "./blocks.js";
import { formatBytes, formatNumber } from "../widgets/format.js";
import { lowerBound } from "./intervals.js";

/** A sampled value. Each sample holds until the next. */
export class Counter {
  /** @param {CounterData} data */
  static async load(data) {
    const bytes = await readBlock(data.block);
    const values = new Float64Array(bytes.buffer, 0, data.count);
    const times = new NumberReader(bytes.subarray(values.byteLength)).stepColumn(data.count);
    return new Counter(data.title, times, values);
  }

  /** @param {string} title @param {Float64Array} times @param {Float64Array} values */
  constructor(title, times, values) {
    const parts = /^(.*) \[([^\]]*)\]$/.exec(title);
    this.name = parts ? parts[1] : title;
    this.unit = parts ? parts[2] : "";
    this.times = times;
    /** A segment tree, whose second half is the samples. */
    this.peaks = new Float64Array(2 * values.length);
    this.peaks.set(values.map((value) => (Number.isFinite(value) ? value : 0)), values.length);
    for (let i = values.length - 1; i > 0; --i) {
      this.peaks[i] = Math.max(this.peaks[2 * i], this.peaks[2 * i + 1]);
    }
    this.top = Math.max(this.peaks[1], this.unit === "%" ? 100 : 0);
  }

  /**
   * The highest value between two moments, or null outside the samples.
   * @param {number} start
   * @param {number} end
   */
  peak(start, end) {
    const { times, peaks } = this;
    if (end < times[0] || start > times[times.length - 1]) return null;
    let low = Math.max(0, lowerBound(times, Math.floor(start) + 1) - 1) + times.length;
    let high = lowerBound(times, Math.floor(end) + 1) + times.length;
    let best = -Infinity;
    for (; low < high; low >>= 1, high >>= 1) {
      if (low & 1) best = Math.max(best, peaks[low++]);
      if (high & 1) best = Math.max(best, peaks[--high]);
    }
    return best;
  }

  /** @param {number} value */
  format(value) {
    if (this.unit === "bytes") return formatBytes(value);
    return `${formatNumber(value)}${this.unit === "%" ? "" : " "}${this.unit}`.trim();
  }
}
