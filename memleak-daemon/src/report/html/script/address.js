// The address holds the whole view, so that whoever is sent it sees the same.
import { freshView } from "./state.js";

/** @type {[string, Measure][]} */
const MEASURES = [
  ["live", "live_bytes"],
  ["growth", "growth_bytes_per_second"],
  ["cpu", "samples"],
];

/** @param {string} hash @returns {View} */
export function viewOf(hash) {
  const given = new URLSearchParams(hash.slice(1));
  const { tables } = freshView();
  for (const [id, table] of Object.entries(tables)) {
    const sort = given.get(`${id}.sort`);
    table.search = given.get(`${id}.search`) ?? "";
    table.sort = sort?.replace(/^-/, "") ?? null;
    table.ascending = !!sort && !sort.startsWith("-");
    table.page = Math.max(0, parseInt(given.get(`${id}.page`) ?? "") - 1 || 0);
  }
  const pid = parseInt(given.get("process") ?? "");
  return {
    process: pid >= 0 ? { pid, name: given.get("name"), started: given.get("started") } : null,
    saved: given.get("saved"),
    site: given.get("site"),
    type: given.get("type"),
    tables,
    allFindings: given.get("findings") === "all",
    flameOf: MEASURES.find(([name]) => name === given.get("flame"))?.[1] ?? null,
    zoom: given.getAll("zoom"),
  };
}

/** Defaults are left out. @param {View} view */
function hashOf({ process, saved, site, type, tables, allFindings, flameOf, zoom }) {
  const pairs = [
    ["saved", saved],
    ["process", process && `${process.pid}`],
    ["name", process?.name],
    ["started", process?.started],
    ["site", site],
    ["type", type],
    ...Object.entries(tables).flatMap(([id, { search, sort, ascending, page }]) => [
      [`${id}.search`, search],
      [`${id}.sort`, sort && (ascending ? sort : `-${sort}`)],
      [`${id}.page`, page > 0 && `${page + 1}`],
    ]),
    ["findings", allFindings && "all"],
    ["flame", MEASURES.find(([, measure]) => measure === flameOf)?.[0]],
    ...zoom.map((name) => ["zoom", name]),
  ];
  return `${new URLSearchParams(/** @type {string[][]} */ (pairs.filter(([, value]) => value)))}`;
}

/** @param {View} view */
export function writeAddress(view) {
  const hash = hashOf(view);
  if (hash !== location.hash.slice(1)) history.replaceState(null, "", `#${hash}`);
}
