// Bytes over time: a trend line for a table's cell, and a chart with axes.
import { fill, h, note, svg } from "./dom.js";
import { bytes, span } from "./words.js";

/** The limit is drawn only if it leaves the data at least this share of the height. */
const LEAST_HEIGHT = 1 / 6;
const LEAST_WIDTH = 240;
/** In a narrower chart the limit's words would be cut, so they stand above it. */
const LABEL_WIDTH = 520;
const MARGIN = { left: 66, right: 14, top: 20, bottom: 20 };

/** @param {number[]} values */
const peak = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/**
 * From zero, so that noise does not look like growth.
 * @param {number[]} values
 * @param {Verdict} tone
 * @param {number[]} [seconds]
 */
export function sparkline(values, tone, seconds = values.map((_, at) => at)) {
  if (values.length < 2 || seconds.length !== values.length) return null;
  const [top, length] = [peak(values) || 1, peak(seconds) - seconds[0] || 1];
  const points = values
    .map((value, at) => `${((seconds[at] - seconds[0]) / length) * 100},${19 - (value / top) * 18}`)
    .join(" ");
  const frame = { class: `spark ${tone}`, viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", frame, svg("polygon", { points: `0,20 ${points} 100,20` }), svg("polyline", { points }));
}

/**
 * Multiples of a step, from zero.
 * @param {number} end
 * @param {number} step
 */
const ticks = (end, step) => Array.from({ length: Math.floor(end / step) + 1 }, (_, at) => at * step);

/** The least round time that is at least `seconds`. @param {number} seconds */
function roundTime(seconds) {
  const steps = [0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
  return steps.find((step) => step >= seconds) ?? Math.ceil(seconds / 86400) * 86400;
}

/**
 * Where the data ends, where the projection does, and whether the limit fits.
 * @param {Plot} plot
 * @param {[number, number][]} total
 */
function extent({ limit, growth }, total) {
  const [now, level] = total[total.length - 1];
  const most = peak(total.map(([, value]) => value));
  const ceiling = limit && most >= (level + limit.room) * LEAST_HEIGHT ? level + limit.room : null;
  const ahead = !growth ? 0 : ceiling ? Math.min((ceiling - level) / growth, now * 2) : now / 4;
  const projected = level + ahead * (growth ?? 0);
  return { now, level, ceiling, ahead, projected, top: Math.max(4, most, ceiling ?? 0, projected) };
}

/** @param {Plot} plot with at least two points @param {number} room @param {number} height @param {string} title */
export function chart(plot, room, height, title) {
  const width = Math.max(room, LEAST_WIDTH);
  const { seconds, layers, limit } = plot;
  /**
   * The sum of the lowest layers.
   * @param {number} depth
   * @returns {[number, number][]}
   */
  const edge = (depth) =>
    seconds.map((time, at) => [time, layers.slice(0, depth).reduce((sum, { values }) => sum + values[at], 0)]);
  const total = plot.total?.length ? plot.total : edge(layers.length);
  const { now, level, ceiling, ahead, projected, top } = extent(plot, total);
  const end = Math.max(now + ahead, peak(seconds), 0.01);
  const [left, right, floor] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  /** @param {number} time */
  const x = (time) => left + (time / end) * (right - left);
  /** @param {number} value */
  const y = (value) => floor - (value / top) * (floor - MARGIN.top);
  /** @param {number[][]} pairs */
  const points = (pairs) => pairs.map(([time, value]) => `${x(time)},${y(value)}`).join(" ");
  /** @param {string} look @param {number} value */
  const rule = (look, value) => svg("line", { class: look, x1: left, x2: right, y1: y(value), y2: y(value) });

  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: floor, visibility: "hidden" });
  const legend = h("div", { class: "legend" });
  /**
   * Has the legend give the values at one point.
   * @param {number} at
   * @param {boolean} pointed
   */
  const read = (at, pointed) => {
    cursor.setAttribute("transform", `translate(${x(seconds[at])})`);
    cursor.setAttribute("visibility", pointed ? "visible" : "hidden");
    const keys = layers.map(({ name, colour, values }) =>
      h("span", {}, h("i", { style: `background:${colour}` }), `${name} ${bytes(values[at])}`),
    );
    fill(
      legend,
      h("span", { class: "soft" }, `at ${span(seconds[at])}`),
      keys,
      ahead > 0 && h("span", { class: "soft" }, "┄ projected"),
    );
  };
  /** @param {PointerEvent} event */
  const pointermove = (event) => {
    const distances = seconds.map((time) => Math.abs(x(time) - event.offsetX));
    read(distances.indexOf(Math.min(...distances)), true);
  };
  const pointerleave = () => read(seconds.length - 1, false);
  pointerleave();

  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title, pointermove, pointerleave },
    ticks(top, 2 ** Math.ceil(Math.log2(top / (height / 40)))).flatMap((value) => [
      rule("grid", value),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, bytes(value).replace(".0", "")),
    ]),
    ticks(end, roundTime(end / (width / 110))).map((time) =>
      svg("text", { x: x(time), y: height - 5, "text-anchor": "middle" }, span(time)),
    ),
    layers.map(({ colour }, at) =>
      svg("polygon", {
        class: "layer",
        style: `fill:${colour}`,
        points: points([...edge(at + 1), ...edge(at).reverse()]),
      }),
    ),
    !!plot.total && svg("polyline", { class: "total", points: points(total) }),
    ahead > 0 &&
      svg("polyline", {
        class: "projection",
        points: points([
          [now, level],
          [now + ahead, projected],
        ]),
      }),
    ceiling !== null && rule("limit", ceiling),
    !!limit &&
      width >= LABEL_WIDTH &&
      svg(
        "text",
        { class: ceiling ? "limit" : "", x: left, y: y(ceiling ?? top) - 7 },
        ceiling ? limit.label : `↑ ${limit.label}`,
      ),
    cursor,
  );
  return h("div", { class: "chart" }, !!limit && width < LABEL_WIDTH && note(limit.label), picture, legend);
}
