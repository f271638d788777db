// What was found, in plain words. Seeing nothing is never put as there being no leak.
import { byId, code, fill, h, pill } from "./dom.js";
import { findingsOf } from "./evidence.js";
import { nameOf, pooled, shownServices } from "./services.js";
import { reveal, revealType, state, timeToLimit, update } from "./state.js";
import { bytes, isGrave, named, plural, span } from "./words.js";

const SHOWN_AT_FIRST = 3;
const SHOWN_AT_MOST = 60;
const LONGEST_IN_HEADLINE = 48;

/** In the order that they are listed. */
const KINDS = /** @type {const} */ (["leaking", "unreachable", "suspect", "allocator", "growing"]);

/** Of one process, and of several. */
const VERBS = {
  leaking: ["is leaking", "are leaking"],
  unreachable: ["has lost memory", "have lost memory"],
  suspect: ["may be leaking", "may be leaking"],
  allocator: ["has free memory that its allocator keeps", "have free memory that their allocators keep"],
  growing: ["keeps growing", "keep growing"],
};

/** @param {Finding[]} findings gravest first */
function alarm(findings) {
  const [{ kind, of, name, entry }] = findings;
  const alike = findings.filter((finding) => finding.kind === kind);
  const owners = new Set(alike.map((finding) => finding.entry)).size;
  const [one, many] = VERBS[kind];
  if (owners > 1) return `${owners} processes ${many}`;
  // A site and a type may well be the same leak.
  const places = alike.filter((finding) => finding.of === of).length;
  const where =
    places > 1
      ? plural(places, of === "type" ? "type" : "place")
      : of !== "process" && name.length <= LONGEST_IN_HEADLINE && name;
  return `${named(entry)} ${one}${where ? ` in ${where}` : ""}`;
}

/** What became of the process that is worst off, or will. @param {Finding[]} findings */
function outlook(findings) {
  const entries = findings.map((finding) => finding.entry);
  const killed = entries.find(({ gist }) => gist?.ended === "oom");
  if (killed) return `${killed.about.comm} was killed for lack of memory.`;
  const doomed = entries.flatMap((entry) => {
    const seconds = timeToLimit(entry);
    return seconds === null ? [] : { comm: entry.about.comm, seconds };
  });
  const [soonest] = doomed.sort((a, b) => a.seconds - b.seconds);
  return soonest ? `At this rate ${soonest.comm} reaches its memory limit in ${span(soonest.seconds)}.` : null;
}

/**
 * The headline, and the line under it.
 * @param {Finding[]} findings
 * @param {Entry[]} entries
 * @returns {[string, Child[]]}
 */
function summary(findings, entries) {
  const traced = entries.flatMap((entry) => entry.gist ?? []);
  const services = shownServices();
  const grave = services.find((it) => it.verdict === "leaking") ?? services.find((it) => isGrave(it.verdict));
  if (grave && (grave.verdict === "leaking" || findings[0]?.kind !== "leaking")) {
    const name = grave.groups.length === 1 ? nameOf(grave.groups[0]) : "";
    const where = name && name.length <= LONGEST_IN_HEADLINE ? ` in ${name}` : "";
    const [verb] = VERBS[grave.verdict === "leaking" ? "leaking" : "suspect"];
    return [`${grave.name} ${verb}${where}`, [outlook(findings.filter((it) => it.entry.gist?.ended === "oom"))]];
  }
  if (findings.length) return [alarm(findings), [outlook(findings)]];
  if (services.length) return [`${services[0].name}: ${services[0].reason}`, []];
  if (!traced.length) {
    const watched = `Watching ${plural(entries.length, "process", "processes")}; none is seen to keep growing. `;
    return state.live
      ? ["Nothing is being traced", [watched, code("sudo memleak attach PID"), " traces one."]]
      : ["This report holds no processes", []];
  }
  if (entries.some(({ report }) => report?.filter && isGrave(report.verdict))) {
    return ["The filters hide every finding", ["Show the report without them to see what grows."]];
  }
  const blind = entries.find(({ report }) => report?.blind_spot);
  if (blind) return [`${named(blind)} could not be judged`, [`Its blind spot: ${blind.report?.blind_spot}.`]];
  if (entries.every(({ report }) => report?.census_only && (report.heap?.censuses ?? 0) < 2)) {
    const heaps = entries.flatMap(({ report }) => report?.heap ?? []);
    const used = bytes(heaps.reduce((sum, heap) => sum + heap.used_bytes, 0));
    return heaps.length
      ? [`${used} of heap is in use`, ["One census cannot tell a leak from a large heap."]]
      : ["The heap could not be read", ["That says nothing about leaks."]];
  }
  if (entries.every(({ report }) => report && !report.sites.length && !report.heap && !report.filter)) {
    return [
      "No allocations were seen",
      ["That says nothing about leaks: the program may have been idle, or may use an allocator that was not probed."],
    ];
  }
  const longest = span(traced.reduce((most, gist) => Math.max(most, gist.duration_seconds), 0));
  if (!traced.some((gist) => gist.verdict === "stable")) {
    return [
      "Too little has been seen for a verdict",
      [`After ${longest}, it takes more time, or more load on the program.`],
    ];
  }
  return [
    `No ${traced.every((gist) => gist.census_only) ? "type" : "site"} was seen to keep growing in ${longest}`,
    ["A slower leak, or one in code that did not run, would not have shown."],
  ];
}

/** @param {Finding} finding @param {boolean} several whether there are other processes */
function card({ kind, of, entry, name, where, text, why, id }, several) {
  const tone = kind === "leaking" || kind === "unreachable" ? "leaking" : "suspect";
  const context = [where, of === "process" ? `PID ${entry.about.pid}` : several && `in ${named(entry)}`]
    .filter(Boolean)
    .join(" ");
  const click = () => (of === "type" || kind === "allocator" ? revealType(entry, id) : reveal(entry, id));
  const attributes = { class: `finding ${tone}`, "data-key": `${entry.key} ${of} ${id}`, click };
  return h(
    "li",
    {},
    h(
      "button",
      attributes,
      h(
        "span",
        { class: "clip", title: name },
        pill(tone, kind),
        " ",
        code(name),
        " ",
        h("span", { class: "soft small" }, context),
      ),
      h("span", {}, text),
      h("span", { class: "soft small" }, why),
    ),
  );
}

/** @param {Entry[]} entries */
export function drawFindings(entries) {
  const findings = pooled(entries.flatMap(findingsOf).sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind)));
  const [headline, detail] = summary(findings, entries);
  const shown = findings.slice(0, state.allFindings ? SHOWN_AT_MOST : SHOWN_AT_FIRST);
  const estimated = entries.some(({ gist }) => gist && gist.mode !== "exact");
  const lost = entries.reduce((sum, { gist }) => sum + (gist?.lost_events ?? 0), 0);
  const toggle = { class: "link", "data-key": "more", click: () => update({ allFindings: !state.allFindings }) };
  const more = state.allFindings ? "Show fewer" : `Show more of the ${plural(findings.length, "finding")}`;
  const title = h("h1", {}, headline);
  document.title = `${title.textContent} · memleak`;
  fill(
    byId("findings"),
    title,
    h(
      "p",
      { class: "soft" },
      detail,
      estimated && " Figures marked ≈ are estimates.",
      lost > 0 && ` ${plural(lost, "event was", "events were")} lost.`,
    ),
    shown.length > 0 &&
      h(
        "ul",
        {},
        shown.map((finding) => card(finding, entries.length > 1)),
      ),
    findings.length > SHOWN_AT_FIRST && h("p", {}, h("button", toggle, more)),
  );
}
