import { detailsOf } from "../data/box_details.js";
import { boxPanel } from "./box_panel.js";
import { el, iconButton, withAttributes } from "../widgets/dom.js";
import { formatDuration } from "../widgets/format.js";
import { lengthOf } from "../data/intervals.js";
import { paintOf, swatch } from "../widgets/palette.js";
import { spanPanel } from "./span_panel.js";
import { kindOf, labelOf } from "../data/trace.js";

/**
 * The panel below the tracks, for the selected box or the measured span.
 * @param {import("../data/session.js").Session} session
 */
export function inspector(session) {
  const { state, trace } = session;
  const panel = withAttributes(el("section", "inspector"), { "aria-label": "Selection" });
  /** @param {(HTMLElement)[]} heading @param {Interval} time @param {HTMLElement[]} parts */
  const fill = (heading, time, parts) => {
    panel.hidden = false;
    panel.replaceChildren(
      withAttributes(el("header", "", ...heading,
        iconButton("fit", "Zoom to it (F)", () => session.zoomTo(time)),
        iconButton("close", "Close (Esc)", () => state.update({ box: null, span: null }))), { "aria-live": "polite" }),
      el("div", "parts", ...parts));
  };
  const show = async () => {
    const { box, span } = state.values;
    if (box !== null) {
      const name = trace.nameOf(box);
      const details = await detailsOf(trace.contents, box);
      if (box !== state.values.box) return;
      fill([swatch(paintOf(name)), el("h2", "", labelOf(name)), el("span", "muted", kindOf(name))],
        trace.timeOf(box), boxPanel(session, box, details));
    } else if (span) {
      fill([el("h2", "", formatDuration(lengthOf(span))), el("span", "muted", "Measured span")], span,
        spanPanel(session, span));
    } else {
      panel.hidden = true;
    }
  };
  panel.hidden = true;
  state.watch(["box", "span"], show);
  show();
  return panel;
}
