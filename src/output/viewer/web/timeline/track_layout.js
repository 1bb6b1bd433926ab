// Where each open track lies, from top to bottom.

import { lowerBound } from "../data/intervals.js";

/** @typedef {import("./tracks.js").Track} Track */
/** @typedef {import("../data/trace.js").Lane} Lane */
/** @typedef {{lane: Lane, top: number, height: number}} Strip */

/**
 * @typedef {object} Band
 * @property {Track} track
 * @property {string} key Its position among its siblings, after that of each of its parents.
 * @property {number} depth
 * @property {boolean} isOpen
 * @property {number} top
 * @property {number} height
 */

const PADDING = 3;
const GROUP_HEIGHT = 30;
const COUNTER_HEIGHT = 32;
const LANE_HEIGHT = 18;

/** @param {Lane} lane */
function heightOf(lane) {
  if (lane.row.kind === "activity") return GROUP_HEIGHT - 2 * PADDING;
  return lane.row.kind === "thread_state" ? 8 : LANE_HEIGHT;
}

export class TrackLayout {
  /**
   * @param {Track[]} tracks
   * @param {string} toggled Keys, joined by underscores.
   */
  constructor(tracks, toggled = "") {
    this.tracks = tracks;
    this.toggled = new Set(toggled.split("_").filter(Boolean));
    /** @type {Band[]} */
    this.bands = [];
    /** @type {Strip[]} */
    this.strips = [];
    this.height = 0;
    tracks.forEach((track, i) => this.place(track, `${i}`, 0));
    this.bandBottoms = this.bands.map((band) => band.top + band.height);
    this.stripBottoms = this.strips.map((strip) => strip.top + strip.height + 1);
  }

  /** @private @param {Track} track @param {string} key @param {number} depth */
  place(track, key, depth) {
    const isOpen = track.startsOpen !== this.toggled.has(key);
    const lanes = isOpen ? track.lanes : track.closedLanes;
    const inner = lanes.reduce((sum, lane) => sum + heightOf(lane) + 1, -1);
    const least = track.counter ? COUNTER_HEIGHT : track.style === "group" ? GROUP_HEIGHT : 0;
    const height = Math.max(least, Math.max(inner, LANE_HEIGHT) + 2 * PADDING);
    let top = this.height + Math.floor((height - inner) / 2);
    for (const lane of lanes) {
      this.strips.push({ lane, top, height: heightOf(lane) });
      top += heightOf(lane) + 1;
    }
    this.bands.push({ track, key, depth, isOpen, top: this.height, height });
    this.height += height;
    if (isOpen) track.children.forEach((child, i) => this.place(child, `${key}.${i}`, depth + 1));
  }

  /** @param {number} top @param {number} bottom */
  bandsBetween(top, bottom) {
    return this.bands.slice(lowerBound(this.bandBottoms, top), lowerBound(this.bandBottoms, bottom) + 1);
  }

  /** @param {number} top @param {number} bottom */
  stripsBetween(top, bottom) {
    const first = lowerBound(this.stripBottoms, top);
    return this.strips.slice(first, lowerBound(this.stripBottoms, bottom) + 1).filter((strip) => strip.top <= bottom);
  }

  /** @param {Lane} lane */
  stripOf(lane) {
    return this.strips.find((strip) => strip.lane === lane);
  }

  /**
   * What `toggled` becomes when these tracks are toggled.
   * @param {string[]} keys
   */
  toggling(keys) {
    const toggled = new Set(this.toggled);
    for (const key of keys) if (!toggled.delete(key)) toggled.add(key);
    return [...toggled].join("_");
  }

  /**
   * The closed tracks that hide a lane.
   * @param {Lane} lane
   */
  keysHiding(lane) {
    /** @param {Track[]} tracks @param {string} prefix @returns {string[] | null} */
    const find = (tracks, prefix) => {
      for (const [i, track] of tracks.entries()) {
        const key = `${prefix}${i}`;
        if (track.lanes.includes(lane) && track.closedLanes.includes(lane)) return [];
        const below = track.lanes.includes(lane) ? [] : find(track.children, `${key}.`);
        if (below) return track.startsOpen === this.toggled.has(key) ? [key, ...below] : below;
      }
      return null;
    };
    return find(this.tracks, "") || [];
  }
}
