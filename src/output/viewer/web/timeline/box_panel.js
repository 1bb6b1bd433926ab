// What is known of the selected box.

import { button, el, factList } from "../widgets/dom.js";
import { formatBytes, formatDuration, formatNumber, formatTime } from "../widgets/format.js";
import { lengthOf } from "../data/intervals.js";
import { labelOf, placeOf } from "../data/trace.js";

/** @typedef {import("../data/session.js").Session} Session */
/** @typedef {import("../data/box_details.js").Details} Details */
/** @typedef {[string, import("../widgets/dom.js").Child]} Fact */

/**
 * "sharedBytes" becomes "Shared bytes".
 * @param {string} key
 */
function inWords(key) {
  return key[0].toUpperCase() + key.slice(1).replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

/** @param {number} nanoseconds */
function exactDuration(nanoseconds) {
  return el("span", "", formatDuration(nanoseconds),
    Math.abs(nanoseconds) >= 1000 && el("span", "muted", ` ${formatNumber(nanoseconds)} ns`));
}

/** @param {Session} session @param {number} box @param {Details} details @returns {Fact[]} */
function ownFacts({ trace }, box, { values, correlation }) {
  const duration = lengthOf(trace.timeOf(box));
  /** @type {Fact[]} */
  const facts = [["Duration", exactDuration(duration)], ["Start", formatTime(trace.starts[box])]];
  for (const [key, value] of Object.entries(values)) {
    facts.push([inWords(key), /bytes$/i.test(key) ? formatBytes(Number(value)) : `${value}`]);
  }
  if (values.bytes && duration) facts.push(["Bandwidth", `${formatBytes(1e9 * Number(values.bytes) / duration)}/s`]);
  if (correlation) facts.push(["Correlation id", `${correlation}`]);
  return facts;
}

/** @param {Session} session @param {number} box @param {Details} details @returns {Fact[]} */
function relations(session, box, { partner, regions }) {
  const { trace } = session;
  const name = trace.nameOf(box);
  const { row } = trace.laneOf(box);
  /** @param {number} other */
  const link = (other) => button("link", () => session.reveal(other), labelOf(trace.nameOf(other)));
  /** @type {Fact[]} */
  const facts = [["Where", placeOf(row)]];
  if (partner >= 0 && name.category === "nvtx-kernel") {
    facts.push(["On the host", link(partner)]);
  } else if (partner >= 0) {
    const [call, work] = row.group.isGpu ? [partner, box] : [box, partner];
    facts.push([row.group.isGpu ? "Launched by" : "Launched", link(partner)],
      ["Call to start", exactDuration(trace.starts[work] - trace.starts[call])]);
  }
  if (regions.length) {
    facts.push(["Regions", el("span", "", ...regions.flatMap((region, i) => [i > 0 && " › ", link(region)]))]);
  }
  if (labelOf(name) !== name.text) facts.push(["Full name", el("code", "", name.text)]);
  return facts;
}

/** @param {Session} session @param {number} box @param {Details} details */
export function boxPanel(session, box, details) {
  return [factList(ownFacts(session, box, details)), factList(relations(session, box, details))];
}
