// Whether a report still holds, and what became of its program.
import { pill } from "./dom.js";
import { state } from "./state.js";
import { isGrave, moment, span } from "./words.js";

/** As in model/fate.rs. */
const CRASHES = ["SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGSYS", "SIGTRAP"];

/** @param {Fate} fate */
export function fateWords({ how, signal, status }) {
  if (how === "exec") return "ran another program";
  if (how === "oom") return "was killed for lack of memory";
  if (signal) return `${CRASHES.includes(signal) ? "crashed" : "was killed"} (${signal})`;
  return status == null ? "ended" : status ? `exited with status ${status}` : "exited";
}

/** A time and, on the live page, how long ago it was. @param {number} seconds since the Unix epoch */
export const dated = (seconds) => `${moment(seconds)}${state.live ? `, ${ago(seconds)}` : ""}`;

/** @param {number} seconds since the Unix epoch */
export const ago = (seconds) => `${span(Math.max(1, Math.round(state.time - seconds)))} ago`;

/** @param {Fate} fate */
export const fateDated = (fate) => fateWords(fate) + (fate.at ? ` at ${dated(fate.at)}` : "");

/** When a report's verdicts were true; zero if unknown. @param {Entry} entry */
export function seenUntil({ about, gist }) {
  return about.counted_until ?? (about.started_at && gist ? about.started_at + gist.duration_seconds : 0);
}

/** Null while it runs, as far as is known. An older report says only why it ended. @param {Entry} entry @returns {Fate | null} */
export function fateOf(entry) {
  const { about, listed, gist } = entry;
  if (about.fate || listed?.running) return about.fate;
  const how = gist?.ended;
  if (how === "exit" || how === "exec" || how === "oom") return { how, at: seenUntil(entry) };
  return listed ? { how: "exit", at: 0 } : null;
}

/** Whether its verdicts are of the present. A file's present is when it was saved. @param {Entry} entry */
export function isPresent(entry) {
  const { listed, gist } = entry;
  if (fateOf(entry)) return false;
  return !state.live || (!!listed && (!gist?.ended || listed.counting));
}

/**
 * 0 for a process as it is now or that still grows, 1 for an old report of one that may still run, 2 for one that is gone.
 * @param {Entry} entry
 */
export const remoteness = (entry) => (fateOf(entry) ? 2 : isPresent(entry) || entry.listed?.growing ? 0 : 1);

/** @param {Verdict} verdict @param {boolean} now whether it is of the present */
export const verdictPill = (verdict, now) =>
  now || !isGrave(verdict) ? pill(verdict) : pill("unknown", `was ${verdict}`);

/** Null for a program that is gone, whatever its last trend. @param {Entry} entry */
export function timeToLimit(entry) {
  return entry.listed?.running || isPresent(entry) ? entry.about.time_to_limit_seconds : null;
}

/** What happened and when, to follow its name; null if its report is of the present. @param {Entry} entry */
export function pastWords(entry) {
  const [fate, until] = [fateOf(entry), seenUntil(entry)];
  if (fate) return fateDated(fate);
  if (isPresent(entry)) return null;
  const how = entry.gist?.census_only || entry.about.counted_until ? "counted" : "traced";
  return until ? `was last ${how} at ${dated(until)}` : `is no longer ${how}`;
}

/** Where its trace or its censuses stand, in a word or two. @param {Entry} entry */
export function standing(entry) {
  const { gist, about, listed } = entry;
  const fate = fateOf(entry);
  if (fate) return fateWords(fate);
  if (!gist) return "only watched";
  if (gist.ended === "error") return "stopped by an error";
  if (!gist.ended && !listed) return gist.census_only ? "counted" : "still traced when saved";
  if (!gist.ended) return gist.census_only ? "being counted" : "being traced";
  if (listed?.counting) return "detached, being counted";
  if (about.counted_until != null) return "detached, then counted";
  return gist.census_only ? "finished" : "detached";
}
