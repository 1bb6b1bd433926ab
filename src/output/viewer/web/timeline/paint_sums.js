import { PAINTS } from "../widgets/palette.js";

/** @typedef {import("../data/trace.js").Lane} Lane */

/** Boxes between two running totals. A sum visits at most twice as many. */
const STRIDE = 32;

/** Adds up the time of any run of a lane's boxes by paint, in constant time. */
export class PaintSums {
  /**
   * @param {import("../data/trace.js").Trace} trace
   * @param {Uint8Array} paints Into PAINTS, for each box.
   */
  constructor(trace, paints) {
    this.trace = trace;
    this.paints = paints;
    /** @type {Map<Lane, Float64Array>} */
    this.totals = new Map();
    this.sums = new Float64Array(PAINTS.length);
  }

  /**
   * The result lasts until the next call.
   * @param {Lane} lane
   * @param {number} first
   * @param {number} last
   */
  of(lane, first, last) {
    const sums = this.sums.fill(0);
    if (last - first <= 2 * STRIDE) return this.add(sums, first, last);
    const totals = this.totalsOf(lane);
    const low = Math.ceil((first - lane.first) / STRIDE);
    const high = Math.floor((last - lane.first) / STRIDE);
    for (let paint = 0; paint < sums.length; ++paint) {
      sums[paint] = totals[high * sums.length + paint] - totals[low * sums.length + paint];
    }
    this.add(sums, first, lane.first + low * STRIDE);
    return this.add(sums, lane.first + high * STRIDE, last);
  }

  /**
   * A mark has no length, and counts as a nanosecond so that it shows.
   * @private
   * @param {Float64Array} sums
   * @param {number} first
   * @param {number} last
   */
  add(sums, first, last) {
    const { starts, ends } = this.trace;
    for (let box = first; box < last; ++box) {
      sums[this.paints[box]] += ends[box] - starts[box] || 1;
    }
    return sums;
  }

  /** @private @param {Lane} lane */
  totalsOf(lane) {
    let totals = this.totals.get(lane);
    if (totals) return totals;
    const strides = Math.floor((lane.last - lane.first) / STRIDE);
    const running = new Float64Array(PAINTS.length);
    totals = new Float64Array((strides + 1) * running.length);
    for (let i = 1; i <= strides; ++i) {
      const last = lane.first + i * STRIDE;
      totals.set(this.add(running, last - STRIDE, last), i * running.length);
    }
    this.totals.set(lane, totals);
    return totals;
  }
}
