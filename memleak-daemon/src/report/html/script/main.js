// Draws the page, and wires the controls that are always there.
import { drawAbsent } from "./absent.js";
import { viewOf, writeAddress } from "./address.js";
import { drawDiff } from "./diff.js";
import { byId } from "./dom.js";
import { drawFindings } from "./findings.js";
import { drawFlame } from "./flame.js";
import { drawHeader, isSelecting } from "./header.js";
import { drawHeap } from "./heap.js";
import { drawScan } from "./holders.js";
import { follow, link } from "./live.js";
import { drawMemory } from "./memory.js";
import { drawProcess } from "./process.js";
import { drawProcesses } from "./processes.js";
import { drawReports } from "./reports.js";
import { drawServices } from "./services.js";
import { drawSite } from "./site.js";
import { drawSites } from "./sites.js";
import { entriesOfReport } from "./source.js";
import { chosenEntry, chosenSite, chosenType, navigate, state, update } from "./state.js";
import { drawType } from "./type.js";
import { unpack } from "./unpack.js";

const TABLES = /** @type {const} */ (["sites", "types", "processes", "reports"]);

/** @param {TableId} table */
const searchBox = (table) => /** @type {HTMLInputElement} */ (byId(`${table}-search`));

function draw() {
  const { entries, diff } = state;
  drawHeader();
  byId("content").hidden = !entries && !diff;
  for (const table of TABLES) {
    if (searchBox(table).value !== state.tables[table].search) searchBox(table).value = state.tables[table].search;
  }
  if (diff) drawDiff(diff);
  if (entries) {
    drawAbsent(entries);
    drawServices();
    drawFindings(entries);
    drawProcesses(entries);
    drawReports();
    drawChosen();
  }
  writeAddress(state);
}

function drawChosen() {
  const entry = chosenEntry();
  const site = entry?.report && chosenSite(entry.report);
  byId("process-card").hidden = !entry;
  byId("traced").hidden = !site;
  const heap = entry?.report?.heap;
  const type = heap && chosenType(heap);
  byId("counted").hidden = !heap;
  byId("type").hidden = !type;
  if (!entry) return;
  drawProcess(entry);
  drawMemory(entry);
  if (!entry.report) return;
  if (heap) drawHeap(entry, entry.report, heap);
  if (heap && type) drawType(entry, entry.report, heap, type);
  // It stands under the sites or, with none, under the types.
  const column = byId(site ? "sites" : "types").closest("section")?.parentElement;
  if (byId("scan").parentElement !== column) column?.append(byId("scan"));
  drawScan(entry, entry.report);
  if (!site) return;
  drawSites(entry, entry.report);
  drawSite(entry, entry.report, site);
  drawFlame(entry, entry.report);
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

addEventListener("redraw", draw);
addEventListener("resize", draw);
addEventListener("hashchange", () => navigate(viewOf(location.hash)));
byId("theme").addEventListener("click", switchTheme);
byId("pause").addEventListener("click", () => {
  link.paused = !link.paused;
  if (link.paused) drawHeader();
  else navigate({});
});
for (const table of TABLES) {
  searchBox(table).addEventListener("input", () => {
    Object.assign(state.tables[table], { search: searchBox(table).value, page: 0 });
    update();
  });
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  TABLES.map(searchBox)
    .find((box) => box.checkVisibility())
    ?.focus();
});

Object.assign(state, viewOf(location.hash));
const embedded = JSON.parse(byId("report").textContent ?? "null");
if (embedded) {
  /** @type {SavedPage | Diff} */
  const content = await unpack(embedded);
  update(
    "diff" in content ? { diff: content } : { entries: entriesOfReport(content.processes), services: content.services },
  );
} else {
  // The header must tell of a daemon that has hung, when nothing else happens.
  setInterval(drawHeader, 1000);
  document.addEventListener("selectionchange", drawHeader);
  // New elements would swallow a click that has begun.
  void follow(() => !!document.querySelector("main:active") || isSelecting());
}
