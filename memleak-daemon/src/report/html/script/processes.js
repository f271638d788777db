// The table of processes.
import { sparkline } from "./chart.js";
import { byId, h, pill } from "./dom.js";
import { choose, chosenEntry, state, timeToLimit } from "./state.js";
import { drawTable } from "./table.js";
import { VERDICTS, bytes, count, ending, growthFigure, rate, roughly, span } from "./words.js";

const PROCESSES_A_PAGE = 6;

/** @param {ResidentPoint} point */
export const inRam = (point) => point.anonymous_bytes + point.file_bytes + point.shared_bytes;

/** @param {Entry} entry */
function resident({ listed, report }) {
  if (listed?.running) return listed.resident_bytes;
  const last = report?.resident_series.at(-1);
  return last ? inRam(last) : null;
}

/** @param {Entry} entry */
function residentLine({ listed, report, gist }) {
  const tone = gist?.verdict ?? (listed?.growing ? "suspect" : "unknown");
  const series = report?.resident_series ?? [];
  return listed
    ? sparkline(listed.anonymous_history, tone)
    : sparkline(
        series.map(inRam),
        tone,
        series.map((point) => point.seconds),
      );
}

/** @param {Entry} entry */
function tracing({ gist }) {
  if (!gist) return "only watched";
  return [
    gist.lost_events > 0 && `${count(gist.lost_events)} lost`,
    gist.census_only ? "no probes" : gist.mode,
    ending(gist),
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * A column of numbers that some rows lack.
 * @param {string} title @param {number} width @param {(entry: Entry) => number | null | undefined} value
 * @param {(value: number) => string} spell @param {boolean} [traced] whether tracing gave them
 * @returns {Column<Entry>}
 */
function numbers(title, width, value, spell, traced = false) {
  /** @param {Entry} entry */
  const cell = (entry) => {
    const number = value(entry);
    return number == null
      ? h("span", { class: "soft" }, "–")
      : (traced && entry.gist ? roughly(entry.gist) : "") + spell(number);
  };
  return { title, width, number: true, cell, order: (entry) => value(entry) ?? -Infinity };
}

/** @param {Entry} entry */
const residentGrowth = (entry) => entry.about.resident_growth_bytes_per_second;

/** @type {Column<Entry>[]} */
const PROCESS_COLUMNS = [
  {
    title: "Process",
    width: null,
    cell: ({ about }) => [
      h("strong", { title: about.executable }, about.comm),
      h("span", { class: "soft" }, ` ${about.pid}`),
    ],
    order: ({ about }) => about.comm.toLowerCase(),
  },
  {
    title: "Verdict",
    width: 100,
    cell: ({ gist, listed }) => (gist ? pill(gist.verdict) : !!listed?.growing && pill("suspect", "growing")),
    order: ({ gist }) => (gist ? VERDICTS.indexOf(gist.verdict) : VERDICTS.length),
  },
  {
    title: "Live growth",
    width: 130,
    number: true,
    cell: ({ gist }) => (gist ? growthFigure(gist, gist) : h("span", { class: "soft" }, "–")),
    order: ({ gist }) => gist?.growth_bytes_per_second ?? -Infinity,
  },
  numbers("Live", 110, (entry) => entry.gist?.live_bytes, bytes, true),
  numbers("Resident", 100, resident, bytes),
  numbers("Resident growth", 140, residentGrowth, rate),
  {
    title: "Trend",
    width: 120,
    number: true,
    cell: residentLine,
    order: (entry) => residentGrowth(entry) ?? -Infinity,
  },
  numbers("Limit in", 90, timeToLimit, span),
  {
    title: "Tracing",
    width: 240,
    cell: (entry) => h("span", { class: "soft", title: tracing(entry) }, tracing(entry)),
    order: tracing,
  },
];

/** @param {Entry[]} entries */
export function drawProcesses(entries) {
  const search = state.processTable.search.trim().toLowerCase();
  byId("processes-card").hidden = !entries.length;
  byId("process-search").hidden = entries.length <= PROCESSES_A_PAGE && !search;
  drawTable("processes", {
    columns: PROCESS_COLUMNS,
    rows: entries.filter(({ about }) => `${about.comm} ${about.pid}`.toLowerCase().includes(search)),
    view: state.processTable,
    size: PROCESSES_A_PAGE,
    empty: "No process matches.",
    chosen: chosenEntry(),
    key: (entry) => entry.key,
    pick: (entry) => choose(entry, null),
  });
}
