// What a scan found: who holds one site's blocks, and the largest holders of all.
import { byId, code, fill, h, note, pill } from "./dom.js";
import { reveal, state } from "./state.js";
import { beforeRoot, bytes, lostBytes, plural, roughly, span, unheld } from "./words.js";

const HOLDERS_SHOWN = 8;

/** @param {string} name @param {string} kind */
const rootName = (name, kind) => [beforeRoot(kind), kind === "global" ? code(name) : name];

/** @param {Process} report @param {number} amount */
const heldSize = (report, amount) => h("strong", {}, roughly(report) + bytes(amount));

/**
 * A function's name, which leads to its site if the report has that.
 * @param {Entry} entry
 * @param {string | null} id
 * @param {string} name
 */
export function siteLink(entry, id, name) {
  if (!entry.report?.sites.some((site) => site.id === id)) return code(name);
  return h("button", { class: "link", "data-key": `to ${id}`, click: () => reveal(entry, id) }, code(name));
}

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
  if (parent) lines.push(["Lost along with the blocks of ", siteLink(entry, parent.site, parent.function)]);
  if (unconfirmed)
    lines.push([heldSize(report, unconfirmed), " with no pointer found, though the loss is not confirmed"]);
  return lines;
}

/** @param {Entry} entry @param {string} about goes before an estimate @param {Holder[]} all @returns {Child[][]} */
export function holderLines(entry, about, all) {
  const paths = all
    .slice(0, HOLDERS_SHOWN)
    .map(({ root, path, root_kind, language, bytes: held, gained_bytes: gained, via, steps, inferred }) => [
      h("strong", {}, about + bytes(held)),
      gained ? `, ${bytes(gained)} of it new,` : "",
      unheld(root_kind) ?? (inferred ? " probably held by " : " held by "),
      ...(unheld(root_kind) ? [] : language !== "native" ? [code(path ?? root)] : rootName(path ?? root, root_kind)),
      ...via.flatMap((id, at) => [" → ", siteLink(entry, id, steps[at]?.function ?? id)]),
    ]);
  const more = all.length - paths.length;
  return [...paths, ...(more ? [[`and ${plural(more, "other root")}`]] : [])];
}

/** @param {Entry} entry @param {Process} report @param {Site} site */
export function holders(entry, report, site) {
  if (!site.held_by) {
    return note(
      "Not scanned. ",
      code(state.live ? `sudo memleak scan ${report.pid}` : "memleak trace --scan"),
      " finds what still points to these blocks.",
    );
  }
  const lines = [...losses(entry, report, site), ...holderLines(entry, roughly(report), site.held_by)];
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
    const holder = root_kind ? rootName(name, root_kind) : ["a block from ", siteLink(entry, site, name)];
    return h("li", {}, heldSize(report, retained_bytes), " reached only through ", holder);
  });
  fill(
    byId("scan"),
    h(
      "div",
      { class: "bar" },
      h("h2", {}, "Largest holders"),
      note(`Scanned at ${span(scan.at_seconds)}; ${roughly(report)}${bytes(lostBytes(report))} unreachable`),
    ),
    h("ul", { class: "holders" }, largest),
    scan.limits.map((limit) => note(limit)),
  );
}
