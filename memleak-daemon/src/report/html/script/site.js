// One site: its figures, stack, survival by age and holders.
import { chart } from "./chart.js";
import { byId, code, figures, fill, h, note } from "./dom.js";
import { isPresent, verdictPill } from "./fate.js";
import { holders } from "./holders.js";
import { sameCall } from "./sites.js";
import { caller } from "./state.js";
import { atLeast, bytes, count, label, percent, place, plural, rate, roughly, span } from "./words.js";

/** @param {Site | SiteChange} site @param {Frame | undefined} call the frame that it is known by */
export function stackList(site, call) {
  const known = site.frames.findIndex((frame) => sameCall(frame, call));
  const lines = site.frames.map((frame, at) => {
    const where = [frame.inlined && "inlined", place(frame)].filter(Boolean).join(" · ");
    const title = [frame.file, frame.module].filter(Boolean).join(" in ");
    return h(
      "li",
      { class: at === known ? "caller" : at < known ? "soft" : null },
      code(label(frame)),
      h("span", { class: "soft", title }, where),
    );
  });
  const cut = !site.stack_complete && h("li", { class: "soft" }, "… the rest of the stack is not known");
  return h("ol", { class: "stack", tabindex: 0, "data-key": `stack ${site.id}`, "aria-label": "Stack" }, lines, cut);
}

/** @param {Process} report @param {Site} site */
function survival(report, { intervals, verdict }) {
  if (!intervals.length) return [note("It has no allocations on record by age.")];
  /** @param {number} seconds */
  const ago = (seconds) => span(Math.max(0, report.duration_seconds - seconds));
  const bars = intervals.map(({ start_seconds, end_seconds, allocated_bytes, live_bytes }) => {
    const share = Math.min(1, live_bytes / (allocated_bytes || 1));
    const title = `${ago(end_seconds)} to ${ago(start_seconds)} old: ${roughly(report)}${bytes(live_bytes)} of ${bytes(allocated_bytes)} still live (${percent(share)})`;
    return { share, title };
  });
  // A leak may keep one block in a thousand, so the tallest bar sets the scale.
  const top = Math.max(...bars.map(({ share }) => share));
  if (!top) return [note("Everything that it allocated has been freed.")];
  const columns = bars.map(({ share, title }) =>
    h("div", { title, role: "img", "aria-label": title }, h("i", { style: `height:${(share / top) * 100}%` })),
  );
  const ends = [
    `${ago(intervals[0].start_seconds)} old`,
    `share still live; tallest ${percent(top)}`,
    `${ago(intervals[intervals.length - 1].end_seconds)} old`,
  ];
  return [
    h("div", { class: `survival ${verdict}` }, columns),
    h(
      "div",
      { class: "ends soft small" },
      ends.map((text) => h("span", {}, text)),
    ),
  ];
}

/** @param {Process} report @param {Site} site */
function provenance(report, site) {
  const [smallest, largest] = [site.sizes[0], site.sizes.at(-1)];
  // In a PID namespace a thread may have a name and no id.
  const threads = site.threads.map(({ tid, name }) =>
    tid === null ? (name ?? "others") : `${name ?? "thread"} (${tid})`,
  );
  return [
    `Site ${site.id}`,
    site.kind,
    site.scan?.class && `class ${site.scan.class}`,
    largest && `blocks of ${bytes(Math.floor(smallest.up_to_bytes / 2) + 1)} to ${bytes(largest.up_to_bytes)}`,
    report.mode !== "exact" && `estimated from ${plural(site.live_samples, "live sample")}`,
    threads.length > 0 && `allocated by ${threads.join(", ")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Entry} entry @param {Process} report @param {Site} site */
export function drawSite(entry, report, site) {
  const panel = byId("site");
  const about = roughly(report);
  const margin = site.growth_uncertainty_bytes_per_second ?? 0;
  const values = site.live_bytes_series;
  const plot = { seconds: report.series_seconds, layers: [{ name: "live", colour: `var(--${site.verdict})`, values }] };
  const charted = values.length > 1 && values.length === plot.seconds.length;
  fill(
    panel,
    h(
      "div",
      { class: "bar" },
      h("h2", {}, code(label(caller(report, site)))),
      verdictPill(site.verdict, isPresent(entry)),
    ),
    note(site.reason),
    figures("figures", {
      [`Growth${margin >= 0.5 ? `, ± ${rate(margin)}` : ""}`]:
        (atLeast(site) || about) + rate(site.growth_bytes_per_second),
      [`Live, in ${about}${plural(site.live_objects, "block")}`]: about + bytes(site.live_bytes),
      [`Allocated, in ${about}${count(site.allocated_objects)}`]: about + bytes(site.allocated_bytes),
      "Reserved only": site.reserved_bytes > 0 && bytes(site.reserved_bytes),
    }),
    charted && chart(plot, panel.clientWidth - 32, 110, "Live bytes"),
    h("h3", {}, "Stack, innermost first"),
    stackList(site, caller(report, site)),
    site.frames.some((frame) => !frame.function && frame.module) &&
      note("Some frames have no name. The option ", code("--debug-dir"), " names them from their debug files."),
    h("h3", {}, "Survival by age"),
    survival(report, site),
    h("h3", {}, "Holders"),
    holders(entry, report, site),
    h("h3", {}, "Details"),
    note(provenance(report, site)),
  );
}
