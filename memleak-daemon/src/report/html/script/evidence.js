// What one process amounts to: a card for each of its findings, and for what no finding shows.
import { traceAdvice, usable } from "./advice.js";
import { isPresent, timeToLimit } from "./fate.js";
import { bytes, causeText, isGrave } from "./words.js";

/** @param {Entry} entry @param {Finding} finding @returns {Card} */
function ofFinding(entry, finding) {
  const { verdict, lost_bytes, reason } = finding;
  const kind = verdict === "leaking" ? "leaking" : lost_bytes ? "unreachable" : "suspect";
  const name = finding.function ?? finding.type ?? "blocks of many types";
  return { kind, entry, finding, name, text: [], why: kind === "unreachable" ? "" : reason };
}

/** @param {Entry} entry @param {boolean} hasFindings @returns {Card[]} */
function ofWhole(entry, hasFindings) {
  const { report, listed, about, gist } = entry;
  const [heap, cause] = report ? [report.heap, report.cause] : [listed?.census, listed?.census?.cause];
  const now = isPresent(entry);
  /** @type {(kind: Card["kind"], text: Child[], why: string) => Card[]} */
  const whole = (kind, text, why) => [{ kind, entry, finding: null, name: about.comm, text, why }];
  if (heap && cause === "allocator") {
    const [free, used] = [bytes(heap.free_resident_bytes), bytes(heap.used_bytes)];
    const text = `The allocator ${now ? "keeps" : "kept"} ${free} of free memory, beside ${used} in use.`;
    return whole("allocator", [text], usable(entry, heap.remedy ?? ""));
  }
  const unexplained = report?.unexplained_growth;
  const resident = unexplained?.resident_bytes_per_second ?? about.resident_growth_bytes_per_second ?? 0;
  const grows = resident >= 0.5 && `Its resident memory ${now ? "grows" : "grew"} by ${bytes(resident)}/s. `;
  if (hasFindings) {
    const rest = unexplained && `The findings leave ${bytes(unexplained.bytes_per_second)}/s of that unexplained.`;
    return rest ? whole("growing", [grows, rest], "") : [];
  }
  const filter = report?.filter;
  if (filter?.omitted_sites || filter?.suppressed.length || report?.heap?.omitted.types) return [];
  const text = [grows, !!cause && `The cause ${now ? "is" : "was"} ${causeText(cause)}.`];
  if (gist && isGrave(gist.verdict)) return whole(gist.verdict, text, report?.reason || report?.heap?.reason || "");
  if (!(listed ? listed.growing : timeToLimit(entry) !== null)) return [];
  const why = gist ? `No ${gist.census_only ? "type" : "site"} in this report is judged to account for it.` : "";
  return whole("growing", [...text, ...traceAdvice(entry, "To find out why")], why);
}

/** @param {Entry} entry @returns {Card[]} */
export function cardsOf(entry) {
  const found = (entry.report ?? entry.about).findings.map((finding) => ofFinding(entry, finding));
  return [...found, ...ofWhole(entry, found.length > 0)];
}
