// Where the data comes from: the report inside the page, or the daemon that served it.
import { state, update } from "./state.js";
import { VERDICTS } from "./words.js";

const REFRESH_MS = 2000;
/** A large report is fetched less often: the daemon rests this many times as long as it worked. */
const REST = 5;

/** Leaking, then suspect, then the others; each by growth. @param {Entry[]} entries */
function byGrowth(entries) {
  /** @param {Entry} entry */
  const rank = ({ gist, listed }) => (gist ? Math.min(2, VERDICTS.indexOf(gist.verdict)) : listed?.growing ? 2 : 3);
  /** @param {Entry} entry */
  const speed = ({ gist, about }) => gist?.growth_bytes_per_second ?? about.resident_growth_bytes_per_second ?? 0;
  return entries.sort((a, b) => rank(a) - rank(b) || speed(b) - speed(a));
}

/** @param {Process[]} processes @param {Service[]} services */
export function openSaved(processes, services) {
  // A process that ran another program is in the report twice, so the PID is no key.
  const entries = processes.map((report, at) => ({ key: `${at}`, about: report, gist: report, report, listed: null }));
  const end = processes.reduce(
    (last, report) => Math.max(last, report.started_at && report.started_at + report.duration_seconds),
    0,
  );
  update({ entries: byGrowth(entries), services, time: end ? new Date(end * 1000) : null });
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

/** @param {Census} census @returns {Gist} */
function countedGist(census) {
  const live = { live_bytes: census.used_bytes, growth_bytes_per_second: census.growth_bytes_per_second ?? 0 };
  return { ...census, ...live, census_only: true, mode: "exact", lost_events: 0 };
}

async function refresh() {
  /** @type {Listing} */
  const listing = await get("api/v1/processes");
  /** @type {Entry[]} */
  const entries = listing.processes.map((listed) => ({
    key: `${listed.pid}`,
    about: listed,
    gist: listed.trace ?? (listed.census && countedGist(listed.census)),
    report: null,
    listed,
  }));
  byGrowth(entries);
  const chosen = entries.find((entry) => entry.key === state.process) ?? entries[0];
  if (chosen?.gist) {
    chosen.report = (await get(`api/v1/report?pid=${chosen.key}`)).processes.at(-1) ?? null;
    chosen.gist = chosen.report;
  }
  Object.assign(state, {
    entries,
    services: listing.services,
    time: new Date(),
    trouble: listing.warnings,
    intervalSeconds: listing.interval_seconds,
  });
}

/**
 * Keeps the state fresh for as long as the page is open.
 * @param {() => boolean} busy whether a redraw would disturb the reader
 */
export async function follow(busy) {
  let wake = () => {};
  let wanted = true;
  addEventListener("refetch", () => {
    wanted = true;
    wake();
  });
  update({ live: true });
  for (;;) {
    const start = performance.now();
    if (wanted || !(state.paused || document.hidden || busy())) {
      const asked = wanted;
      wanted = false;
      await refresh().catch((error) => {
        state.trouble = [
          `The daemon does not answer (${error.message}). What follows may be out of date; the page keeps trying.`,
        ];
      });
      if (asked || !busy()) update();
    }
    const pause = wanted ? 0 : Math.min(30_000, Math.max(REFRESH_MS, REST * (performance.now() - start)));
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, pause);
    });
  }
}
