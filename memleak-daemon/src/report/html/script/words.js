// Numbers and names as people read them.

/** Gravest first. @type {Verdict[]} */
export const VERDICTS = ["leaking", "suspect", "stable", "unknown"];

/** @param {Verdict} verdict */
export const isGrave = (verdict) => verdict === "leaking" || verdict === "suspect";

/** A reason, to stand beside its verdict. @param {{ verdict: Verdict, reason: string }} judged */
export const reasonAfter = ({ verdict, reason }) => reason.replace(new RegExp(`^${verdict}[,;:] `), "");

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

export const count = new Intl.NumberFormat("en-US").format;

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

/** `2027-01-02 09:30:00 UTC`, in the reader's time zone. @param {number} seconds since the Unix epoch */
export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString("sv-SE", { dateStyle: "short", timeStyle: "long" });

/** What goes before a figure that is an estimate. @param {Gist} gist */
export const roughly = (gist) => (gist.mode === "exact" ? "" : "≈");

/** What goes before a rate that is only the least that it can be. @param {Rate} speed */
export const atLeast = (speed, words = "at least ") => (speed.growth_is_lower_bound ? words : "");

/** A rate for a table. @param {Gist} gist @param {Rate} speed */
export const growthFigure = (gist, speed) =>
  (atLeast(speed, "≥") || roughly(gist)) + rate(speed.growth_bytes_per_second ?? 0);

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

/** What is said of objects that have no holder, by their kind of root. @param {string} kind */
export const unheld = (kind) =>
  ({
    reference_leak: " that nothing refers to: a reference leak in an extension",
    garbage: " in dead objects that wait for the collector",
    uncollected: " in cycles, and the collector is turned off",
  })[kind];

/** For a search. @param {Holder[] | null} holders @param {number | null} unreachable */
export function holderWords(holders, unreachable) {
  const held = holders?.map(({ root, path, root_kind }) => `held by ${beforeRoot(root_kind)}${root} ${path ?? ""}`);
  return [...(held ?? []), unreachable ? "unreachable" : ""].join(" ");
}

/** @param {Entry} entry */
export const named = (entry) => `${entry.about.comm} (${entry.about.pid})`;

/** @param {Cause} cause */
export const causeText = (cause) =>
  ({
    leak: "blocks that are in use",
    allocator: "memory that was freed, and that the allocator keeps",
    runtime_heap: "a runtime's own heap",
    threads: "the stacks of threads",
    mappings: "memory that was mapped outside the heap",
    files: "mapped files",
  })[cause];

/** Its class, or else its size. @param {Type} type */
export function typeTitle({ name, block_bytes: usual, smallest_block_bytes: least, largest_block_bytes: most }) {
  if (name !== null) return name;
  if (least >= most && usual < 100_000) return `${usual}-byte blocks`;
  const alike = least >= most || bytes(least) === bytes(most);
  return `blocks of ${alike ? bytes(usual) : `${bytes(least)} to ${bytes(most)}`}`;
}

/** @param {Referrer} referrer @param {Type} target */
export function referrerPlace({ name, type, offset }, target) {
  if (type === target.id) return "each other";
  if (type === null) return `the global ${name}${offset ? `+${offset}` : ""}`;
  return offset === null ? name : name.includes("blocks") ? `offset ${offset} of ${name}` : `${name}+${offset}`;
}

/** What points to most of it, or nothing. @param {Type} type */
export function typeOrigin(type) {
  const [first] = type.pointed_from;
  if (!first || first.share < 0.25) return "";
  return `${first.share < 0.75 ? "partly " : ""}pointed to from ${referrerPlace(first, type)}`;
}

/** @param {Type} type */
export const typeLabel = (type) => [typeTitle(type), typeOrigin(type)].filter(Boolean).join(", ");

/** The words of a search, as they are compared. @param {string} text */
export const searchWords = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

/** Spells out the characters that are invisible or could reorder a line. @param {string} text */
export function printable(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/** What is unreachable, less what only `--weak` made so. @param {Site | Process} scanned */
export const lostBytes = ({ unreachable_bytes, scan }) =>
  Math.max(0, (unreachable_bytes ?? 0) - (scan?.weakly_held_bytes ?? 0));
