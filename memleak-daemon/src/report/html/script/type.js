// One type: its figures, the ages of its blocks, what points to them and who holds them.
import { scanAdvice } from "./advice.js";
import { chart } from "./chart.js";
import { byId, code, figures, fill, h, note, pill } from "./dom.js";
import { isPresent, verdictPill } from "./fate.js";
import { holderLines } from "./holders.js";
import { partLink } from "./path.js";
import { caller } from "./state.js";
import { bytes, label, percent, plural, rate, referrerPlace, span, typeTitle } from "./words.js";

/** @param {string} title @param {Child[][]} lines */
const listing = (title, lines) =>
  lines.length > 0 && [
    h("h3", {}, title),
    h(
      "ul",
      { class: "holders" },
      lines.map((line) => h("li", {}, line)),
    ),
  ];

/** @param {Type} type */
function ages({ ages: bands }) {
  const rows = bands
    .filter((band) => band.live_bytes > 0)
    .map(({ at_least_seconds: age, live_bytes }) => [
      age > 0 ? `${span(age)} or more` : "Newer",
      `≈${bytes(live_bytes)}`,
    ]);
  const list = h("div", { class: "ages" }, figures("ledger", Object.fromEntries(rows)));
  return rows.length > 0 && [h("h3", {}, "Live blocks by age"), list];
}

/** @param {Entry} entry @param {Type} type */
function whoHolds(entry, type) {
  const { held_by: holders, unreachable_bytes: lost } = type;
  if (!holders) return [h("h3", {}, "Holders"), note("Not scanned.", scanAdvice(entry))];
  const loss = lost ? [[h("strong", {}, bytes(lost)), " ", pill("leaking", "unreachable")]] : [];
  return listing("Holders", [...loss, ...holderLines(entry, "", holders, typeTitle(type))]);
}

/** @param {Entry} entry @param {Process} report @param {Heap} heap @param {Type} type */
export function drawType(entry, report, heap, type) {
  const panel = byId("type");
  const [judged, margin] = [heap.censuses > 1, type.growth_uncertainty_bytes_per_second ?? 0];
  const values = type.live_bytes_series;
  const plot = { seconds: heap.series_seconds, layers: [{ name: "live", colour: `var(--${type.verdict})`, values }] };
  const referrers = type.pointed_from.map((referrer) => [
    h("strong", {}, `≈${percent(referrer.share)}`),
    " from ",
    code(referrerPlace(referrer, type)),
  ]);
  const sites = report.sites.filter((site) => type.sites.includes(site.id));
  fill(
    panel,
    h(
      "div",
      { class: "bar" },
      h("h2", {}, code(typeTitle(type))),
      judged && verdictPill(type.verdict, isPresent(entry)),
    ),
    note(type.reason),
    figures("figures", {
      [`Growth${margin >= 0.5 ? `, ± ${rate(margin)}` : ""}`]: judged && rate(type.growth_bytes_per_second),
      "Blocks a second": judged && `${Number(type.growth_objects_per_second.toPrecision(3))}`,
      [`Live, in ${plural(type.live_objects, "block")}`]: bytes(type.live_bytes),
      "Of the heap": percent(type.live_bytes / (heap.used_bytes || 1)),
    }),
    values.length > 1 &&
      values.length === plot.seconds.length &&
      chart(plot, panel.clientWidth - 32, 110, "Live bytes"),
    listing(
      "Allocated at",
      sites.map((site) => [partLink(entry, site.id, label(caller(report, site)))]),
    ),
    listing("Pointed to", referrers),
    whoHolds(entry, type),
    ages(type),
    h("h3", {}, "Details"),
    note(`Type ${type.id} · ${type.allocator} · usually ${bytes(type.block_bytes)} a block`),
  );
}
