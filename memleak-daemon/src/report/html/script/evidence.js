// What one process's report, or its line in the listing, amounts to: a list of findings.
import { caller, timeToLimit } from "./state.js";
import {
  atLeast,
  beforeRoot,
  bytes,
  causeText,
  isGrave,
  label,
  lostBytes,
  place,
  plural,
  roughly,
  typeLabel,
  unheld,
} from "./words.js";

const MOST_OF_A_TYPE = 0.7;

/** @param {string} about goes before an estimate @param {Rate} speed @param {number} held */
function growthText(about, speed, held, subject = "It") {
  const holds = `${about}${bytes(held)}`;
  const perSecond = speed.growth_bytes_per_second ?? 0;
  if (perSecond < 0.5) return `${subject} holds ${holds}.`;
  const before = atLeast(speed) || about;
  return `${subject} grows by ${before}${bytes(perSecond)}/s, or ${about}${bytes(perSecond * 3600)} an hour, and holds ${holds}.`;
}

/** @param {Holder[] | null} holders */
function holderText(holders) {
  const holder = holders?.find(({ root_kind }) => root_kind !== "unknown");
  if (!holder) return null;
  const state = unheld(holder.root_kind);
  if (state) return `They are objects${state}.`;
  const before = holder.language !== "native" ? "" : beforeRoot(holder.root_kind);
  return `${holder.inferred ? "Probably held" : "Held"} by ${before}${holder.path ?? holder.root}.`;
}

/** @param {Verdict} verdict @param {number | null} lost */
const kindOf = (verdict, lost) =>
  verdict === "leaking" ? "leaking" : lost ? "unreachable" : verdict === "suspect" ? "suspect" : null;

/** @param {unknown[]} parts */
const sentences = (parts) => parts.filter(Boolean).join(" ");

/** @param {Entry} entry @param {Process} report @returns {Finding[]} */
function ofSites(entry, report) {
  const sites = new Map(report.sites.map((site) => [site.id, site]));
  return report.groups.flatMap((group) => {
    const members = group.sites.flatMap((id) => sites.get(id) ?? []);
    const lost = members.reduce((sum, site) => sum + lostBytes(site), 0);
    const kind = kindOf(group.verdict, lost);
    if (!kind || !members.length) return [];
    const site = (kind === "unreachable" && members.find(lostBytes)) || members[0];
    const typeOf = (/** @type {string | null | undefined} */ id) => report.heap?.types.find((it) => it.id === id);
    const credited = typeOf(group.types[0]?.type);
    const [type, native] = [typeOf(credited?.part_of) ?? credited, group.extension];
    const text = sentences([
      kind !== "unreachable" && growthText(roughly(report), group, group.verdict_live_bytes),
      type && `It makes ${typeLabel(type)}.`,
      native && `The native code is ${label(native)}${native.package ? `, of the package ${native.package}` : ""}.`,
      group.parts.length > 0 && `Its blocks hold those from ${plural(group.parts.length, "other line")}.`,
      type?.unreachable_bytes
        ? `Nothing points to ${bytes(type.unreachable_bytes)} of that type.`
        : lost
          ? `Nothing points to ${roughly(report)}${bytes(lost)} that it allocated.`
          : holderText(site.held_by) || holderText(type?.held_by ?? null),
    ]);
    const why = kind === "unreachable" ? "" : group.reason;
    const where = place(caller(report, site));
    return { kind, of: "site", entry, name: label(group.frame), where, text, why, id: site.id };
  });
}

/** Whether findings with lines account for most of its growth. @param {Group[]} groups @param {Type} type */
function hasLines(groups, type) {
  const credits = groups
    .filter(({ verdict }) => verdict === "leaking" || verdict === type.verdict)
    .flatMap((it) => it.types);
  return credits.reduce((sum, credit) => sum + (credit.type === type.id ? credit.share : 0), 0) >= MOST_OF_A_TYPE;
}

/** @param {Entry} entry @param {Heap} heap @param {Group[]} groups @returns {Finding[]} */
function ofTypes(entry, heap, groups) {
  return heap.types.flatMap((type) => {
    const lost = type.unreachable_bytes;
    const kind = kindOf(type.verdict, lost);
    const isPart = heap.types.some(({ id, verdict }) => id === type.part_of && verdict === "leaking");
    if (!kind || isPart || hasLines(groups, type)) return [];
    const text = sentences([
      kind !== "unreachable" && growthText("", type, type.live_bytes),
      lost ? `Nothing points to ${bytes(lost)} of it.` : holderText(type.held_by),
    ]);
    const why = kind === "unreachable" ? "" : type.reason;
    return { kind, of: "type", entry, name: typeLabel(type), where: "", text, why, id: type.id };
  });
}

/** Of a process whose report has not been fetched. @param {Entry} entry @param {Listed} listed @returns {Finding[]} */
function ofListing(entry, { trace, census }) {
  const bare = { entry, where: "", why: "", id: null };
  if (trace?.function && isGrave(trace.verdict)) {
    const text = growthText(roughly(trace), trace, trace.live_bytes, "The process's traced memory");
    return [{ ...bare, kind: trace.verdict, of: "site", name: trace.function, text }];
  }
  if (!census?.type || !isGrave(census.verdict)) return [];
  const text = growthText("", census, census.used_bytes, "The process's heap");
  return [{ ...bare, kind: census.verdict, of: "type", name: census.type, text }];
}

/** What no site or type shows. @param {Entry} entry @param {Finding[]} found @returns {Finding[]} */
function ofWhole(entry, found) {
  const { report, listed, about, gist } = entry;
  const [heap, cause] = report ? [report.heap, report.cause] : [listed?.census, listed?.census?.cause];
  /** @type {(kind: Finding["kind"], text: string, why: string) => Finding[]} */
  const whole = (kind, text, why) => [{ kind, of: "process", entry, name: about.comm, where: "", text, why, id: null }];
  if (heap && cause === "allocator") {
    const text = `The allocator keeps ${bytes(heap.free_resident_bytes)} that is free, beside ${bytes(heap.used_bytes)} in use.`;
    return whole("allocator", text, heap.remedy ?? "");
  }
  const unexplained = report?.unexplained_growth;
  const resident = unexplained?.resident_bytes_per_second ?? about.resident_growth_bytes_per_second ?? 0;
  const grows = resident >= 0.5 && `Its resident memory grows by ${bytes(resident)}/s.`;
  if (found.length) {
    const rest = unexplained && `The findings leave ${bytes(unexplained.bytes_per_second)}/s of that unexplained.`;
    return rest ? whole("growing", sentences([grows, rest]), "") : [];
  }
  const filter = report?.filter;
  if (filter?.omitted_sites || filter?.suppressed.length || report?.heap?.omitted.types) return [];
  const text = sentences([grows, cause && `The cause is ${causeText(cause)}.`]);
  if (gist && isGrave(gist.verdict)) return whole(gist.verdict, text, report?.reason || report?.heap?.reason || "");
  if (!(listed ? listed.growing : timeToLimit(entry) !== null)) return [];
  const why = gist
    ? `No ${gist.census_only ? "type" : "site"} in this report is judged to account for it.`
    : `It is not traced. To find out why it grows: sudo memleak attach ${about.pid}`;
  return whole("growing", text, why);
}

/** @param {Entry} entry @returns {Finding[]} */
export function findingsOf(entry) {
  const { report, listed } = entry;
  const found = report
    ? [...ofSites(entry, report), ...(report.heap ? ofTypes(entry, report.heap, report.groups) : [])]
    : listed
      ? ofListing(entry, listed)
      : [];
  return [...found, ...ofWhole(entry, found)];
}
