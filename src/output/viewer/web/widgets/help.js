import { el, factList, iconButton, withAttributes } from "./dom.js";
import { isShortcut } from "./shell.js";

const CONTROLS = [
  ["Wheel, W, S", "Zoom"],
  ["Drag, Shift+wheel, A, D", "Pan"],
  ["Shift+drag, drag the ruler", "Measure a span"],
  ["Click, ←, →, ↑, ↓", "Select"],
  ["Double-click, F", "Zoom to the selection"],
  ["M", "Measure the selection, or the view"],
  ["0", "Show everything"],
  ["/", "Search; \"quotes\" match a whole name"],
  ["N, Shift+N", "Next and previous match"],
  ["Esc", "Clear"],
  ["1, 2, 3", "Overview, timeline, tables"],
];

/** Adds the list of controls to the page, and gives the button that opens it. */
export function helpButton() {
  const dialog = withAttributes(el("dialog", "card"), { "aria-label": "Controls" });
  dialog.append(
    el("header", "", el("h2", "", "Controls"), iconButton("close", "Close", () => dialog.close())),
    factList(CONTROLS.map(([keys, action]) =>
      [action, el("span", "", ...keys.split(", ").map((key) => el("kbd", "", key)))])));
  document.body.append(dialog);
  const toggle = () => (dialog.open ? dialog.close() : dialog.showModal());
  window.addEventListener("keydown", (event) => event.key === "?" && isShortcut(event) && toggle());
  return iconButton("help", "Controls (?)", toggle);
}
