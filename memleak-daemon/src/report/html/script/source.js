// Turns a report, or the daemon's listing, into entries.
import { remoteness } from "./fate.js";
import { choiceOf } from "./state.js";
import { VERDICTS } from "./words.js";

/**
 * Those that run before those that are gone, and those that are only watched last, unless they grow.
 * Then leaking, suspect and the others, each by growth.
 * @param {Entry[]} entries
 */
function ranked(entries) {
  /** @param {Entry} entry */
  const tier = (entry) => (entry.gist || entry.listed?.growing ? remoteness(entry) : 3);
  /** @param {Entry} entry */
  const rank = ({ gist }) => (gist ? Math.min(2, VERDICTS.indexOf(gist.verdict)) : 2);
  /** @param {Entry} entry */
  const speed = ({ gist, about }) => gist?.growth_bytes_per_second ?? about.resident_growth_bytes_per_second ?? 0;
  for (const entry of entries) entry.key = Object.values(choiceOf(entry)).join(" ");
  return entries.sort((a, b) => tier(a) - tier(b) || rank(a) - rank(b) || speed(b) - speed(a));
}

/** @param {Process[]} processes */
export const entriesOfReport = (processes) =>
  ranked(processes.map((report) => ({ key: "", about: report, gist: report, report, listed: null })));

/** @param {Census} census @returns {Gist} */
function countedGist(census) {
  const live = { live_bytes: census.used_bytes, growth_bytes_per_second: census.growth_bytes_per_second ?? 0 };
  return { ...census, ...live, census_only: true, mode: "exact", lost_events: 0 };
}

/** @param {Listing} listing */
export function entriesOfListing({ processes }) {
  /** @param {Listed} listed */
  const gistOf = ({ trace, census }) => trace ?? (census && countedGist(census));
  return ranked(processes.map((listed) => ({ key: "", about: listed, gist: gistOf(listed), report: null, listed })));
}
