// One finding as a card: what, where, how fast, who holds it, and what to do next.
import { scanAdvice, traceAdvice } from "./advice.js";
import { code, h, pill, prose } from "./dom.js";
import { ago, isPresent, pastWords, seenUntil } from "./fate.js";
import { reveal, state } from "./state.js";
import { atLeast, bytes, label, named, plural, span } from "./words.js";

/** @param {Finding} finding @param {boolean} now */
function growthText(finding, now) {
  const [about, perSecond] = [finding.estimated ? "≈" : "", finding.growth_bytes_per_second];
  const holds = `${now ? "holds" : "held"} ${about}${bytes(finding.live_bytes)}`;
  if (perSecond < 0.5) return `It ${holds}.`;
  const speed = `${atLeast(finding) || about}${bytes(perSecond)}/s, or ${about}${bytes(perSecond * 3600)} an hour`;
  return `It ${now ? "grows" : "grew"} by ${speed}, and ${holds}.`;
}

/** @param {Entry} entry @param {Finding} finding @param {boolean} now */
function makerText({ report }, finding, now) {
  const group = report?.groups.find(({ sites }) => finding.site && sites.includes(finding.site));
  const native = group?.extension;
  return [
    !!finding.function && !!finding.type && ` It ${now ? "makes" : "made"} ${finding.type}.`,
    !!native && ` The native code is ${label(native)}${native.package ? `, of the package ${native.package}` : ""}.`,
    !!group?.parts.length && ` Its blocks hold those from ${plural(group.parts.length, "other line")}.`,
  ];
}

/** Empty if neither is known. @param {Finding} finding @param {boolean} now @returns {Child[]} */
export function holderText({ holder, lost_bytes: lost, estimated }, now) {
  const loss = lost ? [`Nothing ${now ? "points" : "pointed"} to ${estimated ? "≈" : ""}${bytes(lost)} of it. `] : [];
  return [...loss, ...(holder ? prose(`${lost ? "The rest: held" : "Held"} by ${holder}. `) : [])];
}

/** How old a scan is. @param {Entry} entry @param {number} at in seconds since the Unix epoch */
export function scanAge(entry, at) {
  if (state.live) return `Scanned ${ago(at)}.`;
  const before = Math.round(seenUntil(entry) - at);
  return `Scanned ${before > 1 ? `${span(before)} before` : "at"} the report's end.`;
}

/** @param {Entry} entry @param {Finding} finding @param {boolean} now @returns {Child[]} */
function holderLine(entry, finding, now) {
  const known = holderText(finding, now);
  const line = finding.function ? [] : traceAdvice(entry, "To find its line");
  if (finding.scanned_at !== null) {
    const age = h("span", { class: "soft" }, scanAge(entry, finding.scanned_at));
    return [...known, !known.length && "The scan found no one holder. ", age, ...line];
  }
  if (known.length) return [...known, h("span", { class: "soft" }, "Not scanned."), ...line];
  return ["Not scanned, so its holder is not known.", ...(line.length ? line : scanAdvice(entry))];
}

/**
 * It wraps, so that a narrow screen keeps the line.
 * @param {Element} mark @param {Element} name @param {(string | null | false | undefined)[]} context
 */
export const cardHead = (mark, name, context) =>
  h(
    "p",
    { class: "head" },
    mark,
    name,
    context.map((text) => !!text && h("span", { class: "soft" }, text)),
  );

/** @param {Card} card @param {boolean} several whether there are other processes */
export function drawCard({ kind, entry, finding, name, text, why }, several) {
  const [now, past] = [isPresent(entry), pastWords(entry)];
  const growth = !now && entry.listed?.growing && entry.listed.resident_growth_bytes_per_second;
  const tone =
    !now && !growth ? "unknown" : now && (kind === "leaking" || kind === "unreachable") ? "leaking" : "suspect";
  const type = finding || kind === "allocator" ? { type: finding?.type_id ?? null } : {};
  const part = finding?.site ? { site: finding.site } : type;
  /** @param {MouseEvent} event */
  const click = ({ target }) => {
    if (getSelection()?.isCollapsed !== false || (target instanceof Element && target.closest("button")))
      reveal(entry, part);
  };
  const title = h(
    "button",
    { class: "name", title: name, "data-key": `${entry.key} ${kind} ${name} ${finding?.site}` },
    code(name),
  );
  const context = finding ? [finding.location, several && `in ${named(entry)}`] : [`PID ${entry.about.pid}`];
  return h(
    "li",
    { class: `finding ${tone}`, click },
    cardHead(pill(tone, now || kind === "allocator" ? kind : `was ${kind}`), title, context),
    several && past && h("p", {}, h("strong", {}, `${entry.about.comm} ${past}.`)),
    !!growth && h("p", {}, `Its resident memory still grows by ${bytes(growth)}/s.`),
    h("p", {}, finding ? [growthText(finding, now), ...makerText(entry, finding, now)] : text),
    finding && h("p", {}, holderLine(entry, finding, now)),
    why && h("p", { class: "soft small" }, prose(why)),
  );
}
