// Building elements. Text only ever goes in as text nodes, so a name full of markup stays a name.

export const $ = (selector) => document.querySelector(selector);

const shown = (children) => children.flat().filter((child) => child || child === 0);

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  element.append(...shown(children));
  return element;
}

// Replaces the children, and gives the keyboard's focus to the one that takes the focused one's place.
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...shown(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export const percent = (share) => `${Number((100 * share).toPrecision(share < 0.1 ? 2 : 3))}%`;

export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });

// Each verdict has a sign and a word, so that colour is never the only difference.
const SIGNS = { accept: "✓", review: "?", reject: "✕", failed: "!" };
export const sign = (verdict) => h("span", { className: "sign", "aria-hidden": true }, SIGNS[verdict]);
export const badge = (verdict) => h("span", { className: `badge ${verdict}` }, sign(verdict), verdict);

export const empty = (heading, text) => h("div", { className: "empty" }, h("h2", {}, heading), h("p", {}, text));

export function say(selector, text) {
  $(selector).textContent = text;
  $(selector).hidden = !text;
}

// Runs what a person asked for, and shows the cause if it fails.
export async function attempt(action) {
  try {
    say("#fault", "");
    await action();
  } catch (error) {
    say("#fault", error.message);
  }
}

export function pressHotkey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, select")) return;
  const scope = $("dialog[open]") ?? $("main");
  const key = CSS.escape(event.key === "=" ? "+" : event.key.toLowerCase());
  [...scope.querySelectorAll(`[data-hotkey="${key}"]`)].find((button) => button.offsetParent)?.click();
}
