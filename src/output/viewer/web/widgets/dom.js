// Elements are built here and never parsed from markup, so a name from a trace stays text.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children Null and false are left out.
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number | boolean>} attributes
 */
export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/** @param {string} className @param {() => void} onClick @param {Child[]} children */
export function button(className, onClick, ...children) {
  const element = el("button", className, ...children);
  element.addEventListener("click", onClick);
  return element;
}

const ICONS = {
  close: "M4 4l8 8M12 4l-8 8",
  down: "M4 6l4 4 4-4",
  fit: "M2 3v10M14 3v10M4.5 8h7M6.5 6l-2 2 2 2M9.5 6l2 2-2 2",
  help: "M5.7 6a2.3 2.3 0 1 1 3.4 2c-.7.4-1.1.9-1.1 1.7M8 12.4v.1",
  logo: "M2.5 4h7M5.5 8h8M2.5 12h4M10 12h1",
  minus: "M3 8h10",
  plus: "M3 8h10M8 3v10",
  right: "M6 4l4 4-4 4",
  theme: "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7z",
  up: "M4 10l4-4 4 4",
};

/** @param {keyof ICONS} name */
export function icon(name) {
  /** @param {string} tag */
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = withAttributes(create("svg"), { viewBox: "0 0 16 16", "aria-hidden": true });
  svg.append(withAttributes(create("path"), { d: ICONS[name] }));
  return svg;
}

/** @param {keyof ICONS} name @param {string} label @param {() => void} onClick */
export function iconButton(name, label, onClick) {
  return withAttributes(button("icon", onClick, icon(name)), { "aria-label": label, title: label });
}

/** @param {string} label @param {(text: string) => void} onInput */
export function searchField(label, onInput) {
  const field = el("input");
  withAttributes(field, { type: "search", placeholder: label, "aria-label": label, spellcheck: false });
  field.addEventListener("input", () => onInput(field.value));
  return field;
}

/** @param {[string, Child][]} facts */
export function factList(facts) {
  return el("dl", "facts", ...facts.map(([name, value]) =>
    el("div", "", el("dt", "", name), el("dd", "", value))));
}

/** @param {string} title @param {string} hint @param {Child[]} children */
export function card(title, hint, ...children) {
  const header = el("header", "", el("h2", "", title), el("span", "muted", hint));
  return el("section", "card", header, ...children);
}

/**
 * A figure in large type.
 * @param {string} label
 * @param {string} value
 */
export function tile(label, value) {
  return el("div", "tile", el("strong", "", value), el("span", "muted", label));
}
