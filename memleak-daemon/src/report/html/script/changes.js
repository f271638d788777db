// The tables of a diff: its processes, and the sites and types that changed.
import { byId, code, fill, h, note, pill } from "./dom.js";
import { stackList } from "./site.js";
import { state, update } from "./state.js";
import { drawTable } from "./table.js";
import { VERDICTS, bytes, label, moment, place, plural, rate, signed, span } from "./words.js";

const CHANGES_A_PAGE = 15;
const RUNS_A_PAGE = 6;

/** @param {Run | null} run */
function runCell(run) {
  if (!run) return h("span", { class: "soft" }, "no report");
  const when = `${span(run.duration_seconds)}${run.started_at ? ` from ${moment(run.started_at)}` : ""}`;
  return [pill(run.verdict), ` ${rate(run.growth_bytes_per_second)}`, h("div", { class: "clip soft small" }, when)];
}

/** @param {ProcessChange[]} processes @param {ProcessChange} chosen */
export function drawRuns(processes, chosen) {
  /** @type {(title: string, side: "old" | "new") => Column<ProcessChange>} */
  const side = (title, side) => ({
    title,
    width: 300,
    cell: (process) => runCell(process[side]),
    order: (process) => process[side]?.growth_bytes_per_second ?? -Infinity,
  });
  /** @type {Column<ProcessChange>} */
  const name = {
    title: "Process",
    width: null,
    cell: ({ comm, pid }) => [h("strong", {}, comm), h("span", { class: "soft" }, ` ${pid}`)],
    order: ({ comm }) => comm.toLowerCase(),
  };
  byId("processes-card").hidden = false;
  drawTable("processes", {
    columns: [name, side("Old", "old"), side("New", "new")],
    rows: processes,
    size: RUNS_A_PAGE,
    empty: "No process matches.",
    chosen,
    key: ({ pid, comm }) => `${pid} ${comm}`,
    pick: (process) => update({ process: choiceOfChange(process), site: null, type: null }),
  });
}

/** @param {ProcessChange} process @returns {Choice} */
export function choiceOfChange({ pid, comm, old, new: later }) {
  return { pid, name: comm, started: (later ?? old)?.started_at.toFixed(3) ?? null };
}

/**
 * Live bytes depend on how long each report ran, so rates come first wherever there are any.
 * @template {Change} Row
 * @param {ProcessChange} process @param {string} title @param {(row: Row) => [string, string]} name
 * @param {string} about goes before an estimate @returns {Column<Row>[]}
 */
function changeColumns(process, title, name, about) {
  /** @type {(title: string, order: (row: Row) => number, spell: (value: number) => string) => Column<Row>} */
  const figure = (title, order, spell) => ({
    title,
    width: 110,
    number: true,
    order,
    cell: (row) => about + spell(order(row)),
  });
  const hasRates = [process.old, process.new].some((run) => run && run.verdict !== "unknown");
  const rates = [
    figure("Old rate", (row) => row.old_growth_bytes_per_second, rate),
    figure("New rate", (row) => row.new_growth_bytes_per_second, rate),
  ];
  const live = [
    figure("Old live", (row) => row.old_live_bytes, bytes),
    figure("New live", (row) => row.new_live_bytes, bytes),
  ];
  const gain = figure("Change", (row) => row.live_bytes_change, signed);
  return [
    {
      title: "Now",
      width: 92,
      cell: ({ verdict }) => (verdict ? pill(verdict) : pill("unknown", "not seen")),
      order: ({ verdict }) => (verdict ? VERDICTS.indexOf(verdict) : VERDICTS.length),
    },
    {
      title,
      width: null,
      cell: (row) => {
        const [first, second] = name(row);
        return [h("div", { class: "clip", title: first }, code(first)), h("div", { class: "clip soft small" }, second)];
      },
      order: (row) => name(row)[0].toLowerCase(),
    },
    ...(!hasRates ? [...live, gain] : process.separate ? rates : [...rates, gain]),
  ];
}

/** @param {ProcessChange} process */
export function drawTypeChanges(process) {
  const { heap } = process;
  byId("counted").hidden = !heap;
  byId("heap").hidden = true;
  if (!heap) return;
  const chosen = heap.types.find(({ id }) => id === state.type) ?? heap.types.at(0);
  drawTable("types", {
    columns: changeColumns(process, "Type", (/** @type {TypeChange} */ type) => [type.label, ""], ""),
    rows: heap.types,
    unseen: (type) => type.id,
    size: CHANGES_A_PAGE,
    empty: heap.types.length ? "No type matches." : "No type changed.",
    chosen,
    key: (type) => type.id,
    pick: (type) => update({ type: type.id }),
  });
  byId("type").hidden = !chosen;
  if (chosen) fill(byId("type"), h("h2", {}, code(chosen.label)), liveChange(chosen, ""));
}

/** @param {Change} change @param {string} about */
function liveChange({ old_live_bytes, new_live_bytes, live_objects_change: objects }, about) {
  const blocks = plural(
    Math.abs(objects),
    objects < 0 ? "block fewer" : "more block",
    objects < 0 ? "blocks fewer" : undefined,
  );
  return note(
    `Live: ${about}${bytes(old_live_bytes)} in the old report, and ${about}${bytes(new_live_bytes)} in the new; ${blocks}.`,
  );
}

/** @param {ProcessChange} process */
export function drawSiteChanges(process) {
  const { sites, mode } = process;
  byId("traced").hidden = !mode;
  byId("flame").hidden = byId("scan").hidden = true;
  const about = mode === "exact" ? "" : "≈";
  const chosen = sites.find(({ id }) => id === state.site) ?? sites.at(0);
  /** @param {SiteChange} site */
  const known = (site) => site.caller ?? site.frames[0];
  drawTable("sites", {
    columns: changeColumns(
      process,
      "Function",
      (/** @type {SiteChange} */ site) => [label(known(site)), place(known(site))],
      about,
    ),
    rows: sites,
    unseen: (site) => [site.id, ...site.frames.flatMap((frame) => [label(frame), place(frame)])].join(" "),
    size: CHANGES_A_PAGE,
    empty: sites.length ? "No site matches." : "No site changed.",
    chosen,
    key: (site) => site.id,
    pick: (site) => update({ site: site.id }),
  });
  byId("site").hidden = !chosen;
  if (!chosen) return;
  const title = h("h2", {}, code(label(known(chosen))));
  fill(
    byId("site"),
    title,
    liveChange(chosen, about),
    h("h3", {}, "Stack, innermost first"),
    stackList(chosen, known(chosen)),
  );
}
