import { detailsOf } from "../data/box_details.js";
import { el, withAttributes } from "../widgets/dom.js";
import { formatDuration } from "../widgets/format.js";
import { clamp, lengthOf, timeAt, xOf } from "../data/intervals.js";
import { LanePainter } from "./lane_painter.js";
import { cssColor } from "../widgets/palette.js";
import { paintRuler } from "./ruler.js";
import { Surface } from "../widgets/surface.js";
import { TrackLayout } from "./track_layout.js";
import { arrow, markSpan, outline, paintTracks, trackLabels, xNear } from "./track_painter.js";
import { buildTracks } from "./tracks.js";

/** @typedef {import("./lane_painter.js").Frame} Frame */

/** How near the pointer must be to a box, in pixels. */
const REACH = 3;

/** The ruler and the tracks. The canvas is only as tall as the window, and stays put as they scroll. */
export class TrackView {
  /** @param {import("../data/session.js").Session} session */
  constructor(session) {
    const { state } = session;
    this.session = session;
    this.layout = new TrackLayout(buildTracks(session.trace));
    this.painter = session.painter;
    /** The selection's launch or operation, or -1. */
    this.partner = -1;
    /**
     * A span that is still being dragged.
     * @type {Interval | null}
     */
    this.draft = null;
    this.ruler = new Surface("Time", (context, width, height) =>
      this.paintRuler({ context, view: session.view, width }, height));
    this.surface = new Surface("Tracks; the event list has the same as a table", (context, width, height) =>
      this.paint({ context, view: session.view, width }, height));
    this.surface.canvas.tabIndex = 0;
    this.labels = el("div", "labels");
    this.scroller = withAttributes(el("div", "tracks", this.labels, this.surface.canvas), { tabindex: -1 });
    this.scroller.addEventListener("scroll", () => this.surface.invalidate());
    new ResizeObserver(() => {
      this.surface.canvas.style.height = `${this.scroller.clientHeight}px`;
      this.scrollToSelection();
    }).observe(this.scroller);

    state.watch(["view", "span", "box", "finding", "search", "lit", "toggled"], () => this.invalidate());
    state.watch(["toggled"], () => this.arrange());
    state.watch(["search", "lit"], () => this.followSearch());
    state.watch(["box"], () => this.followSelection(true));
    this.arrange();
    this.followSearch();
    this.followSelection(!state.values.toggled);
  }

  invalidate() {
    this.ruler.invalidate();
    this.surface.invalidate();
  }

  /** @param {MouseEvent} event */
  timeOf(event) {
    const { width } = this.surface;
    return timeAt(clamp(this.surface.pointOf(event).x, 0, width), this.session.view, width);
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const { trace, view } = this.session;
    const y = this.surface.pointOf(event).y + this.scroller.scrollTop;
    const [strip] = this.layout.stripsBetween(y, y);
    if (!strip) return null;
    const time = this.timeOf(event);
    const box = trace.nearest(strip.lane, time);
    return trace.distance(box, time) <= REACH * lengthOf(view) / this.surface.width ? box : null;
  }

  /** @param {MouseEvent} event */
  counterAt(event) {
    const y = this.surface.pointOf(event).y + this.scroller.scrollTop;
    const [band] = this.layout.bandsBetween(y, y);
    return band && band.track.counter;
  }

  /** @private */
  arrange() {
    const { state } = this.session;
    this.layout = new TrackLayout(this.layout.tracks, state.values.toggled);
    this.labels.replaceChildren(trackLabels(this.layout, (key) => {
      state.update({ toggled: this.layout.toggling([key]) });
      /** @type {HTMLElement} */ (this.labels.querySelector(`[data-key="${key}"]`)).focus();
    }));
  }

  /** @private */
  followSearch() {
    const { search, trace, painter, state } = this.session;
    const lit = state.values.lit === "path" ? trace.onPath : null;
    this.painter = search || lit ? new LanePainter(trace, search && search.matches, lit) : painter;
  }

  /**
   * @private
   * @param {boolean} mayOpen The tracks that hide the selection or its partner.
   */
  async followSelection(mayOpen) {
    const { state, trace } = this.session;
    const { box } = state.values;
    this.partner = -1;
    if (box === null) return;
    const { partner } = await detailsOf(trace.contents, box);
    if (box !== state.values.box) return;
    this.partner = partner;
    const hiding = [box, partner].flatMap((each) => {
      const lane = each >= 0 && trace.laneOf(each);
      return lane && !this.layout.stripOf(lane) ? this.layout.keysHiding(lane) : [];
    });
    if (mayOpen && hiding.length) state.update({ toggled: this.layout.toggling([...new Set(hiding)]) });
    this.scrollToSelection();
    this.invalidate();
  }

  /** @private */
  scrollToSelection() {
    const { box } = this.session.state.values;
    const strip = box !== null && this.layout.stripOf(this.session.trace.laneOf(box));
    if (!strip) return;
    const { scrollTop, clientHeight } = this.scroller;
    const isInSight = strip.top >= scrollTop && strip.top + strip.height <= scrollTop + clientHeight;
    if (!isInSight) this.scroller.scrollTop = strip.top - clientHeight / 2;
  }

  /**
   * The span that is being measured, or else the finding's example.
   * @private
   */
  markedSpan() {
    const { state, finding } = this.session;
    const example = finding && finding.example;
    return this.draft || state.values.span || (example && { start: example.start_ns, end: example.end_ns });
  }

  /** @private @param {Frame} frame @param {number} height */
  paintRuler(frame, height) {
    const { context, view, width } = frame;
    const span = this.markedSpan();
    if (!span || span.end < view.start || span.start > view.end) {
      paintRuler(frame, height);
      return;
    }
    const [left, right] = [span.start, span.end].map((time) => clamp(xOf(time, view, width), 0, width));
    const text = formatDuration(lengthOf(span));
    const size = context.measureText(text).width + 12;
    paintRuler(frame, height, [(left + right - size) / 2, (left + right + size) / 2]);
    context.fillStyle = cssColor("accent");
    context.fillRect(Math.round(left), height - 3, Math.round(right) - Math.round(left) + 1, 3);
    context.fillRect(Math.round((left + right - size) / 2), 3, Math.round(size), height - 3);
    context.fillStyle = cssColor("surface");
    context.textAlign = "center";
    context.fillText(text, (left + right) / 2, height / 2 + 1);
  }

  /** @private @param {Frame} frame @param {number} height */
  paint(frame, height) {
    const top = Math.round(this.scroller.scrollTop);
    frame.context.translate(0, -top);
    paintTracks(frame, this.painter, this.layout, top, height);
    const span = this.markedSpan();
    if (span) markSpan(frame, span, top, height, 0.06);
    const { box } = this.session.state.values;
    if (box !== null) this.paintSelection(frame, box);
  }

  /** @private @param {Frame} frame @param {number} box */
  paintSelection(frame, box) {
    const { trace } = this.session;
    const ends = [box, this.partner].flatMap((each) => {
      const strip = each >= 0 && this.layout.stripOf(trace.laneOf(each));
      return strip ? [{ strip, time: trace.timeOf(each) }] : [];
    });
    for (const { time, strip } of ends) outline(frame, time, strip);
    if (ends.length < 2) return;
    const [host, gpu] = ends[0].strip.lane.row.group.isGpu ? ends.reverse() : ends;
    arrow(frame.context,
      { x: xNear(frame, (host.time.start + host.time.end) / 2), y: host.strip.top },
      { x: xNear(frame, gpu.time.start), y: gpu.strip.top + gpu.strip.height });
  }
}
