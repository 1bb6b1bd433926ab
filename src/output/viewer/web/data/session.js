import { centred, clamp, hull, lengthOf } from "./intervals.js";
import { LanePainter } from "../timeline/lane_painter.js";
import { Search } from "./search.js";
import { State } from "./state.js";

const SHORTEST_VIEW = 20;

/** A trace, what the reader is looking at, and the moves that every tab can make. */
export class Session {
  /** @param {import("./trace.js").Trace} trace */
  constructor(trace) {
    const { findings } = trace.contents.diagnosis;
    const work = trace.activityLanes.map((lane) => trace.extentOf(lane));
    const focus = work.length ? hull(work) : trace.extent;
    this.trace = trace;
    this.everything = centred(trace.extent, Math.max(SHORTEST_VIEW, lengthOf(trace.extent) * 1.02));
    this.firstView = this.bounded(centred(focus, lengthOf(focus) * 1.02));
    this.painter = new LanePainter(trace);
    this.state = new State((values) => ({
      ...values,
      view: values.view && this.bounded(values.view),
      box: values.box !== null && values.box < trace.starts.length ? values.box : null,
      finding: values.finding !== null && values.finding < findings.length ? values.finding : null,
    }));
    /** @private @type {Search | null} */
    this.latestSearch = null;
    /** @private @type {Set<string> | null} */
    this.knownNames = null;
  }

  get view() {
    return this.state.values.view || this.firstView;
  }

  get finding() {
    const { finding } = this.state.values;
    return finding === null ? null : this.trace.contents.diagnosis.findings[finding];
  }

  get search() {
    const query = this.state.values.search;
    if (!query) return null;
    if (!this.latestSearch || this.latestSearch.query !== query) this.latestSearch = new Search(this.trace, query);
    return this.latestSearch;
  }

  /** @private @param {Interval} view */
  bounded(view) {
    const length = clamp(lengthOf(view), SHORTEST_VIEW, lengthOf(this.everything));
    const start = clamp(centred(view, length).start, this.everything.start, this.everything.end - length);
    return { start, end: start + length };
  }

  /**
   * @param {number} factor Above 1 shows more.
   * @param {number} fixed The share of the width that stays put.
   */
  zoom(factor, fixed = 0.5) {
    const before = lengthOf(this.view);
    const length = clamp(before * factor, SHORTEST_VIEW, lengthOf(this.everything));
    const start = this.view.start + fixed * (before - length);
    this.state.update({ view: { start, end: start + length } });
  }

  /** @param {number} share Of the view's length. */
  pan(share) {
    const { start, end } = this.view;
    const shift = share * (end - start);
    this.state.update({ view: { start: start + shift, end: end + shift } });
  }

  /** @param {Interval} time */
  zoomTo(time) {
    this.state.update({ view: centred(time, lengthOf(time) * 1.25) });
  }

  /**
   * Selects a box, and moves the view only if the box could not be made out.
   * @param {number} box
   */
  reveal(box) {
    const time = this.trace.timeOf(box);
    let { view } = this;
    if (lengthOf(time) > 0 && lengthOf(time) < lengthOf(view) / 300) view = centred(time, lengthOf(time) * 12);
    else if (time.end < view.start || time.start > view.end) view = centred(time, lengthOf(view));
    this.state.update({ tab: "timeline", view, box, span: null });
  }

  /** @param {1 | -1} direction */
  stepSearch(direction) {
    const { search } = this;
    const box = search && search.step(this.state.values.box, this.view.start, direction);
    if (box !== null) this.reveal(box);
  }

  /**
   * A finding's example, with up to three steps around it to show that it recurs.
   * @param {Finding} finding
   */
  evidenceView({ example }) {
    if (!example) return this.firstView;
    const time = { start: example.start_ns, end: example.end_ns };
    const { steps } = this.trace.contents.diagnosis;
    const context = steps ? Math.min(3 * steps.median_ns, 12 * lengthOf(time)) : 4 * lengthOf(time);
    return this.bounded(centred(time, Math.max(1.4 * lengthOf(time), context)));
  }

  /** @param {number} finding */
  showFinding(finding) {
    const view = this.evidenceView(this.trace.contents.diagnosis.findings[finding]);
    this.state.update({ tab: "timeline", finding, view, box: null, span: null, search: "" });
  }

  /**
   * What a click on a report's name does, or null if no event has that name.
   * @param {string} text It may start with an NVTX domain and a colon.
   */
  linkTo(text) {
    const known = this.knownNames || (this.knownNames =
      new Set(this.trace.contents.names.flatMap((name) =>
        (name.category.startsWith("nvtx") ? [name.text, name.family] : [name.text]))));
    const name = [text, text.slice(text.indexOf(":") + 1)].find((each) => each && known.has(each));
    if (name === undefined) return null;
    return () => {
      this.state.update({ tab: "timeline", search: `"${name}"`, view: this.everything, box: null, finding: null });
      this.stepSearch(1);
    };
  }
}
