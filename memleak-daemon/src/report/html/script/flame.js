// Flame graphs of live bytes, of growth and of CPU time, with callers above their callees.
import { byId, fill, h, note } from "./dom.js";
import { remembered, reveal, state, update } from "./state.js";
import { VERDICTS, bytes, label, named, percent, rate, roughly, searchWords } from "./words.js";

const ROW_HEIGHT = 22;
/** Narrower frames show only after zooming. */
const LEAST_PIXELS = 3;
const LABEL_PIXELS = 30;
const MOST_FRAMES = 2500;

/** @param {string} name @param {Flame | null} parent @returns {Flame} */
function flame(name, parent) {
  return {
    label: name,
    value: 0,
    shares: { leaking: 0, suspect: 0, stable: 0, unknown: 0 },
    parent,
    children: new Map(),
    site: null,
  };
}

/** @param {{ value: number, frames: Frame[], stack_complete: boolean, site?: Site }[]} stacks */
function merge(stacks) {
  const root = flame("all", null);
  for (const { value, frames, stack_complete, site } of stacks.filter((each) => each.value > 0)) {
    const path = frames
      .map(label)
      .concat(stack_complete ? [] : ["[truncated]"])
      .reverse();
    let node = root;
    for (let depth = 0; ; depth++) {
      node.value += value;
      node.shares[site?.verdict ?? "unknown"] += value;
      if (depth === path.length) break;
      const child = node.children.get(path[depth]) ?? flame(path[depth], node);
      node.children.set(child.label, child);
      node = child;
    }
    node.site ??= site ?? null;
  }
  return root;
}

/** @param {"live_bytes" | "growth_bytes_per_second"} field */
const ofSites = (field) =>
  remembered((/** @type {Process} */ report) =>
    merge(report.sites.map((site) => ({ ...site, value: site[field], site }))),
  );

const TREES = {
  live_bytes: ofSites("live_bytes"),
  growth_bytes_per_second: ofSites("growth_bytes_per_second"),
  samples: remembered((/** @type {Process} */ report) =>
    merge((report.cpu ?? []).map((stack) => ({ ...stack, value: stack.samples }))),
  ),
};

const WHEN_EMPTY = {
  live_bytes: "No traced block is live.",
  growth_bytes_per_second: "No site grows.",
  samples: "No sample found it running.",
};

/** @param {Process} report @returns {Measure} */
function measureOf(report) {
  const measure = state.flameOf ?? "samples";
  return measure === "samples" && !report.cpu ? "live_bytes" : measure;
}

/** @param {Process} report @param {number} value */
function amountOf(report, value) {
  const measure = measureOf(report);
  if (measure === "samples") return `~${(value / (report.cpu_sampling?.hertz || 1)).toFixed(2)} s`;
  return roughly(report) + (measure === "live_bytes" ? bytes : rate)(value);
}

/** @param {Process} report */
function legendOf(report) {
  if (measureOf(report) !== "samples")
    return "Its colour is the verdict on most of it, and its red line the share that leaks. ";
  const lost = report.cpu_sampling?.lost_samples;
  return `Widths are estimated from samples${lost ? `, of which ${lost} more were lost` : ""}.`;
}

/**
 * From the root down to it.
 * @param {Flame} node
 * @returns {Flame[]}
 */
function lineage(node) {
  const nodes = [node];
  while (nodes[0].parent) nodes.unshift(nodes[0].parent);
  return nodes;
}

/**
 * Places and widths are shares of the whole width.
 * @param {Flame} zoomed
 * @param {number} least
 */
function layOut(zoomed, least) {
  const boxes = lineage(zoomed).map((node, depth) => ({ node, depth, left: 0, width: 1 }));
  for (let at = boxes.length - 1; at < boxes.length && boxes.length < MOST_FRAMES; at++) {
    let { left } = boxes[at];
    for (const node of [...boxes[at].node.children.values()].sort((a, b) => b.value - a.value)) {
      const width = node.value / zoomed.value;
      if (width < least) break;
      boxes.push({ node, depth: boxes[at].depth + 1, left, width });
      left += width;
    }
  }
  return boxes;
}

/** @param {ReturnType<typeof layOut>} boxes @param {number} at @param {string} key */
function neighbour(boxes, at, key) {
  const { node, depth } = boxes[at];
  if (key === "ArrowUp") return boxes.findIndex((box) => box.node === node.parent);
  if (key === "ArrowDown") return boxes.findIndex((box) => box.node.parent === node);
  const beside = at + (key === "ArrowLeft" ? -1 : 1);
  return boxes[beside]?.depth === depth ? beside : -1;
}

/** @param {Entry} entry @param {Process} report @param {Flame} root */
function graph(entry, report, root) {
  let zoomed = root;
  for (const name of state.zoom) {
    const child = zoomed.children.get(name);
    if (!child) break;
    zoomed = child;
  }
  const pixels = byId("flame").clientWidth;
  const boxes = layOut(zoomed, LEAST_PIXELS / pixels);
  const search = searchWords(state.tables.sites.search);
  const readout = h("p", { id: "flame-readout", class: "clip small" });
  /** @param {Flame} node */
  const describe = (node) =>
    `${amountOf(report, node.value)}, ${percent(node.value / root.value)}: ${node === root ? named(entry) : node.label}`;
  /** @type {HTMLElement[]} */
  const buttons = boxes.map(({ node, depth, left, width }, at) => {
    const path = () =>
      lineage(node)
        .slice(1)
        .map((each) => each.label);
    const tone = VERDICTS.reduce((most, verdict) => (node.shares[verdict] > node.shares[most] ? verdict : most));
    const looks = [
      "clip",
      tone,
      width === 1 && depth < state.zoom.length && "above",
      search.some((word) => node.label.toLowerCase().includes(word)) && "match",
    ];
    const tell = () => fill(readout, describe(node));
    /** @param {KeyboardEvent} event */
    const keydown = (event) => {
      if (event.key === "Escape") buttons[0].click();
      if (!event.key.startsWith("Arrow")) return;
      event.preventDefault();
      buttons[neighbour(boxes, at, event.key)]?.focus();
    };
    const click = () => {
      update({ zoom: path() });
      /** @type {HTMLElement | null} */ (document.querySelector('.flames [tabindex="0"]'))?.focus({
        preventScroll: true,
      });
    };
    // Neighbours differ a little in shade, the same for the same name.
    const style = `left:${left * 100}%;width:${width * 100}%;top:${depth * ROW_HEIGHT}px;--depth:${26 + (node.label.length % 4) * 5}%;--leak:${(node.shares.leaking / node.value) * 100}%`;
    const attributes = {
      class: looks.filter(Boolean).join(" "),
      style,
      tabindex: node === zoomed ? 0 : -1,
      "data-key": `${depth} ${node.parent?.label} ${node.label}`,
      title: describe(node),
    };
    return h(
      "button",
      { ...attributes, click, keydown, focus: tell, pointerenter: tell },
      width * pixels >= LABEL_PIXELS && node.label,
    );
  });
  fill(readout, describe(zoomed));
  const site = zoomed.site;
  return [
    readout,
    h("div", { class: "flames", style: `height:${(boxes[boxes.length - 1].depth + 1) * ROW_HEIGHT}px` }, buttons),
    note(
      `Click a frame to zoom, or use the arrow keys, Enter and Esc. ${legendOf(report)}`,
      site && h("button", { class: "link", click: () => reveal(entry, { site: site.id }) }, "Show this site"),
    ),
  ];
}

/** What the graph was last drawn from. @type {unknown[]} */
let drawnFrom = [];

/** @param {Entry} entry @param {Process} report */
export function drawFlame(entry, report) {
  // It can have more elements than the rest of the page, and most changes leave it as it is.
  const inputs = [report, state.flameOf, state.zoom, state.tables.sites.search, byId("flame").clientWidth];
  if (inputs.every((value, at) => value === drawnFrom[at])) return;
  drawnFrom = inputs;
  const measure = measureOf(report);
  /** @param {Measure} field @param {string} text */
  const tab = (field, text) =>
    h(
      "button",
      { "data-key": field, "aria-pressed": measure === field, click: () => update({ flameOf: field }) },
      text,
    );
  const reset = state.zoom.length > 0 && h("button", { click: () => update({ zoom: [] }) }, "Reset zoom");
  const root = TREES[measure](report);
  fill(
    byId("flame"),
    h(
      "div",
      { class: "bar" },
      h("h2", {}, "Flame graph"),
      reset,
      tab("live_bytes", "Live bytes"),
      tab("growth_bytes_per_second", "Growth"),
      !!report.cpu && tab("samples", "CPU time"),
    ),
    root.value > 0 ? graph(entry, report, root) : note(WHEN_EMPTY[measure]),
  );
}
