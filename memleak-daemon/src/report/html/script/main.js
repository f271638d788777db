// Draws the page, and wires the controls that are always there.
import { byId, fill, notice } from "./dom.js";
import { drawFindings } from "./findings.js";
import { drawFlame } from "./flame.js";
import { drawHeap } from "./heap.js";
import { drawScan } from "./holders.js";
import { drawMemory } from "./memory.js";
import { drawProcess } from "./process.js";
import { drawProcesses } from "./processes.js";
import { drawServices } from "./services.js";
import { drawSite } from "./site.js";
import { drawSites } from "./sites.js";
import { follow, openSaved } from "./source.js";
import { chosenEntry, chosenSite, chosenType, state, update } from "./state.js";
import { drawType } from "./type.js";

const SEARCHES = /** @type {const} */ ([
  ["process-search", "processTable"],
  ["type-search", "typeTable"],
  ["site-search", "siteTable"],
]);

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (byId(id));

function drawHeader() {
  const { live, paused, time, trouble } = state;
  const saved = `Saved report${time ? ` of ${time.toLocaleString()}` : ""}`;
  fill(
    byId("status"),
    !live ? saved : time ? `${paused ? "Paused" : "Live"}, as of ${time.toLocaleTimeString()}` : "Connecting…",
  );
  byId("pause").hidden = !live;
  byId("pause").ariaPressed = `${paused}`;
  // A screen reader would say it again each time that it was filled.
  if (byId("trouble").textContent !== trouble.join(""))
    fill(
      byId("trouble"),
      trouble.map((text) => notice("leaking", text)),
    );
}

function draw() {
  drawHeader();
  if (!state.entries) return;
  for (const [id, table] of SEARCHES) {
    if (input(id).value !== state[table].search) input(id).value = state[table].search;
  }
  drawServices();
  drawFindings(state.entries);
  drawProcesses(state.entries);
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
byId("theme").addEventListener("click", switchTheme);
byId("pause").addEventListener("click", () => update({ paused: !state.paused }));
for (const [id, table] of SEARCHES) {
  byId(id).addEventListener("input", () => update({ [table]: { ...state[table], search: input(id).value, page: 0 } }));
}
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  byId(!byId("traced").hidden ? "site-search" : byId("counted").hidden ? "process-search" : "type-search").focus();
});

/** @type {{ processes: Process[], services: Service[] } | null} */
const embedded = JSON.parse(byId("report").textContent ?? "null");
if (embedded) openSaved(embedded.processes, embedded.services);
// New elements would swallow a click that has begun, and undo a selection that is about to be copied.
else void follow(() => !!document.querySelector("main:active") || getSelection()?.isCollapsed === false);
