// What a scan found: who holds one site's blocks, and the largest holders of all.
import { scanAdvice } from "./advice.js";
import { scanAge } from "./cards.js";
import { byId, code, fill, h, note, pill, prose } from "./dom.js";
import { partLink, rootName, rootPath } from "./path.js";
import { caller } from "./state.js";
import { bytes, label, lostBytes, plural, roughly, unheld } from "./words.js";

const HOLDERS_SHOWN = 8;
const PATHS_SHOWN = 3;

/** @param {Process} report @param {number} amount */
const heldSize = (report, amount) => h("strong", {}, roughly(report) + bytes(amount));

/** @param {Entry} entry @param {Process} report @param {Site} site @returns {Child[][]} */
function losses(entry, report, site) {
  const { lost, lost_with: parent, weakly_held_bytes: weak, unconfirmed_bytes: unconfirmed } = site.scan ?? {};
  const [unreachable, lines] = [lostBytes(site), /** @type {Child[][]} */ ([])];
  if (unreachable) lines.push([heldSize(report, unreachable), " ", pill("leaking", "unreachable")]);
  if (weak) lines.push([heldSize(report, weak), " would be released if the weak roots let go"]);
  if (lost && lost.bytes > unreachable)
    lines.push([
      heldSize(report, lost.bytes),
      ` in ${plural(lost.structures, "lost structure")} begin with its blocks`,
    ]);
  if (parent) lines.push(["Lost along with the blocks of ", partLink(entry, parent.site, parent.function)]);
  if (unconfirmed)
    lines.push([heldSize(report, unconfirmed), " with no pointer found, though the loss is not confirmed"]);
  return lines;
}

/** @param {Holder} holder @returns {Child[]} */
function heldBy({ root, path, root_kind, language, inferred }) {
  if (root_kind === "unknown") return [" with no known holder: the scan found no path, but could not prove it lost"];
  const name = language === "native" ? rootName(path ?? root, root_kind) : [code(path ?? root)];
  const words = unheld(root_kind);
  return words ? [words] : [inferred ? " probably held by " : " held by ", ...name];
}

/**
 * @param {Entry} entry @param {string} about goes before an estimate @param {Holder[]} all
 * @param {string} target what they hold @returns {Child[][]}
 */
export function holderLines(entry, about, all, target) {
  const paths = all
    .slice(0, HOLDERS_SHOWN)
    .map((holder, at) => [
      h("strong", {}, about + bytes(holder.bytes)),
      holder.gained_bytes ? `, ${bytes(holder.gained_bytes)} of it new,` : "",
      ...heldBy(holder),
      at < PATHS_SHOWN &&
        holder.root_kind !== "unknown" &&
        !unheld(holder.root_kind) &&
        rootPath(entry, holder, target),
    ]);
  const more = all.length - paths.length;
  return [...paths, ...(more ? [[`and ${plural(more, "other root")}`]] : [])];
}

/** @param {Entry} entry @param {Process} report @param {Site} site */
export function holders(entry, report, site) {
  if (!site.held_by) return note("Not scanned.", scanAdvice(entry));
  const held = holderLines(entry, roughly(report), site.held_by, label(caller(report, site)));
  const lines = [...losses(entry, report, site), ...held];
  return lines.length
    ? h(
        "ul",
        { class: "holders" },
        lines.map((line) => h("li", {}, line)),
      )
    : note("The scan saw none of its blocks.");
}

/** @param {Entry} entry @param {Process} report */
export function drawScan(entry, report) {
  const { scan } = report;
  byId("scan").hidden = !scan;
  if (!scan) return;
  const largest = scan.largest_holders.slice(0, HOLDERS_SHOWN).map(({ name, root_kind, site, retained_bytes }) => {
    const holder = root_kind ? rootName(name, root_kind) : ["a block from ", partLink(entry, site, name)];
    return h("li", {}, heldSize(report, retained_bytes), " reached only through ", holder);
  });
  fill(
    byId("scan"),
    h(
      "div",
      { class: "bar" },
      h("h2", {}, "Largest holders"),
      note(
        scanAge(entry, report.started_at + scan.at_seconds),
        ` ${roughly(report)}${bytes(lostBytes(report))} was unreachable.`,
      ),
    ),
    h("ul", { class: "holders" }, largest),
    scan.limits.map((limit) => note(prose(limit))),
  );
}
