// What every page has around it: the title, the tabs and the theme.

import { button, el, icon, iconButton, withAttributes } from "./dom.js";

/** @typedef {import("../data/state.js").State} State */
/** @typedef {{key: string, label: string, create: () => HTMLElement}} Tab */

/** Sent to the window when the colours change, for whatever CSS does not reach. */
export const THEME_EVENT = "themechange";

/**
 * True unless the key is meant for a field or for the browser.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type === "search";
  return !(isTyping || event.ctrlKey || event.metaKey || event.altKey);
}

/** @param {State} state */
function themeButton(state) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (state.values.theme ? state.values.theme === "dark" : system.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    window.dispatchEvent(new Event(THEME_EVENT));
  };
  system.addEventListener("change", apply);
  state.watch(["theme"], apply);
  apply();
  return iconButton("theme", "Switch theme", () => state.update({ theme: isDark() ? "light" : "dark" }));
}

/**
 * A tab is made when it is first shown.
 * @param {State} state
 * @param {Tab[]} tabs
 * @param {HTMLElement} main
 */
function tabBar(state, tabs, main) {
  const buttons = tabs.map((tab) =>
    withAttributes(button("tab", () => state.update({ tab: tab.key }), tab.label), { role: "tab" }));
  /** @type {Map<Tab, HTMLElement>} */
  const panels = new Map();
  const show = () => {
    const shown = tabs.find((tab) => tab.key === state.values.tab) || tabs[0];
    if (!panels.has(shown)) {
      const panel = withAttributes(shown.create(), { role: "tabpanel", "aria-label": shown.label });
      panels.set(shown, main.appendChild(panel));
    }
    panels.forEach((panel, tab) => (panel.hidden = tab !== shown));
    tabs.forEach((tab, i) => withAttributes(buttons[i], { "aria-selected": tab === shown }));
  };
  state.watch(["tab"], show);
  window.addEventListener("keydown", (event) => {
    const tab = tabs[Number(event.key) - 1];
    if (tab && isShortcut(event)) state.update({ tab: tab.key });
  });
  show();
  return withAttributes(el("nav", "", ...buttons), { role: "tablist" });
}

/** @param {State} state @param {string} title @param {Tab[]} tabs @param {HTMLElement[]} tools */
export function showShell(state, title, tabs, ...tools) {
  document.title = `${title} · gpuprof`;
  const theme = themeButton(state);
  const header = el("header", "top");
  const main = el("main");
  document.body.prepend(header, main);
  header.append(
    el("span", "brand", icon("logo"), "gpuprof"), tabBar(state, tabs, main),
    withAttributes(el("span", "file", title), { title }), ...tools, theme);
}
