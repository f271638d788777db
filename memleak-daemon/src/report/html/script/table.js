// A table to search and sort. It shows a page of rows at a time, so that its length costs nothing.
import { byId, fill, h, note } from "./dom.js";
import { state, update } from "./state.js";
import { count, searchWords } from "./words.js";

/** What each row can be found by. @type {WeakMap<object, string>} */
const haystacks = new WeakMap();

/**
 * A row is searched by the text of its cells, so that whatever is on the screen can be found.
 * @template {object} Row
 * @param {Row[]} rows @param {Column<Row>[]} columns @param {string} search @param {(row: Row) => string} [unseen]
 */
function searched(rows, columns, search, unseen) {
  const words = searchWords(search);
  if (!words.length) return rows;
  return rows.filter((row) => {
    if (!haystacks.has(row)) {
      const cells = columns.flatMap((column) => column.text?.(row) ?? column.cell(row));
      const texts = cells.map((cell) => (cell instanceof Node ? cell.textContent : cell || ""));
      haystacks.set(row, `${texts.join(" ")} ${unseen?.(row) ?? ""}`.toLowerCase());
    }
    return words.every((word) => haystacks.get(row)?.includes(word));
  });
}

/** @template Row @param {Row[]} rows @param {Column<Row> | undefined} column @param {boolean} ascending */
function sorted(rows, column, ascending) {
  if (!column) return rows;
  const keyed = rows.map((row) => ({ row, key: column.order(row) }));
  keyed.sort((a, b) => (a.key === b.key ? 0 : a.key < b.key === ascending ? -1 : 1));
  return keyed.map(({ row }) => row);
}

/** @template Row @param {Column<Row>} column @param {TableState} view */
function heading({ title, width, number }, view) {
  const active = view.sort === title;
  const click = () => {
    Object.assign(view, { sort: title, ascending: active ? !view.ascending : !number, page: 0 });
    update();
  };
  const order = active ? (view.ascending ? "ascending" : "descending") : null;
  const attributes = {
    scope: "col",
    class: number ? "number" : null,
    style: width && `width:${width}px`,
    "aria-sort": order,
  };
  return h("th", attributes, h("button", { "data-key": `sort ${title}`, click }, title));
}

/** @param {TableState} view @param {number} size @param {number} total */
function pager(view, size, total) {
  /** @param {string} text @param {number} page */
  const button = (text, page) => {
    const click = () => {
      view.page = page;
      update();
    };
    return h("button", { "data-key": text, "aria-disabled": page < 0 || page * size >= total, click }, text);
  };
  const range = `${count(view.page * size + 1)}–${count(Math.min(total, (view.page + 1) * size))} of ${count(total)}`;
  return h(
    "div",
    { class: "pager" },
    h("span", { class: "soft small" }, range),
    button("Previous", view.page - 1),
    button("Next", view.page + 1),
  );
}

/**
 * The rows are one stop for the Tab key; the arrow keys choose among them.
 * @template {object} Row
 * @param {TableId} id of the element to fill
 * @param {{ columns: Column<Row>[], rows: Row[], unseen?: (row: Row) => string, size: number, empty: string,
 *   chosen: Row | undefined, key: (row: Row) => string, pick: (row: Row) => void }} options
 *   `unseen` gives more words that a row can be found by.
 */
export function drawTable(id, { columns, rows: given, unseen, size, empty, chosen, key, pick }) {
  const view = state.tables[id];
  const rows = sorted(
    searched(given, columns, view.search, unseen),
    columns.find(({ title }) => title === view.sort),
    view.ascending,
  );
  view.page = Math.max(0, Math.min(view.page, Math.ceil(rows.length / size) - 1));
  const shown = rows.slice(view.page * size, (view.page + 1) * size);
  const stop = shown.find((row) => row === chosen) ?? shown[0];

  /** @param {Row} row @param {KeyboardEvent} event */
  const move = (row, event) => {
    const step = {
      Enter: 0,
      " ": 0,
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: size,
      PageUp: -size,
      End: Infinity,
      Home: -Infinity,
    }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const to = Math.max(0, Math.min(rows.length - 1, rows.indexOf(row) + step));
    view.page = Math.floor(to / size);
    pick(rows[to]);
    /** @type {HTMLElement | null} */ (byId(id).querySelector("tr[aria-current=true]"))?.focus();
  };
  /** @param {Row} row */
  const line = (row) => {
    const listeners = { click: () => pick(row), keydown: (/** @type {KeyboardEvent} */ event) => move(row, event) };
    const cells = columns.map((column) => h("td", { class: column.number ? "number" : null }, column.cell(row)));
    return h(
      "tr",
      { "data-key": key(row), "aria-current": row === chosen, tabindex: row === stop ? 0 : -1, ...listeners },
      cells,
    );
  };
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      columns.map((column) => heading(column, view)),
    ),
  );
  const least = columns.reduce((sum, { width }) => sum + (width ?? 160), 0);
  const table = h("table", { style: `min-width:${least}px` }, head, h("tbody", {}, shown.map(line)));
  fill(
    byId(id),
    rows.length ? h("div", { class: "scroll", "data-key": "table" }, table) : note(empty),
    rows.length > size && pager(view, size, rows.length),
  );
}
