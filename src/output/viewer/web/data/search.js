/** @typedef {import("./trace.js").Trace} Trace */

/** The events whose names hold a text, in any case; or, if it is in quotes, are that text. */
export class Search {
  /** @param {Trace} trace @param {string} query */
  constructor(trace, query) {
    const whole = /^"([^]*)"$/.exec(query);
    const part = query.toLowerCase();
    this.trace = trace;
    this.query = query;
    /** For each name. A region such as "step #" is the family of its ranges. */
    this.matches = Uint8Array.from(trace.contents.names, ({ text, family, category }) => Number(
      whole ? text === whole[1] || (category.startsWith("nvtx") && family === whole[1])
        : text.toLowerCase().includes(part)));
    /** @type {number[]} */
    this.boxes = [];
    for (const lane of trace.eventLanes) {
      for (let box = lane.first; box < lane.last; ++box) {
        if (this.matches[trace.names[box]]) this.boxes.push(box);
      }
    }
    this.boxes.sort((a, b) => trace.starts[a] - trace.starts[b]);
  }

  /**
   * The match after or before `box`, if that is one; else after or before `time`. It wraps around.
   * @param {number | null} box
   * @param {number} time
   * @param {1 | -1} direction
   */
  step(box, time, direction) {
    const { boxes } = this;
    if (!boxes.length) return null;
    let at = box === null ? -1 : boxes.indexOf(box);
    if (at >= 0) at += direction;
    else at = Math.max(0, boxes.findIndex((each) => this.trace.starts[each] >= time)) + Math.min(0, direction);
    return boxes[(at + boxes.length) % boxes.length];
  }
}
