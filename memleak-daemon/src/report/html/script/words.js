// Numbers and names as people read them.

/** Gravest first. @type {Verdict[]} */
export const VERDICTS = ["leaking", "suspect", "stable", "unknown"];

/** With a space that does not break. @param {number} amount */
export function bytes(amount) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, Math.abs(amount))) / 10));
  return `${power ? (amount / 1024 ** power).toFixed(1) : Math.round(amount) + 0}\u00a0${units[power]}`;
}

/** @param {number} change */
export const signed = (change) => (change >= 0.5 ? "+" : "") + bytes(change);

/** @param {number} perSecond */
export const rate = (perSecond) => `${bytes(perSecond)}/s`;

/** @param {number} ratio */
export const percent = (ratio) => `${(ratio * 100).toFixed(ratio < 0.1 ? 1 : 0)}%`;

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/** @param {number} number @param {string} one @param {string} [many] */
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/**
 * In its two largest units.
 * @param {number} seconds
 * @returns {string}
 */
export function span(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(seconds < 1 ? 2 : 1))}s`;
  const whole = Math.round(seconds);
  const parts = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = parts.findIndex((part) => part > 0);
  const words = parts.map((part, at) => (part ? `${part}${"dhms"[at]}` : ""));
  return words
    .slice(first, first + 2)
    .join(" ")
    .trim();
}

/** What goes before a figure that is an estimate. @param {Gist} gist */
export const roughly = (gist) => (gist.mode === "exact" ? "" : "≈");

/** The function, or module+offset where there is none. @param {Frame | undefined} frame */
export function label(frame) {
  if (frame?.function) return frame.function;
  if (frame?.offset == null) return "[unknown]";
  return `${frame.module ? `${frame.module}+` : ""}0x${frame.offset.toString(16)}`;
}

/** The file's name and line, or else the module. @param {Frame | undefined} frame */
export function place(frame) {
  if (!frame?.file) return (frame?.function && frame.module) || "";
  return frame.file.slice(frame.file.lastIndexOf("/") + 1) + (frame.line ? `:${frame.line}` : "");
}

/** What goes before a root's name. The names of the other kinds are whole phrases. @param {string} kind */
export const beforeRoot = (kind) =>
  ({ global: "the global ", tls: "thread-local storage: ", stack: "the stack of ", register: "a register of " })[
    kind
  ] ?? "";

/** @param {Entry} entry */
export const named = (entry) => `${entry.about.comm} (${entry.about.pid})`;

/** @param {Gist} gist */
export function ending(gist) {
  const words = {
    duration: "detached",
    signal: "detached",
    exit: "exited",
    exec: "ran another program",
    oom: "killed: out of memory",
  };
  return gist.ended ? words[gist.ended] : "being traced";
}

/** Spells out the characters that are invisible or could reorder a line. @param {string} text */
export function printable(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/** What is unreachable, less what only `--weak` made so. @param {Site | Process} scanned */
export const lostBytes = ({ unreachable_bytes, scan }) =>
  Math.max(0, (unreachable_bytes ?? 0) - (scan?.weakly_held_bytes ?? 0));
