// What is known, and what the reader has chosen.

/** @returns {TableState} */
const freshTable = () => ({ search: "", sort: null, ascending: false, page: 0 });

/** All that the address holds. @returns {View} */
export const freshView = () => ({
  process: null,
  saved: null,
  site: null,
  type: null,
  tables: { processes: freshTable(), reports: freshTable(), types: freshTable(), sites: freshTable() },
  allFindings: false,
  flameOf: null,
  zoom: [],
});

export const state = {
  ...freshView(),
  /** Whether a daemon serves the page. */
  live: false,
  /** Its latest answer. @type {Listing | null} */
  listing: null,
  /** Null until the first answer. @type {Entry[] | null} */
  entries: null,
  /** @type {Service[]} */
  services: [],
  /** What the page holds in place of a report. @type {Diff | null} */
  diff: null,
  /** When the entries were true, in seconds since the Unix epoch by their machine's clock. Zero if unknown. */
  time: 0,
};

/** Changes the state, and has the page drawn again. @param {Partial<typeof state>} changes */
export function update(changes = {}) {
  Object.assign(state, changes);
  dispatchEvent(new Event("redraw"));
}

/** The same, for a change that may need another report. @param {Partial<typeof state>} changes */
export function navigate(changes) {
  // The entries of one source must not be drawn as those of another.
  const isElsewhere = state.live && changes.saved !== undefined && changes.saved !== state.saved;
  update({ ...changes, ...(isElsewhere && { entries: null }) });
  dispatchEvent(new Event("refetch"));
}

/** @param {Entry} entry @returns {Choice} */
export const choiceOf = ({ about }) => ({
  pid: about.pid,
  name: about.comm,
  started: about.started_at?.toFixed(3) ?? null,
});

/**
 * A PID alone is not enough: it stays the same through an exec, and is given out again.
 * @param {Choice} choice @param {{ pid: number, comm: string, started_at: number | null }} about
 */
export function isOf({ pid, name, started }, about) {
  if (pid !== about.pid) return false;
  return started === null ? name === null || name === about.comm : started === about.started_at?.toFixed(3);
}

/** Nothing stands in for a process that was chosen and is not there. @param {Entry[]} [entries] */
export function chosenEntry(entries = state.entries ?? []) {
  const choice = state.process;
  if (!choice) return entries.at(0);
  const matches = entries.filter(({ about }) => isOf(choice, about));
  return matches.find(({ listed }) => listed?.running) ?? matches.at(0);
}

/** The view of another process or report, with what does not depend on that kept. @param {Partial<View>} where */
export function leaveFor(where) {
  const fresh = freshView();
  const tables = { ...state.tables, sites: fresh.tables.sites, types: fresh.tables.types };
  // The reader can come back.
  history.pushState(null, "");
  navigate({ process: null, site: null, type: null, zoom: [], tables, ...where });
}

/** @param {Entry} entry @param {{ site?: string | null, type?: string | null }} [part] */
export function choose(entry, part = {}) {
  const changes = { process: choiceOf(entry), ...part };
  if (entry === chosenEntry()) update(changes);
  else leaveFor(changes);
}

/**
 * Chooses a site or a type from elsewhere on the page, and goes to it. A type of null is the heap.
 * @param {Entry} entry @param {{ site?: string | null, type?: string | null }} part
 */
export function reveal(entry, part) {
  choose(entry, part);
  const within = part.site ? "site" : part.type ? "type" : "type" in part && "heap";
  const panel = document.getElementById((entry.report && within) || "process-card");
  panel?.scrollIntoView({ block: "nearest" });
  panel?.focus({ preventScroll: true });
}

/** @param {Process} report @returns {Site | undefined} */
export const chosenSite = (report) => report.sites.find((site) => site.id === state.site) ?? report.sites[0];

/** @param {Heap} heap @returns {Type | undefined} */
export const chosenType = (heap) => heap.types.find((type) => type.id === state.type) ?? heap.types[0];

/**
 * Remembers a function's result for as long as its argument lives.
 * @template {object} K @template V @param {(key: K) => V} compute @returns {(key: K) => V}
 */
export function remembered(compute) {
  const results = new WeakMap();
  return (key) => results.get(key) ?? results.set(key, compute(key)).get(key);
}

const callers = remembered((/** @type {Process} */ report) => {
  return new Map(report.groups.flatMap((group) => group.sites.map((id) => [id, group.frame])));
});

/**
 * The first frame outside the allocator's wrappers.
 * @param {Process} report
 * @param {Site} site
 * @returns {Frame | undefined}
 */
export const caller = (report, site) => callers(report).get(site.id) ?? site.frames[0];
