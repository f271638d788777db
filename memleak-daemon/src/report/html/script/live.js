// Keeps the state fresh from the daemon that served the page.
import { entriesOfListing, entriesOfReport } from "./source.js";
import { choiceOf, chosenEntry, isOf, state, update } from "./state.js";

const REFRESH_MS = 2000;
const LONGEST_REST_MS = 10_000;
const PATIENCE_MS = 30_000;
/** A large report is fetched less often: the daemon rests this many times as long as it worked. */
const REST = 5;

/** How the page stands with the daemon. Times are by `Date.now`. */
export const link = {
  paused: false,
  /** When the next answer should be on the page. */
  due: Infinity,
  /** Why the last request failed. @type {string | null} */
  error: null,
  /** Whether it answers, but has stopped watching. */
  stalled: false,
  /** Whether it has started anew since the page was opened. */
  restarted: false,
};

/** @param {string} path */
const request = (path) => fetch(path, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });

/** @param {Response} response */
async function body(response) {
  if (!response.ok) throw new Error(`${response.status} ${(await response.text()).trim()}`);
  return response.json();
}

/** Null if the daemon has no such report. @param {Record<string, string>} query @returns {Promise<SavedPage | null>} */
async function fetchReport(query) {
  const response = await request(`api/v1/report?${new URLSearchParams(query)}`);
  return response.status === 404 || response.status === 400 ? null : body(response);
}

/** The PID's report may be that of a later program. @param {Entry} entry */
async function reportOf(entry) {
  /** @param {Record<string, string>} query */
  const own = async (query) => (await fetchReport(query))?.processes.find((it) => isOf(choiceOf(entry), it));
  const saved = entry.listed?.trace?.saved_as;
  return (await own({ pid: `${entry.about.pid}` })) ?? (saved ? await own({ saved }) : null) ?? null;
}

/**
 * The chosen process in a new listing. One that was counted and is now traced has a new report, but is the same.
 * @param {Entry[]} entries @param {Listing} listing
 */
function successor(entries, listing) {
  const [found, was] = [chosenEntry(entries), chosenEntry()?.listed];
  if (found || !was?.running || was.trace || listing.started_at !== state.listing?.started_at) return found;
  if (listing.saved.some((it) => it.fate && state.process && isOf(state.process, it))) return found;
  return entries.find(({ listed }) => listed?.running && listed.pid === was.pid && listed.comm === was.comm);
}

/** @param {Listing} listing @returns {Promise<Partial<typeof state>>} */
async function present(listing) {
  const entries = entriesOfListing(listing);
  const chosen = successor(entries, listing);
  if (!chosen?.gist) return { entries, services: listing.services };
  chosen.report = await reportOf(chosen);
  chosen.gist = chosen.report ?? chosen.gist;
  // Once a report is on the page it stays, whatever comes to rank above it.
  return { entries, services: listing.services, process: choiceOf(chosen) };
}

/** @param {string} saved @returns {Promise<Partial<typeof state>>} */
async function past(saved) {
  if (state.entries?.length) return {};
  const report = await fetchReport({ saved });
  return { entries: entriesOfReport(report?.processes ?? []), services: report?.services ?? [] };
}

async function fetchAll() {
  const [response, health] = await Promise.all([request("api/v1/processes"), request("healthz")]);
  /** @type {Listing} */
  const listing = await body(response);
  link.stalled = !health.ok;
  link.restarted ||= !!state.listing && state.listing.started_at !== listing.started_at;
  // Ages are by the daemon's clock, which the reader's may not match.
  const time = (Date.parse(response.headers.get("date") ?? "") || Date.now()) / 1000;
  return { listing, time, ...(await (state.saved ? past(state.saved) : present(listing))) };
}

/**
 * Goes on for as long as the page is open.
 * @param {() => boolean} busy whether a redraw would disturb the reader
 */
export async function follow(busy) {
  let wake = () => {};
  let wanted = true;
  addEventListener("refetch", () => {
    wanted = true;
    wake();
  });
  document.addEventListener("visibilitychange", () => wake());
  update({ live: true });
  for (;;) {
    const start = Date.now();
    const rest = () => Math.min(LONGEST_REST_MS, Math.max(REFRESH_MS, REST * (Date.now() - start)));
    let pause = REFRESH_MS / 4;
    if (wanted || !(link.paused || document.hidden || busy())) {
      const asked = wanted;
      [wanted, link.due] = [false, Math.min(link.due, start)];
      try {
        const changes = await fetchAll();
        [pause, link.error] = [rest(), null];
        // If the reader has chosen again meanwhile, this answers the wrong question.
        if (!wanted && (asked || !(link.paused || busy()))) {
          link.due = Date.now() + pause;
          update(changes);
        }
      } catch (error) {
        [pause, link.error] = [REFRESH_MS, /** @type {Error} */ (error).message];
      }
    }
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(wake, wanted ? 0 : pause);
    });
  }
}

/** Whether the page should have had an answer by now. */
export const isLate = () => Date.now() > link.due + 2 * REFRESH_MS;
