import { el, withAttributes } from "./dom.js";

const tooltip = withAttributes(el("div", "tooltip"), { role: "tooltip" });

/** @param {MouseEvent} event @param {string} title @param {string} detail */
export function showTooltip(event, title, detail) {
  const offset = 14;
  tooltip.replaceChildren(el("strong", "", title), el("span", "muted", detail));
  document.body.append(tooltip);
  const { offsetWidth, offsetHeight } = tooltip;
  const fitsBelow = event.clientY + offset + offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + offset, innerWidth - offsetWidth - 4))}px`;
  tooltip.style.top = `${event.clientY + (fitsBelow ? offset : -offset - offsetHeight)}px`;
}

export function hideTooltip() {
  tooltip.remove();
}

for (const type of ["pointerout", "pointerdown", "keydown", "wheel"]) window.addEventListener(type, hideTooltip);
