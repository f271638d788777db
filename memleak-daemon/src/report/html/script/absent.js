// Says so when the page does not show what was asked for, or not the present, and offers a way on.
import { byId, code, fill, h, notice } from "./dom.js";
import { dated, fateDated } from "./fate.js";
import { choose, chosenEntry, isOf, leaveFor, state } from "./state.js";
import { named } from "./words.js";

/** @param {string} text @param {() => void} click */
const offer = (text, click) => h("button", { "data-key": text, click }, text);

/** @param {Choice} choice @param {SavedReport | undefined} saved */
function whatHappened({ pid, name, started }, saved) {
  const { listing } = state;
  const who = name === null ? `Process ${pid}` : `${name} (${pid})`;
  if (!listing || state.saved) return `${who} is not in this report.`;
  const restart = started !== null && Number(started) < listing.started_at;
  const daemon = restart ? `The daemon restarted at ${dated(listing.started_at)}. ` : "";
  if (saved?.fate) return `${daemon}${who} ${fateDated(saved.fate)}.`;
  if (started === null) return `${who} is not running: it has ended, or has run another program.`;
  return `${daemon}The report of ${who} that was chosen has ended${saved ? "" : ", and is not among the saved ones"}.`;
}

/** @param {Choice} choice @param {Entry[]} entries */
function missing(choice, entries) {
  // Without a start, a saved report may be of an earlier owner of the PID.
  const saved = choice.started === null ? undefined : state.listing?.saved.find((it) => isOf(choice, it));
  const heir = entries.find(({ about, listed }) => about.pid === choice.pid && listed?.running);
  return notice(
    "suspect",
    whatHappened(choice, saved),
    !!saved && offer("Open its saved report", () => leaveFor({ saved: saved.name })),
    !!heir && offer(`Show ${named(heir)} as it is now`, () => choose(heir)),
    !heir && entries.length > 0 && offer("Show the first process", () => leaveFor({})),
  );
}

/** @param {string} name @param {boolean} isThere */
function archived(name, isThere) {
  const folder = state.listing?.state_dir;
  return notice(
    isThere ? "unknown" : "suspect",
    isThere ? "This is the saved report " : "The daemon has no saved report ",
    code(isThere && folder ? `${folder}/${name}` : name),
    ".",
    offer("Back to the live page", () => leaveFor({ saved: null })),
  );
}

/** @param {Entry[]} entries */
export function drawAbsent(entries) {
  const { process, saved, site, type, live } = state;
  const entry = chosenEntry();
  const report = entry?.report;
  const lacks = [
    report && site && !report.sites.some(({ id }) => id === site) && `site ${site}`,
    report && type && !report.heap?.types.some(({ id }) => id === type) && `type ${type}`,
  ].filter(Boolean);
  fill(
    byId("absent"),
    live && !!saved && archived(saved, entries.length > 0),
    !!process && !entry && missing(process, entries),
    lacks.length > 0 && notice("suspect", `This report has no ${lacks.join(" and no ")}.`),
  );
}
