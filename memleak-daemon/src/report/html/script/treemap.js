// The heap's types as tiles, each with an area in proportion to its bytes.
import { h } from "./dom.js";
import { chosenType, reveal } from "./state.js";
import { bytes, percent, plural, typeLabel, typeTitle } from "./words.js";

const MOST_TILES = 60;
/** A smaller tile could not be clicked, and joins the rest. In square pixels. */
const LEAST_AREA = 150;
const NAMED_FROM = { width: 44, height: 20 };

/**
 * Lays areas out in strips along the shorter side, and ends each strip where its tiles are nearest to squares.
 * @param {number[]} areas descending; together they fill the box @param {Box} box @returns {Box[]}
 */
function squarify(areas, { left, top, width, height }) {
  if (!areas.length) return [];
  const side = Math.min(width, height);
  /** @param {number} length */
  const depthOf = (length) => areas.slice(0, length).reduce((sum, area) => sum + area, 0) / side;
  /** @param {number} length */
  const worst = (length) =>
    Math.max(...areas.slice(0, length).flatMap((area) => [area / depthOf(length) ** 2, depthOf(length) ** 2 / area]));
  let length = 1;
  while (length < areas.length && worst(length + 1) <= worst(length)) length++;
  const [depth, upright] = [depthOf(length), width >= height];
  const strip = areas.slice(0, length).map((area, at) => {
    const along = (depthOf(at) * side) / depth;
    return upright
      ? { left, top: top + along, width: depth, height: area / depth }
      : { left: left + along, top, width: area / depth, height: depth };
  });
  const rest = upright
    ? { left: left + depth, top, width: width - depth, height }
    : { left, top: top + depth, width, height: height - depth };
  return [...strip, ...squarify(areas.slice(length), rest)];
}

/** @param {Entry} entry @param {Heap} heap @param {number} width @param {number} height */
export function treemap(entry, heap, width, height) {
  const types = heap.types.filter((type) => type.live_bytes > 0).sort((a, b) => b.live_bytes - a.live_bytes);
  /** @param {Type[]} some */
  const sum = (some) => some.reduce((total, type) => total + type.live_bytes, 0);
  const whole = Math.max(heap.used_bytes, sum(types));
  if (!types.length || width <= 0) return null;
  const scale = (width * height) / whole;
  const shown = types.filter((type) => type.live_bytes * scale >= LEAST_AREA).slice(0, MOST_TILES);
  const [rest, others] = [whole - sum(shown), types.length - shown.length + heap.omitted.types];
  const sizes = [...shown.map((type) => type.live_bytes), ...(rest * scale >= 1 ? [rest] : [])];
  const boxes = squarify(
    sizes.map((size) => size * scale),
    { left: 0, top: 0, width, height },
  );
  const tiles = boxes.map((box, at) => {
    const type = shown.at(at);
    const style = Object.entries(box).map(([side, pixels]) => `${side}:${pixels}px`);
    const name = type ? typeTitle(type) : others ? plural(others, "other type") : "of no known type";
    const size = `${bytes(sizes[at])}, ${percent(sizes[at] / whole)}`;
    const verdict = type && heap.censuses > 1 ? type.verdict : null;
    const title = [type ? typeLabel(type) : name, size, verdict].filter(Boolean).join(": ");
    const fits = box.width >= NAMED_FROM.width && box.height >= NAMED_FROM.height;
    const words = fits ? [h("code", { class: "clip" }, name), h("span", { class: "clip" }, size)] : [];
    const look = { style: style.join(";"), title, "aria-label": title };
    if (!type) return h("div", { ...look, class: "unknown" }, words);
    // The table of types serves the keyboard.
    const acts = {
      tabindex: -1,
      "aria-current": type === chosenType(heap),
      click: () => reveal(entry, { type: type.id }),
    };
    return h("button", { ...look, ...acts, class: verdict ?? "counted" }, words);
  });
  return h("div", { class: "treemap", style: `height:${height}px` }, tiles);
}
