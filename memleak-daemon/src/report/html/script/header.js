// Says how fresh the page is. It is "Live" only while answers come and are drawn.
import { byId, fill, notice } from "./dom.js";
import { seenUntil } from "./fate.js";
import { isLate, link } from "./live.js";
import { state } from "./state.js";
import { moment } from "./words.js";

/** New elements would undo a selection that is about to be copied. */
export const isSelecting = () => getSelection()?.isCollapsed === false;

function statusText() {
  const { live, saved, diff, entries, time } = state;
  if (diff) return "Saved comparison";
  if (!entries) return live && (link.error || isLate()) ? "No answer from the daemon" : "Loading…";
  if (!live || saved) {
    const end = entries.reduce((last, entry) => Math.max(last, seenUntil(entry)), 0);
    return `Saved report${end ? ` of ${moment(end)}` : ""}`;
  }
  const held = link.paused ? "Paused" : isSelecting() && "Held while text is selected";
  const failing = link.error || isLate() ? "Waiting for the daemon" : link.stalled && "The daemon has stalled";
  return `${held || failing || "Live"}, as of ${moment(time)}`;
}

function troubles() {
  const { listing } = state;
  const doubt = "What follows may be out of date";
  return [
    link.error && `The daemon does not answer (${link.error}). ${doubt}; the page keeps trying.`,
    link.stalled && `The daemon answers, but has stopped watching. ${doubt}.`,
    link.restarted && listing && `The daemon restarted at ${moment(listing.started_at)}.`,
    ...(listing?.warnings ?? []),
  ].flatMap((text) => text || []);
}

/** What was last drawn. A screen reader would say it again each time that it was filled. */
const told = { status: "", trouble: "" };

export function drawHeader() {
  const [status, trouble] = [statusText(), troubles()];
  if (status !== told.status) fill(byId("status"), status);
  if (trouble.join() !== told.trouble)
    fill(
      byId("trouble"),
      trouble.map((text) => notice("leaking", text)),
    );
  Object.assign(told, { status, trouble: trouble.join() });
  byId("status").className = state.live && !state.saved && !status.startsWith("Live") ? "behind" : "";
  byId("pause").hidden = !state.live || !!state.saved;
  byId("pause").ariaPressed = `${link.paused}`;
}
