// The chosen process's heap, as the census counted it: its totals, the cause, and the table of types.
import { usable } from "./advice.js";
import { chart, sparkline } from "./chart.js";
import { byId, code, figures, fill, h, note, notice, pill, prose } from "./dom.js";
import { isPresent, verdictPill } from "./fate.js";
import { choose, chosenType } from "./state.js";
import { drawTable } from "./table.js";
import { treemap } from "./treemap.js";
import {
  VERDICTS,
  bytes,
  causeText,
  count,
  holderWords,
  plural,
  rate,
  span,
  typeLabel,
  typeOrigin,
  typeTitle,
} from "./words.js";

const TYPES_A_PAGE = 10;
const PINS_SHOWN = 3;
const PICTURE_HEIGHT = 200;
/** From this width, the two pictures stand side by side. */
const SIDE_BY_SIDE = 840;
/** @type {Record<string, string>} */
const AREAS = {
  heap: "Its own heap",
  metaspace: "Metaspace",
  code_cache: "Code cache",
  threads: "Threads' stacks",
  collector: "Collector",
  buffers: "Buffers",
  malloc: "Other malloc",
};

/** @param {Heap} heap @returns {Column<Type>[]} */
function typeColumns(heap) {
  /** @type {(title: string, width: number, order: (type: Type) => number, spell: (value: number) => string) => Column<Type>} */
  const figure = (title, width, order, spell) => ({ title, width, number: true, cell: (t) => spell(order(t)), order });
  /** @type {Column<Type>} */
  const name = {
    title: "Type",
    width: null,
    cell: (type) => [
      h("div", { class: "clip", title: typeLabel(type) }, code(typeTitle(type))),
      h("div", { class: "clip soft small" }, typeOrigin(type) || (type.name && `${bytes(type.block_bytes)} each`)),
    ],
    order: (type) => typeTitle(type).toLowerCase(),
  };
  /** @type {Column<Type>} */
  const live = {
    ...figure("Live", 100, (t) => t.live_bytes, bytes),
    cell: (t) => (t.estimated ? "≈ " : "") + bytes(t.live_bytes),
  };
  const sizes = [live, figure("Blocks", 90, (t) => t.live_objects, count)];
  if (heap.censuses < 2) return [name, ...sizes];
  return [
    { title: "Verdict", width: 92, cell: (t) => pill(t.verdict), order: (t) => VERDICTS.indexOf(t.verdict) },
    name,
    figure("Growth", 116, (type) => type.growth_bytes_per_second, rate),
    ...sizes,
    {
      title: "Trend",
      width: 80,
      number: true,
      text: () => "",
      cell: (type) => sparkline(type.live_bytes_series, type.verdict, heap.series_seconds),
      order: (type) => type.growth_bytes_per_second / (type.live_bytes || Infinity),
    },
  ];
}

/** Over time or, with one census, as a bar. @param {Heap} heap @param {number} width */
function usedAndFree(heap, width) {
  const seconds = heap.series_seconds;
  const parts = [
    { name: "in use", colour: "#4a86e8", values: heap.used_bytes_series, now: heap.used_bytes },
    {
      name: "free, but resident",
      colour: "#e3a23b",
      values: heap.free_resident_bytes_series,
      now: heap.free_resident_bytes,
    },
  ];
  const layers = parts.filter(({ values }) => values.length === seconds.length);
  if (seconds.length > 1 && layers.length)
    return [chart({ seconds, layers }, width, PICTURE_HEIGHT - 20, "Used and free")];
  const bar = parts.map(({ colour, now }) => h("i", { style: `background:${colour};flex:${now}` }));
  const keys = parts.map(({ name, colour, now }) =>
    h("span", {}, h("i", { style: `background:${colour}` }), `${name} ${bytes(now)}`),
  );
  return [h("div", { class: "shares" }, bar), h("div", { class: "legend" }, keys)];
}

/** @param {Entry} entry @param {Heap} heap @param {number} room */
function heapPictures(entry, heap, room) {
  const width = room > SIDE_BY_SIDE && heap.series_seconds.length > 1 ? Math.floor(room / 2) - 14 : room;
  const tiles = treemap(entry, heap, width, PICTURE_HEIGHT);
  const style = `width:${width}px`;
  return h(
    "div",
    { class: "pictures" },
    h("div", { style }, h("h3", {}, "Used against free"), usedAndFree(heap, width)),
    tiles && h("div", { style }, h("h3", {}, "In use, by type"), tiles),
  );
}

/** @param {Entry} entry @param {Process} report @param {Heap} heap */
function causeParts(entry, { cause }, heap) {
  const pins = heap.pinned_by;
  if (cause !== "allocator") return [cause && note(`Cause: ${causeText(cause)}.`)];
  const pinners = pins
    .slice(0, PINS_SHOWN)
    .map(({ name, objects, free_resident_bytes: free }) => `${name} (${plural(objects, "block")}, ${bytes(free)})`);
  return [
    notice("suspect", `Cause: ${causeText(cause)}. `, prose(usable(entry, heap.remedy ?? ""))),
    pins.length > 0 && note(`The free memory lies between the survivors of ${pinners.join("; ")}.`),
  ];
}

/** @param {Runtime} runtime */
function runtimeParts({ name, categories }) {
  const resident = categories.map((area) => [AREAS[area.category] ?? area.category, bytes(area.resident_bytes)]);
  return [note(`Resident in ${name}:`), figures("figures", Object.fromEntries(resident))];
}

/** @param {Entry} entry @param {Process} report @param {Heap} heap */
export function drawHeap(entry, report, heap) {
  const { growth_bytes_per_second: growth, growth_uncertainty_bytes_per_second: margin, omitted } = heap;
  const about = heap.exact ? "" : "about ";
  const taken = `${plural(heap.censuses, "census", "censuses")} of ${span(heap.census_seconds)}, with blocks of any age`;
  fill(
    byId("heap"),
    h(
      "div",
      { class: "bar" },
      h("h2", {}, "Heap"),
      note(taken),
      heap.censuses > 1 && verdictPill(heap.verdict, isPresent(entry)),
    ),
    figures("figures", {
      [`In use, in ${plural(heap.used_objects, "block")}`]: about + bytes(heap.used_bytes),
      [`Growth${margin && margin >= 0.5 ? `, ± ${rate(margin)}` : ""}`]: growth !== null && rate(growth),
      "Free, but resident": bytes(heap.free_resident_bytes),
      "Free in all": bytes(heap.free_bytes),
      "Not read": heap.unread_bytes > 0 && bytes(heap.unread_bytes),
    }),
    heap.runtime ? runtimeParts(heap.runtime) : null,
    causeParts(entry, report, heap),
    omitted.types > 0 &&
      notice(
        "unknown",
        `Filters leave out ${plural(omitted.types, "type")}, ${count(omitted.leaking_types)} of them leaking.`,
      ),
    heapPictures(entry, heap, byId("heap").clientWidth - 32),
  );
  drawTable("types", {
    columns: typeColumns(heap),
    rows: heap.types,
    unseen: (type) =>
      [type.id, type.allocator, type.reason, holderWords(type.held_by, type.unreachable_bytes)].join(" "),
    size: TYPES_A_PAGE,
    empty: "No type matches.",
    chosen: chosenType(heap),
    key: (type) => type.id,
    pick: (type) => choose(entry, { type: type.id }),
  });
}
