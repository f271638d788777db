// What was found, in plain words. Seeing nothing is never put as there being no leak.
import { byId, code, fill, h, pill } from "./dom.js";
import { caller, reveal, state, timeToLimit, update } from "./state.js";
import { beforeRoot, bytes, label, lostBytes, named, place, plural, roughly, span } from "./words.js";

const SHOWN_AT_FIRST = 3;
const SHOWN_AT_MOST = 60;
const LONGEST_IN_HEADLINE = 48;

/** In the order that they are listed. */
const KINDS = /** @type {const} */ (["leaking", "unreachable", "suspect", "growing"]);

/** Of one process, and of several. */
const VERBS = {
  leaking: ["is leaking", "are leaking"],
  unreachable: ["has lost memory", "have lost memory"],
  suspect: ["may be leaking", "may be leaking"],
  growing: ["keeps growing", "keep growing"],
};

/**
 * @typedef {{ kind: typeof KINDS[number], entry: Entry, name: string, where: string, text: string,
 *   why: string, site: string | null }} Finding
 */

/** @param {Gist} gist @param {number} perSecond @param {number} held */
function growthText(gist, perSecond, held, subject = "It") {
  const about = roughly(gist);
  const holds = `${about}${bytes(held)}`;
  if (perSecond < 0.5) return `${subject} holds ${holds}.`;
  return `${subject} grows by ${about}${bytes(perSecond)}/s, or ${about}${bytes(perSecond * 3600)} an hour, and holds ${holds}.`;
}

/** @param {Entry} entry @param {Process} report @returns {Finding[]} */
function fromReport(entry, report) {
  const sites = new Map(report.sites.map((site) => [site.id, site]));
  return report.groups.flatMap((group) => {
    const members = group.sites.flatMap((id) => sites.get(id) ?? []);
    const lost = members.reduce((sum, site) => sum + lostBytes(site), 0);
    const kind =
      group.verdict === "leaking" ? "leaking" : lost ? "unreachable" : group.verdict === "suspect" ? "suspect" : null;
    if (!kind || !members.length) return [];
    const site = (kind === "unreachable" && members.find(lostBytes)) || members[0];
    const holder = site.held_by?.find(({ root_kind }) => root_kind !== "unknown");
    const text = [
      kind !== "unreachable" && growthText(report, group.growth_bytes_per_second, group.verdict_live_bytes),
      lost
        ? `Nothing points to ${roughly(report)}${bytes(lost)} that it allocated.`
        : holder && `${holder.inferred ? "Probably held" : "Held"} by ${beforeRoot(holder.root_kind)}${holder.root}.`,
    ];
    const why = kind === "unreachable" ? "" : group.reason;
    return {
      kind,
      entry,
      name: label(group.frame),
      where: place(caller(report, site)),
      text: text.filter(Boolean).join(" "),
      why,
      site: site.id,
    };
  });
}

/** @param {Entry} entry @returns {Finding[]} */
function findingsOf(entry) {
  const { report, listed, about } = entry;
  const found = report ? fromReport(entry, report) : [];
  const trace = listed?.trace;
  const bare = { entry, where: "", why: "", site: null };
  if (!report && trace?.function && (trace.verdict === "leaking" || trace.verdict === "suspect")) {
    const text = growthText(trace, trace.growth_bytes_per_second, trace.live_bytes, "The process's traced memory");
    found.push({ ...bare, kind: trace.verdict, name: trace.function, text });
  }
  const hidden = report?.filter?.omitted_sites || report?.filter?.suppressed.length;
  if (!found.length && !hidden && (listed ? listed.growing : timeToLimit(entry) !== null)) {
    const text = `Its resident memory grows by ${bytes(about.resident_growth_bytes_per_second ?? 0)}/s.`;
    const why = entry.gist
      ? "No site in this report is judged to account for it."
      : `It is not traced. To find out why it grows: sudo memleak attach ${about.pid}`;
    found.push({ ...bare, kind: "growing", name: about.comm, text, why });
  }
  return found;
}

/** @param {Finding[]} findings gravest first */
function alarm(findings) {
  const [{ kind, name, entry }] = findings;
  const alike = findings.filter((finding) => finding.kind === kind);
  const owners = new Set(alike.map((finding) => finding.entry)).size;
  const [one, many] = VERBS[kind];
  if (owners > 1) return `${owners} processes ${many}`;
  const where =
    alike.length > 1 ? plural(alike.length, "place") : kind !== "growing" && name.length <= LONGEST_IN_HEADLINE && name;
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
  if (findings.length) return [alarm(findings), [outlook(findings)]];
  if (!traced.length) {
    const watched = `Watching ${plural(entries.length, "process", "processes")}; none is seen to keep growing. `;
    return state.live
      ? ["Nothing is being traced", [watched, code("sudo memleak attach PID"), " traces one."]]
      : ["This report holds no processes", []];
  }
  if (entries.some(({ report }) => report?.filter && report.verdict !== "stable" && report.verdict !== "unknown")) {
    return ["The filters hide every finding", ["Show the report without them to see what grows."]];
  }
  if (entries.every(({ report }) => report && !report.sites.length && !report.filter)) {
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
    `No site was seen to keep growing in ${longest}`,
    ["A slower leak, or one in code that did not run, would not have shown."],
  ];
}

/** @param {Finding} finding @param {boolean} several whether there are other processes */
function card({ kind, entry, name, where, text, why, site }, several) {
  const tone = kind === "leaking" || kind === "unreachable" ? "leaking" : "suspect";
  const context = [where, kind === "growing" ? `PID ${entry.about.pid}` : several && `in ${named(entry)}`]
    .filter(Boolean)
    .join(" ");
  const attributes = { class: `finding ${tone}`, "data-key": `${entry.key} ${site}`, click: () => reveal(entry, site) };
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
  const findings = entries.flatMap(findingsOf).sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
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
