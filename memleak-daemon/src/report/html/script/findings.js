// What was found, in plain words. Seeing nothing is never put as there being no leak.
import { drawCard } from "./cards.js";
import { byId, fill, h } from "./dom.js";
import { cardsOf } from "./evidence.js";
import { fateOf, isPresent, pastWords, remoteness, timeToLimit } from "./fate.js";
import { isServing, nameOf, pooled, shownServices } from "./services.js";
import { state, update } from "./state.js";
import { bytes, isGrave, named, plural, span } from "./words.js";

const SHOWN_AT_FIRST = 3;
const SHOWN_AT_MOST = 60;
const LONGEST_IN_HEADLINE = 48;

/** In the order that they are listed. */
const KINDS = /** @type {const} */ (["leaking", "unreachable", "suspect", "allocator", "growing"]);

/** Of one process and of several, in the present and then in the past. */
const VERBS = {
  leaking: ["is leaking", "are leaking", "was leaking", "were leaking"],
  unreachable: ["has lost memory", "have lost memory", "had lost memory", "had lost memory"],
  suspect: ["may be leaking", "may be leaking", "may have been leaking", "may have been leaking"],
  allocator: [
    "has free memory that its allocator keeps",
    "have free memory that their allocators keep",
    "had free memory that its allocator kept",
    "had free memory that their allocators kept",
  ],
  growing: ["keeps growing", "keep growing", "kept growing", "kept growing"],
};

/** @param {Card["kind"]} kind @param {boolean} now @param {boolean} several */
const verb = (kind, now, several) => VERBS[kind][(now ? 0 : 2) + (several ? 1 : 0)];

/** @param {Card[]} cards gravest first */
function alarm(cards) {
  const [{ kind, finding, name, entry }] = cards;
  const now = isPresent(entry);
  const alike = cards.filter((card) => card.kind === kind && isPresent(card.entry) === now);
  const owners = new Set(alike.map((card) => card.entry)).size;
  if (owners > 1) return `${owners} processes ${verb(kind, now, true)}`;
  // A site and a type may well be the same leak.
  const places = alike.filter((card) => !card.finding?.site === !finding?.site).length;
  const where =
    places > 1
      ? plural(places, finding?.site ? "place" : "type")
      : finding && name.length <= LONGEST_IN_HEADLINE && name;
  return `${named(entry)} ${verb(kind, now, false)}${where ? ` in ${where}` : ""}`;
}

/** @param {Entry | undefined} entry */
const pastSentence = (entry) => (entry && pastWords(entry) ? `${named(entry)} ${pastWords(entry)}. ` : null);

/** @param {Entry[]} entries */
const killedAmong = (entries) => entries.find((entry) => fateOf(entry)?.how === "oom");

/** What will become of the process that is worst off, or did. @param {Card[]} cards @param {Entry[]} all */
function outlook(cards, all) {
  const entries = cards.map((card) => card.entry);
  const doomed = entries.flatMap((entry) => {
    const seconds = timeToLimit(entry);
    return seconds === null ? [] : { comm: entry.about.comm, seconds };
  });
  const [soonest] = doomed.sort((a, b) => a.seconds - b.seconds);
  return [
    soonest ? `At this rate ${soonest.comm} reaches its memory limit in ${span(soonest.seconds)}. ` : null,
    pastSentence(killedAmong(all) ?? entries[0]),
  ];
}

/**
 * The headline, and the line under it.
 * @param {Card[]} cards
 * @param {Entry[]} entries
 * @returns {[string, Child[]]}
 */
function summary(cards, entries) {
  const first = cards.at(0);
  const isUrgent = !!first && isPresent(first.entry);
  // One that has ended gives way to a process that runs.
  const services = shownServices().filter((it) => isServing(it) || !isUrgent);
  const grave = services.find((it) => it.verdict === "leaking") ?? services.find((it) => isGrave(it.verdict));
  if (grave && (grave.verdict === "leaking" || first?.kind !== "leaking")) {
    const name = grave.groups.length === 1 ? nameOf(grave.groups[0]) : "";
    const where = name && name.length <= LONGEST_IN_HEADLINE ? ` in ${name}` : "";
    const words = verb(grave.verdict === "leaking" ? "leaking" : "suspect", isServing(grave), false);
    return [`${grave.name} ${words}${where}`, [pastSentence(killedAmong(entries))]];
  }
  if (first) return [alarm(cards), outlook(cards, entries)];
  const [headline, detail] = quiet(entries, services);
  return [headline, [pastSentence(killedAmong(entries) ?? entries.find(({ gist }) => gist)), ...detail]];
}

/** The same with no finding. @param {Entry[]} entries @param {Service[]} services @returns {[string, Child[]]} */
function quiet(entries, services) {
  const traced = entries.flatMap((entry) => entry.gist ?? []);
  if (services.length) return [`${services[0].name}: ${services[0].reason}`, []];
  if (!traced.length) {
    const watched = `Watching ${plural(entries.length, "process", "processes")}; none is seen to keep growing. `;
    return state.live && !state.saved
      ? ["Nothing is being traced", [watched, "Choose one to see how to trace it."]]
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

/** @param {Entry[]} entries */
export function drawFindings(entries) {
  // A worker that has been replaced still speaks for a service that runs.
  const serving = new Set(
    shownServices()
      .filter(isServing)
      .flatMap((service) => service.pids),
  );
  /** @param {Card} card */
  const distance = ({ entry }) => (serving.has(entry.about.pid) ? 0 : remoteness(entry));
  /** @type {(a: Card, b: Card) => number} */
  const order = (a, b) => distance(a) - distance(b) || KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind);
  const findings = pooled(entries.flatMap(cardsOf).sort(order));
  const [headline, detail] = summary(findings, entries);
  const shown = findings.slice(0, state.allFindings ? SHOWN_AT_MOST : SHOWN_AT_FIRST);
  const estimated =
    shown.some(({ finding }) => finding?.estimated) || entries.some(({ gist }) => gist && gist.mode !== "exact");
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
        shown.map((finding) => drawCard(finding, entries.length > 1)),
      ),
    findings.length > SHOWN_AT_FIRST && h("p", {}, h("button", toggle, more)),
  );
}
