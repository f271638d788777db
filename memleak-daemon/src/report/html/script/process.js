// The chosen process: how it was traced, and how far its figures can be trusted.
import { traceAdvice } from "./advice.js";
import { byId, fill, h, note, notice, pill, prose } from "./dom.js";
import { dated, isPresent, pastWords, standing, verdictPill } from "./fate.js";
import { bytes, count, named, percent, plural, reasonAfter, span } from "./words.js";

/** @param {Process} report */
function estimateText({ mode, overhead, heap }) {
  const how =
    mode === "windowed"
      ? `the heap was probed for ${percent(overhead.observed_ratio)} of the time`
      : "allocations were sampled";
  // A census that has a verdict has seen what windows could not.
  const least = heap && heap.verdict !== "unknown" ? null : overhead.smallest_visible_leak;
  const blocks = least?.objects_per_second ? ` or ${Number(least.objects_per_second.toPrecision(2))} blocks` : "";
  const blind = least && ` A leak of under ${bytes(least.bytes_per_second)}${blocks} a second could have gone unseen.`;
  return `Figures are estimates: ${how}.${blind ?? ""}`;
}

/** @param {Process} report */
function lossText({ lost_events, lost_by_reason }) {
  const reasons = Object.entries(lost_by_reason)
    .filter(([, lost]) => lost > 0)
    .map(([reason, lost]) => `${reason}: ${count(lost)}`);
  return `${plural(lost_events, "event was", "events were")} lost${reasons.length ? ` (${reasons.join(", ")})` : ""}, so figures may be incomplete.`;
}

/** @param {Process} report */
function filterTexts({ filter }) {
  if (!filter) return [];
  return [
    ...(filter.min_age_seconds ? [`Only blocks at least ${span(filter.min_age_seconds)} old are counted.`] : []),
    ...(filter.omitted_sites
      ? [
          `Filters leave out ${plural(filter.omitted_sites, "site")}, ${count(filter.omitted_leaking_sites)} of them leaking.`,
        ]
      : []),
    ...(filter.suppressed.length
      ? [
          `Suppressed: ${filter.suppressed.map(({ pattern, sites, types }) => `${pattern} (${plural(sites, "site")}${types ? `, ${plural(types, "type")}` : ""})`).join(", ")}.`,
        ]
      : []),
  ];
}

/** @param {Entry} entry @param {Process} report */
function traceParts(entry, report) {
  const counted = report.counted_until;
  const facts = [
    `${report.census_only ? "Counted" : "Traced"} for ${span(report.duration_seconds)}${report.from_start ? " from its start" : ""}`,
    standing(entry),
    `allocator: ${report.allocators.join(", ") || "none found"}`,
    report.census_only ? "no probes" : `estimated overhead ${percent(report.overhead.ratio)}`,
    report.executable,
  ];
  return [
    note(facts.filter(Boolean).join(" · ")),
    report.reason && h("p", {}, verdictPill(report.verdict, isPresent(entry)), " ", reasonAfter(report)),
    !!counted &&
      note(`The probes are out. The verdicts, the rates and the heap are from the census of ${dated(counted)}.`),
    report.blind_spot && notice("suspect", `Blind spot: ${report.blind_spot}.`),
    report.ended === "error" && notice("leaking", "The trace could not go on, so the figures end early."),
    report.mode !== "exact" && notice("suspect", estimateText(report)),
    report.lost_events > 0 && notice("leaking", lossText(report)),
    ...report.warnings.map((warning) => notice("suspect", prose(warning))),
    ...filterTexts(report).map((text) => notice("unknown", text)),
  ];
}

/** @param {Entry} entry */
export function drawProcess(entry) {
  const { gist, report } = entry;
  const past = pastWords(entry);
  const exact = gist?.census_only ? "census" : "exact";
  const mode = gist && (gist.mode === "exact" ? pill("unknown", exact) : pill("suspect", `${gist.mode}: estimates`));
  const untraced = () =>
    gist
      ? note("Loading its report…")
      : note("It is watched without probes.", traceAdvice(entry, "To see its call stacks"));
  fill(
    byId("process"),
    h("div", { class: "bar" }, h("h2", {}, named(entry)), mode),
    past &&
      notice(
        "unknown",
        h("strong", {}, `It ${past}.`),
        " What follows is how it stood before that.",
        traceAdvice(entry, "To trace it again"),
      ),
    report ? traceParts(entry, report) : untraced(),
  );
}
