// The chosen process's resident memory: over time by category, and how much of it tracing explains.
import { chart } from "./chart.js";
import { byId, figures, fill, h, note } from "./dom.js";
import { isPresent, timeToLimit } from "./fate.js";
import { inRam } from "./processes.js";
import { state } from "./state.js";
import { bytes, signed, span } from "./words.js";

/** How far the categories may stray from the total, as a share of their peak. */
const MOST_STRAY = 0.15;

/** Those that seldom change lie lowest, so that growth shows against a level base. */
const CATEGORIES = {
  code: ["code", "#8d96a5"],
  files: ["files", "#b9c0cb"],
  shared: ["shared", "#b07ad6"],
  thread_stacks: ["thread stacks", "#e3a23b"],
  other_anonymous: ["other anonymous", "#36b3a2"],
  heap: ["heap and arenas", "#4a86e8"],
};

/** @param {string} whose @param {number} limit @param {number} room @param {number | null} seconds */
function limitLine(whose, limit, room, seconds) {
  const reached = seconds === null ? "" : `, reached in ${span(seconds)} at this rate`;
  return { room, label: `${whose} ${bytes(limit)}: ${bytes(room)} left${reached}` };
}

/**
 * Categories are read seldom. If straight lines between the readings miss what the total did, they would mislead.
 * @param {Process} report
 */
function categoriesSuffice({ category_series: fine, resident_series: coarse }) {
  const sums = fine.map(({ categories }) => categories.reduce((sum, usage) => sum + usage.resident_bytes, 0));
  const allowed = MOST_STRAY * Math.max(...sums);
  return (
    fine.length > 1 &&
    coarse.every((point) => {
      const next = fine.findIndex(({ seconds }) => seconds >= point.seconds);
      if (next < 1) return Math.abs(inRam(point) - sums[next < 0 ? sums.length - 1 : 0]) <= allowed;
      const along = (point.seconds - fine[next - 1].seconds) / (fine[next].seconds - fine[next - 1].seconds);
      return Math.abs(inRam(point) - sums[next - 1] - along * (sums[next] - sums[next - 1])) <= allowed;
    })
  );
}

/** @param {Process} report @param {number | null} seconds until the limit @returns {Plot} */
function tracedPlot(report, seconds) {
  const { category_series: fine, resident_series: coarse, memory_limit: limit } = report;
  const whose = limit?.source === "machine" ? "machine's RAM" : "cgroup limit";
  const future = {
    limit: limit
      ? limitLine(whose, limit.limit_bytes, Math.max(0, limit.limit_bytes - limit.used_bytes), seconds)
      : undefined,
    growth: seconds === null ? 0 : Math.max(0, report.resident_growth_bytes_per_second ?? 0),
  };
  if (!categoriesSuffice(report)) {
    const layers = [
      { name: "files and code", colour: CATEGORIES.files[1], values: coarse.map((point) => point.file_bytes) },
      { name: "shared", colour: CATEGORIES.shared[1], values: coarse.map((point) => point.shared_bytes) },
      { name: "anonymous", colour: CATEGORIES.heap[1], values: coarse.map((point) => point.anonymous_bytes) },
    ];
    return { seconds: coarse.map((point) => point.seconds), layers, ...future };
  }
  const layers = Object.entries(CATEGORIES).map(([key, [name, colour]]) => {
    return {
      name,
      colour,
      values: fine.map((point) => point.categories.find((usage) => usage.category === key)?.resident_bytes ?? 0),
    };
  });
  return {
    seconds: fine.map((point) => point.seconds),
    layers,
    total: coarse.map((point) => [point.seconds, inRam(point)]),
    ...future,
  };
}

/** @param {Listed} listed @returns {Plot} */
function watchedPlot({
  anonymous_history: values,
  limit_bytes: limit,
  time_to_limit_seconds: seconds,
  resident_growth_bytes_per_second,
}) {
  const growth = seconds === null ? 0 : Math.max(0, resident_growth_bytes_per_second ?? 0);
  return {
    seconds: values.map((_, at) => at * (state.listing?.interval_seconds ?? 0)),
    layers: [{ name: "anonymous", colour: CATEGORIES.heap[1], values }],
    // Only the time to the limit tells what other processes use of it.
    limit: limit !== null && seconds !== null ? limitLine("limit", limit, growth * seconds, seconds) : undefined,
    growth,
  };
}

/** @param {NonNullable<Process["reconciliation"]>} parts */
function explanation(parts) {
  return h(
    "aside",
    {},
    h("h3", {}, "What tracing explains"),
    figures("ledger", {
      "Resident at the start (no stacks)": bytes(parts.initial_resident_bytes),
      "Change since": signed(parts.resident_growth_bytes),
      "… in traced heap blocks": signed(parts.traced_heap_bytes),
      "… in traced mappings": signed(parts.traced_mapping_bytes),
      "… unexplained": signed(parts.unexplained_bytes),
    }),
    parts.likely_causes.map((cause) => note(`Likely: ${cause}.`)),
  );
}

/** @param {Entry} entry */
export function drawMemory(entry) {
  const { report, listed } = entry;
  const plot = report
    ? tracedPlot(report, isPresent(entry) && !entry.about.counted_until ? timeToLimit(entry) : null)
    : listed && watchedPlot(listed);
  const section = byId("memory");
  const title = "Resident memory";
  const aside = report?.reconciliation ? explanation(report.reconciliation) : null;
  const whole = section.clientWidth;
  const width = aside && whole > 840 ? whole - 340 : whole;
  const layers = plot?.layers.filter(({ values }) => values.some(Boolean)) ?? [];
  const picture =
    plot && plot.seconds.length > 1
      ? chart({ ...plot, layers }, width, 190, title)
      : note("Too few readings for a chart.");
  fill(section, h("div", { style: `width:${width}px` }, h("h3", {}, title), picture), aside);
}
