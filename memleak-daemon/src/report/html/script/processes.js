// The table of processes.
import { sparkline } from "./chart.js";
import { byId, h, pill } from "./dom.js";
import { ago, fateOf, isPresent, standing, timeToLimit, verdictPill } from "./fate.js";
import { choose, chosenEntry, state } from "./state.js";
import { drawTable } from "./table.js";
import { VERDICTS, bytes, count, growthFigure, rate, roughly, span } from "./words.js";

const PROCESSES_A_PAGE = 6;

/** @param {ResidentPoint} point */
export const inRam = (point) => point.anonymous_bytes + point.file_bytes + point.shared_bytes;

/** @param {Entry} entry */
function resident(entry) {
  const { listed, report } = entry;
  if (fateOf(entry)) return null;
  if (listed) return listed.resident_bytes;
  const last = report?.resident_series.at(-1);
  return last ? inRam(last) : null;
}

/** @param {Entry} entry */
function residentLine(entry) {
  const { listed, report, gist } = entry;
  const tone = (isPresent(entry) ? gist?.verdict : null) ?? (listed?.growing ? "suspect" : "unknown");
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
function tracing(entry) {
  const { gist } = entry;
  const lost = gist && gist.lost_events > 0 && `${count(gist.lost_events)} lost`;
  const how = gist && (gist.census_only ? "no probes" : gist.mode);
  return [lost, how, !fateOf(entry) && standing(entry)].filter(Boolean).join(", ");
}

/** What became of it stands under its name, where a narrow screen still shows it. @param {Entry} entry */
function nameCell(entry) {
  const [{ comm, pid, executable }, fate] = [entry.about, fateOf(entry)];
  const end = fate && standing(entry) + (state.live && fate.at ? ` ${ago(fate.at)}` : "");
  return [
    h("strong", { title: executable }, comm),
    h("span", { class: "soft" }, ` ${pid}`),
    end && h("div", { class: "wrap soft small" }, end),
  ];
}

/** @param {Entry} entry */
function verdictCell(entry) {
  const { gist, listed } = entry;
  if (!gist) return !!listed?.growing && pill("suspect", "growing");
  return verdictPill(gist.verdict, isPresent(entry));
}

/** What its cards say, and where it runs. @param {Entry} entry */
function processWords({ about, listed }) {
  const found = about.findings.flatMap((it) => [it.function, it.location, it.type, it.holder]);
  return [about.executable, listed?.service, listed?.container_name, listed?.pod_name, ...found].join(" ");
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
const residentGrowth = (entry) => (fateOf(entry) ? null : entry.about.resident_growth_bytes_per_second);

/** @type {Column<Entry>[]} */
const PROCESS_COLUMNS = [
  {
    title: "Process",
    width: null,
    cell: nameCell,
    order: ({ about }) => about.comm.toLowerCase(),
  },
  {
    title: "Verdict",
    width: 116,
    cell: verdictCell,
    order: ({ gist }) => (gist ? VERDICTS.indexOf(gist.verdict) : VERDICTS.length),
  },
  {
    title: "Live growth",
    width: 130,
    number: true,
    cell: (entry) =>
      entry.gist && isPresent(entry) ? growthFigure(entry.gist, entry.gist) : h("span", { class: "soft" }, "–"),
    order: (entry) => (isPresent(entry) ? entry.gist?.growth_bytes_per_second : null) ?? -Infinity,
  },
  numbers("Live", 110, (entry) => entry.gist?.live_bytes, bytes, true),
  numbers("Resident", 100, resident, bytes),
  numbers("Resident growth", 140, residentGrowth, rate),
  {
    title: "Trend",
    width: 120,
    number: true,
    text: () => "",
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
  byId("processes-card").hidden = !entries.length;
  byId("processes-search").hidden = entries.length < 2 && !state.tables.processes.search;
  drawTable("processes", {
    columns: PROCESS_COLUMNS,
    rows: entries,
    unseen: processWords,
    size: PROCESSES_A_PAGE,
    empty: "No process matches.",
    chosen: chosenEntry(),
    key: (entry) => entry.key,
    pick: (entry) => choose(entry),
  });
}
