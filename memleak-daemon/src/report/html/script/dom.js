// Builds elements. Text only ever becomes text nodes, so nothing in a report can be markup.
import { printable } from "./words.js";

/** @typedef {Record<string, string | number | boolean | null | ((event: any) => void)>} Attributes */

/**
 * A function among the attributes listens for the event of that name.
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {(Child | Child[])[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, printable(String(value)));
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {(Child | Child[])[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces an element's content. Focus and scrolling stay with whatever has the same `data-key`.
 * @param {HTMLElement} parent @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const keyed = () => [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll("[data-key]"))];
  const focused = keyed().find((element) => element === document.activeElement)?.dataset.key;
  const scrollers = keyed().filter((element) => element.tagName !== "BUTTON");
  const places = new Map(scrollers.map((element) => [element.dataset.key, [element.scrollLeft, element.scrollTop]]));
  parent.replaceChildren(...build(document.createElement("div"), {}, children).childNodes);
  for (const element of keyed()) {
    const [left, top] = places.get(element.dataset.key) ?? [];
    if (left || top) element.scrollTo(left, top);
    if (element.dataset.key === focused) element.focus({ preventScroll: true });
  }
}

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {(Child | Child[])[]} children */
export const note = (...children) => h("p", { class: "soft small" }, ...children);

/** @param {Verdict} tone @param {string} [text] */
export const pill = (tone, text = tone) => h("span", { class: `pill ${tone}` }, text);

/** @param {Verdict} tone @param {(Child | Child[])[]} children */
export const notice = (tone, ...children) => h("p", { class: `notice ${tone}` }, ...children);

/** Words of the daemon's, which puts code between backticks. @param {string} text */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? code(part) : part));

/**
 * A list of names and values. Those with no value are left out.
 * @param {"figures" | "ledger"} look @param {Record<string, string | false | null>} values
 */
export function figures(look, values) {
  const pairs = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl",
    { class: look },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}
