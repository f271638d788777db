// The table of the chosen process's sites.
import { sparkline } from "./chart.js";
import { code, h, pill } from "./dom.js";
import { caller, choose, chosenSite } from "./state.js";
import { drawTable } from "./table.js";
import { VERDICTS, bytes, count, growthFigure, label, holderWords, place, roughly } from "./words.js";

const SITES_A_PAGE = 15;

/** What its own panel and its card say. @param {Site} site */
function siteWords({ id, kind, reason, frames, held_by, scan, threads, types, unreachable_bytes }) {
  const stack = frames.map((frame) => `${label(frame)} ${frame.file ?? ""}:${frame.line ?? ""} ${frame.module ?? ""}`);
  const names = [...threads, ...types].map(({ name }) => name);
  return [id, kind, reason, scan?.class, holderWords(held_by, unreachable_bytes), ...names, ...stack].join(" ");
}

/**
 * Whether a frame is the one that a site is known by.
 * @param {Frame} frame
 * @param {Frame | undefined} known
 */
export const sameCall = (frame, known) => label(frame) === label(known);

/** @param {Process} report @param {Site} site */
function siteName(report, site) {
  const known = caller(report, site);
  const at = site.frames.findIndex((frame) => sameCall(frame, known));
  const from = site.frames[at + 1];
  // Sites that share a function differ in who calls it.
  const context = [place(site.frames[at]), site.kind === "mmap" && "mmap", from && `from ${label(from)}`]
    .filter(Boolean)
    .join(" · ");
  return [label(known), context];
}

/** @param {string[]} lines */
const siteCell = ([name, context]) => [
  h("div", { class: "clip", title: name }, code(name)),
  h("div", { class: "clip soft small" }, context),
];

/** @param {Process} report @returns {Column<Site>[]} */
function siteColumns(report) {
  const about = roughly(report);
  /** @param {Site} site */
  const trend = (site) => sparkline(site.live_bytes_series, site.verdict, report.series_seconds);
  /** @param {Site} site */
  const speed = (site) => site.growth_bytes_per_second;
  return [
    {
      title: "Verdict",
      width: 92,
      cell: (site) => pill(site.verdict),
      text: (site) => site.verdict,
      order: (site) => VERDICTS.indexOf(site.verdict),
    },
    {
      title: "Function",
      width: null,
      cell: (site) => siteCell(siteName(report, site)),
      text: (site) => siteName(report, site).join(" "),
      order: (site) => label(caller(report, site)).toLowerCase(),
    },
    { title: "Growth", width: 116, number: true, cell: (site) => growthFigure(report, site), order: speed },
    {
      title: "Live",
      width: 100,
      number: true,
      cell: (site) => about + bytes(site.live_bytes),
      order: (site) => site.live_bytes,
    },
    {
      title: "Blocks",
      width: 90,
      number: true,
      cell: (site) => about + count(site.live_objects),
      order: (site) => site.live_objects,
    },
    {
      title: "Trend",
      width: 80,
      number: true,
      text: () => "",
      cell: trend,
      order: (site) => speed(site) / (site.live_bytes || Infinity),
    },
  ];
}

/** @param {Entry} entry @param {Process} report */
export function drawSites(entry, report) {
  drawTable("sites", {
    columns: siteColumns(report),
    rows: report.sites,
    unseen: siteWords,
    size: SITES_A_PAGE,
    empty: "No site matches.",
    chosen: chosenSite(report),
    key: (site) => site.id,
    pick: (site) => choose(entry, { site: site.id }),
  });
}
