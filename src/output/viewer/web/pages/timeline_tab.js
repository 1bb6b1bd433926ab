import { frameStrip } from "../widgets/frame_strip.js";
import { button, el, iconButton, searchField, withAttributes } from "../widgets/dom.js";
import { findingHeading, findingText } from "../widgets/finding_text.js";
import { formatDuration, formatNumber } from "../widgets/format.js";
import { inspector } from "../timeline/inspector.js";
import { lengthOf } from "../data/intervals.js";
import { addKeyControls } from "../timeline/key_controls.js";
import { minimap } from "../timeline/minimap.js";
import { CALL_PAINTS, categories, paintOf, swatch } from "../widgets/palette.js";
import { addPointerControls } from "../timeline/pointer_controls.js";
import { classLegend, legend, sharesOfGpus } from "../widgets/time_bar.js";
import { TrackView } from "../timeline/track_view.js";

/** @typedef {import("../data/session.js").Session} Session */

/**
 * @param {Session} session
 * @param {HTMLElement} next What gets the focus when the field is left.
 */
function searchBox(session, next) {
  const { state } = session;
  const field = searchField("Search names", (search) => state.update({ search }));
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter") session.stepSearch(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") next.focus();
  });
  const count = withAttributes(el("span", "muted matches"), { role: "status" });
  const show = () => {
    const { search } = session;
    const { box } = state.values;
    if (field.value !== state.values.search) field.value = state.values.search;
    const at = search && box !== null ? search.boxes.indexOf(box) : -1;
    const total = search ? formatNumber(search.boxes.length) : "";
    count.textContent = at >= 0 ? `${formatNumber(at + 1)} of ${total}` : total && `${total} found`;
  };
  state.watch(["search", "box"], show);
  show();
  return {
    field,
    element: el("div", "search", field,
      iconButton("up", "Previous match (Shift+N)", () => session.stepSearch(-1)),
      iconButton("down", "Next match (N)", () => session.stepSearch(1)), count),
  };
}

/** @param {TrackView} tracks */
function dragModes(tracks) {
  let isMeasuring = false;
  /** @param {boolean} measures */
  const choose = (measures) => {
    isMeasuring = measures;
    modes.forEach((mode, i) => withAttributes(mode, { "aria-pressed": Boolean(i) === measures }));
    tracks.surface.canvas.classList.toggle("measuring", measures);
  };
  const modes = ["Pan", "Measure"].map((label, i) => button("", () => choose(Boolean(i)), label));
  choose(false);
  addPointerControls(tracks, () => isMeasuring);
  return withAttributes(el("div", "segments", ...modes), { role: "group", "aria-label": "What a drag does" });
}

/** @param {Session} session */
function pathSwitch({ state }) {
  const toggle = button("", () => state.update({ lit: state.values.lit ? "" : "path" }), "Critical path");
  toggle.title = "Dim all that the run did not wait for";
  const show = () => withAttributes(toggle, { "aria-pressed": state.values.lit === "path" });
  state.watch(["lit"], show);
  show();
  return el("div", "segments switch", toggle);
}

/** @param {Session} session */
function findingBanner(session) {
  const { state } = session;
  const banner = el("section", "finding banner");
  const show = () => {
    const { finding } = session;
    banner.hidden = !finding;
    if (!finding) return;
    banner.replaceChildren(
      el("header", "", ...findingHeading(finding, state.values.finding || 0),
        iconButton("close", "Close the finding", () => state.update({ finding: null }))),
      findingText(finding));
  };
  state.watch(["finding"], show);
  show();
  return banner;
}

/** @param {TraceContents} contents */
function timelineLegend(contents) {
  const element = legend(sharesOfGpus(contents, contents.diagnosis.gpus), false);
  element.append(classLegend(contents.diagnosis.gpus, false));
  const states = contents.names.filter((name) => name.category === "thread_state");
  if (states.length) {
    element.append(el("div", "", el("b", "", "Threads"), ...states.map((name) =>
      el("span", "", swatch(paintOf(name)), name.text[0].toLowerCase() + name.text.slice(1)))));
  }
  const shown = new Set(contents.names.map((name) => name.category));
  const kinds = Object.entries(categories)
    .filter(([kind, { paint }]) => shown.has(kind) && CALL_PAINTS.includes(paint));
  const entries = CALL_PAINTS.flatMap((paint) => {
    const titles = kinds.filter(([, kind]) => kind.paint === paint).map(([, kind]) => kind.rowTitle);
    return titles.length ? [el("span", "", swatch(paint), titles.join(", "))] : [];
  });
  if (entries.length) element.append(el("div", "", ...entries));
  return element;
}

/** @param {Session} session @param {FrameStrip} frames */
function frameRow(session, frames) {
  const strip = frameStrip(frames, (view) => session.state.update({ view }), () => session.view);
  session.state.watch(["view"], () => strip.invalidate());
  return el("div", "axis", el("span", "muted", "All frames, a bar each"), strip.canvas);
}

/** @param {Session} session */
export function timelineTab(session) {
  const { state, trace } = session;
  if (!trace.contents.groups.length) return el("div", "page", el("p", "muted", "The trace has no events."));
  const tracks = new TrackView(session);
  const search = searchBox(session, tracks.surface.canvas);
  addKeyControls(tracks, search.field);
  const scale = el("span", "muted scale");
  const showScale = () => (scale.textContent = `${formatDuration(lengthOf(session.view))} in view`);
  state.watch(["view"], showScale);
  showScale();
  return el("div", "timeline",
    el("div", "toolbar", search.element, dragModes(tracks), trace.onPath !== null && pathSwitch(session),
      iconButton("minus", "Zoom out (S)", () => session.zoom(2)),
      iconButton("plus", "Zoom in (W)", () => session.zoom(0.5)),
      iconButton("fit", "Show everything (0)", () => state.update({ view: session.everything }))),
    findingBanner(session),
    trace.contents.frames && frameRow(session, trace.contents.frames),
    el("div", "axis", el("span", "muted", `${formatDuration(lengthOf(trace.extent))} in all`), minimap(session)),
    el("div", "axis ruler", scale, tracks.ruler.canvas),
    tracks.scroller,
    inspector(session),
    timelineLegend(trace.contents));
}
