// What changed between two reports: which leaks are new, which remain and which are gone.
import { cardHead, holderText } from "./cards.js";
import { choiceOfChange, drawRuns, drawSiteChanges, drawTypeChanges } from "./changes.js";
import { byId, code, figures, fill, h, note, notice, pill } from "./dom.js";
import { state, update } from "./state.js";
import { atLeast, bytes, count, plural, rate, signed } from "./words.js";

const LEAKS_AT_FIRST = 12;
const LEAKS_AT_MOST = 300;

/** In the order that they are listed. @type {Record<LeakChange["change"], { tone: Verdict, mark: string, one: string, many: string }>} */
const CHANGES = {
  new: { tone: "leaking", mark: "new", one: "is new", many: "are new" },
  remains: { tone: "suspect", mark: "remains", one: "remains", many: "remain" },
  unjudged: { tone: "unknown", mark: "not judged", one: "could not be judged", many: "could not be judged" },
  gone: { tone: "stable", mark: "gone", one: "is gone", many: "are gone" },
};

/** @param {LeakChange[]} leaks @param {ProcessChange[]} processes @returns {[string, string]} */
function diffSummary(leaks, processes) {
  const tallies = Object.entries(CHANGES)
    .map(([change, words]) => ({ ...words, number: leaks.filter((leak) => leak.change === change).length }))
    .filter(({ number }) => number > 0)
    .map(({ number, one, many }, at) => `${at ? count(number) : plural(number, "leak")} ${number > 1 ? many : one}`);
  if (tallies.length)
    return [tallies.join(", "), "Leaks are compared by rate, so a shorter trace is not taken for a fix."];
  if (!processes.length) return ["Neither file holds a process", ""];
  const isJudged = processes.every((it) => [it.old, it.new].every((run) => run && run.verdict !== "unknown"));
  return isJudged
    ? ["Neither report names a leak", "A slower leak, or one in code that did not run, would not have shown."]
    : ["What changed from the old file to the new", "Not all of it has a verdict, so this says nothing about leaks."];
}

/** @param {ProcessChange} process @param {LeakChange} leak @param {boolean} several */
function leakCard(process, leak, several) {
  const { change, finding, old_growth_bytes_per_second: old, new_growth_bytes_per_second: now } = leak;
  const { tone, mark } = CHANGES[change];
  const name = finding.function ?? finding.type ?? "blocks of many types";
  const about = finding.estimated ? "≈" : "";
  // The finding is the new report's, if that has it.
  const own = (/** @type {number} */ speed) => (atLeast(finding) || about) + rate(speed);
  const absent = change === "gone" ? "not seen to leak" : "too little seen to say";
  const before = old === null ? "not seen to leak" : now === null ? own(old) : about + rate(old);
  const click = () => update({ process: choiceOfChange(process), site: finding.site, type: finding.type_id });
  const title = h(
    "button",
    { class: "name", title: name, "data-key": `${process.pid} ${name} ${finding.site}`, click },
    code(name),
  );
  return h(
    "li",
    { class: `finding ${tone}` },
    cardHead(pill(tone, mark), title, [finding.location, several && `in ${process.comm} (${process.pid})`]),
    h("p", {}, "Old: ", h("strong", {}, before), ". New: ", h("strong", {}, now === null ? absent : own(now)), "."),
    h(
      "p",
      {},
      holderText(finding, now !== null),
      now !== null && leak.old_lost_bytes > 0 && `The old report lost ${bytes(leak.old_lost_bytes)}.`,
    ),
  );
}

/** @param {ProcessChange[]} processes */
function drawLeaks(processes) {
  const order = Object.keys(CHANGES);
  const all = processes.flatMap((process) => process.leaks.map((leak) => ({ process, leak })));
  all.sort((a, b) => order.indexOf(a.leak.change) - order.indexOf(b.leak.change));
  const [headline, detail] = diffSummary(
    all.map(({ leak }) => leak),
    processes,
  );
  const shown = all.slice(0, state.allFindings ? LEAKS_AT_MOST : LEAKS_AT_FIRST);
  const toggle = { class: "link", "data-key": "more", click: () => update({ allFindings: !state.allFindings }) };
  document.title = `${headline} · memleak`;
  fill(
    byId("findings"),
    h("h1", {}, headline),
    h("p", { class: "soft" }, detail),
    h(
      "ul",
      {},
      shown.map(({ process, leak }) => leakCard(process, leak, processes.length > 1)),
    ),
    all.length > LEAKS_AT_FIRST && h("p", {}, h("button", toggle, state.allFindings ? "Show fewer" : "Show more")),
  );
}

/** @param {ProcessChange} process */
function drawTotals({ comm, pid, warnings, heap, mode, separate, live_bytes_change: traced, ...process }) {
  /** @param {string} title @param {{ category: string, resident_bytes_change: number }[]} rows */
  const ledger = (title, rows) => {
    const changes = rows.map((row) => [row.category.replaceAll("_", " "), signed(row.resident_bytes_change)]);
    return rows.length ? [h("h3", {}, title), figures("figures", Object.fromEntries(changes))] : [];
  };
  const omitted = process.omitted_sites + (heap?.omitted_types ?? 0);
  byId("process-card").hidden = false;
  fill(
    byId("process"),
    h("h2", {}, `${comm} (${pid}), from old to new`),
    warnings.map((warning) => notice("suspect", `${warning[0].toUpperCase()}${warning.slice(1)}.`)),
    figures("figures", {
      "Traced memory": !separate && traced !== null && (mode === "exact" ? "" : "≈") + signed(traced),
      "Heap in use": !!heap && (heap.exact ? "" : "about ") + signed(heap.used_bytes_change),
      "Free, but resident": !!heap && signed(heap.free_resident_bytes_change),
    }),
    ledger("Change in resident memory", process.categories),
    ledger("The same in its runtime", process.runtime_categories),
    omitted > 0 && note(`Filters leave out ${plural(omitted, "site or type", "sites and types")}.`),
  );
}

/** @param {Diff} diff */
export function drawDiff({ processes }) {
  drawLeaks(processes);
  const wanted = JSON.stringify(state.process);
  const chosen = processes.find((process) => JSON.stringify(choiceOfChange(process)) === wanted) ?? processes.at(0);
  if (!chosen) return;
  drawRuns(processes, chosen);
  drawTotals(chosen);
  drawTypeChanges(chosen);
  drawSiteChanges(chosen);
}
