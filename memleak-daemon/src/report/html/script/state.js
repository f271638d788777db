// What is known, and what the reader has chosen. The choice is also kept in the address.

/** @returns {TableState} */
const freshTable = () => ({ search: "", sort: null, ascending: false, page: 0 });

const address = new URLSearchParams(location.hash.slice(1));

export const state = {
  /** Whether a daemon serves the page. */
  live: false,
  paused: false,
  /** Null until the first answer. @type {Entry[] | null} */
  entries: null,
  /** @type {Service[]} */
  services: [],
  /** When the entries were true. @type {Date | null} */
  time: null,
  /** @type {string[]} */
  trouble: [],
  /** The time between the points of a watched process's history. */
  intervalSeconds: 0,
  process: address.get("process"),
  site: address.get("site"),
  type: address.get("type"),
  processTable: freshTable(),
  siteTable: freshTable(),
  typeTable: freshTable(),
  allFindings: false,
  /** @type {"live_bytes" | "growth_bytes_per_second"} */
  flameOf: "live_bytes",
  /** The labels from the root down to the frame that fills the flame graph. @type {string[]} */
  zoom: [],
};

/** Changes the state, and has the page drawn again. @param {Partial<typeof state>} changes */
export function update(changes = {}) {
  Object.assign(state, changes);
  dispatchEvent(new Event("redraw"));
}

/** @param {Entry} entry @param {{ site: string | null } | { type: string | null }} part */
function choosePart(entry, part) {
  const other = entry.key !== state.process;
  const { site, type } = { ...(other ? { site: null, type: null } : state), ...part };
  location.replace(`#${new URLSearchParams({ process: entry.key, ...(site && { site }), ...(type && { type }) })}`);
  update({
    process: entry.key,
    site,
    type,
    ...(other && { siteTable: freshTable(), typeTable: freshTable(), zoom: [] }),
  });
  if (other) dispatchEvent(new Event("refetch"));
}

/** @param {Entry} entry @param {string | null} site */
export const choose = (entry, site) => choosePart(entry, { site });

/** @param {Entry} entry @param {string | null} type */
export const chooseType = (entry, type) => choosePart(entry, { type });

/** @param {string} id */
function goTo(id) {
  const panel = document.getElementById(id);
  panel?.scrollIntoView({ block: "nearest" });
  panel?.focus({ preventScroll: true });
}

/**
 * Chooses a site from elsewhere on the page, and goes to it.
 * @param {Entry} entry
 * @param {string | null} site
 */
export function reveal(entry, site) {
  choose(entry, site);
  goTo(entry.report && site ? "site" : "process-card");
}

/** The same for a type or, with none, for the heap. @param {Entry} entry @param {string | null} type */
export function revealType(entry, type) {
  chooseType(entry, type);
  goTo(!entry.report ? "process-card" : type ? "type" : "heap");
}

export const chosenEntry = () => state.entries?.find((entry) => entry.key === state.process) ?? state.entries?.[0];

/** @param {Process} report @returns {Site | undefined} */
export const chosenSite = (report) => report.sites.find((site) => site.id === state.site) ?? report.sites[0];

/** @param {Heap} heap @returns {Type | undefined} */
export const chosenType = (heap) => heap.types.find((type) => type.id === state.type) ?? heap.types[0];

/** Null also for a program that is gone, whatever its last trend. @param {Entry} entry */
export function timeToLimit({ about, listed, gist }) {
  const running = listed?.running ?? !(gist?.ended === "exit" || gist?.ended === "exec" || gist?.ended === "oom");
  return running ? about.time_to_limit_seconds : null;
}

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
