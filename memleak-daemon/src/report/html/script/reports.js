// The daemon's saved reports.
import { byId, h } from "./dom.js";
import { fateWords, verdictPill } from "./fate.js";
import { leaveFor, state } from "./state.js";
import { drawTable } from "./table.js";
import { VERDICTS, moment, reasonAfter, span } from "./words.js";

const REPORTS_A_PAGE = 5;

/** @param {SavedReport} report */
const endOf = ({ fate, started_at, duration_seconds }) => fate?.at || started_at + duration_seconds;

/** @param {SavedReport} report */
function happened({ fate, ended, census_only }) {
  if (fate) return fateWords(fate);
  if (ended === "error") return "stopped by an error";
  return !ended ? "the daemon stopped" : census_only ? "counting ended" : "tracing ended";
}

/** @type {Column<SavedReport>[]} */
const REPORT_COLUMNS = [
  {
    title: "Process",
    width: 200,
    cell: ({ comm, pid, name }) => [h("strong", { title: name }, comm), h("span", { class: "soft" }, ` ${pid}`)],
    order: ({ comm }) => comm.toLowerCase(),
  },
  { title: "What happened", width: 240, cell: happened, order: happened },
  { title: "When", width: 200, cell: (report) => moment(endOf(report)), order: endOf },
  {
    title: "Length",
    width: 80,
    number: true,
    cell: (report) => span(report.duration_seconds),
    order: (report) => report.duration_seconds,
  },
  {
    title: "Verdict",
    width: null,
    cell: (report) => [
      verdictPill(report.verdict, false),
      h("span", { class: "soft", title: report.reason }, ` ${reasonAfter(report)}`),
    ],
    order: ({ verdict }) => VERDICTS.indexOf(verdict),
  },
];

export function drawReports() {
  const rows = state.listing?.saved ?? [];
  byId("reports-card").hidden = !rows.length;
  drawTable("reports", {
    columns: REPORT_COLUMNS,
    rows,
    unseen: (report) => report.name,
    size: REPORTS_A_PAGE,
    empty: "No saved report matches.",
    chosen: rows.find(({ name }) => name === state.saved),
    key: (report) => report.name,
    pick: (report) => leaveFor({ saved: report.name }),
  });
}
