// Each service's one answer, above those of its processes.
import { byId, code, fill, h, pill } from "./dom.js";
import { fateOf } from "./fate.js";
import { state } from "./state.js";
import { bytes, label, place, plural, rate, span } from "./words.js";

const FINDINGS_SHOWN = 5;

/** One process speaks for itself. */
export const shownServices = () => state.services.filter((service) => service.pids.length > 1);

/** Whether its verdict is of the present. @param {Service} service */
export const isServing = (service) => service.running_pids.length > 0 && !(state.live && state.saved);

/** @param {Group} group */
export const nameOf = (group) =>
  group.sites.length ? label(group.frame) : (group.types[0]?.name ?? "blocks of many types");

/**
 * Of a service's processes, keeps one finding for each of the service's own: a way to its evidence.
 * @param {Card[]} cards
 */
export function pooled(cards) {
  const open = shownServices().map(({ pids, groups }) => ({ pids, names: new Set(groups.map(nameOf)) }));
  return cards.filter(({ entry, name }) => {
    const service = open.find(({ pids }) => pids.includes(entry.about.pid));
    return !service || fateOf(entry)?.how === "oom" || service.names.delete(name);
  });
}

/** @param {Group} group */
function serviceFinding(group) {
  const where = group.sites.length > 0 && ` ${place(group.frame) ?? ""}`;
  return h("li", {}, pill(group.verdict), " ", code(nameOf(group)), where, `, ${rate(group.growth_bytes_per_second)}`);
}

/** @param {Service} service */
function serviceCard({ name, running_pids, reason, groups, resident_bytes, life_seconds, time_to_limit_seconds }) {
  const facts = [
    `${running_pids.length} running`,
    resident_bytes != null && `${bytes(resident_bytes)} resident, with what they share counted once`,
    life_seconds != null && `each is replaced after about ${span(life_seconds)}`,
    running_pids.length > 0 &&
      time_to_limit_seconds != null &&
      `the limit is reached in about ${span(time_to_limit_seconds)}`,
    groups.length > FINDINGS_SHOWN && plural(groups.length - FINDINGS_SHOWN, "more finding"),
  ];
  return h(
    "div",
    { class: "card" },
    h("h2", {}, `Service ${name}${running_pids.length ? "" : ", before it ended"}: ${reason}`),
    groups.length > 0 && h("ul", {}, groups.slice(0, FINDINGS_SHOWN).map(serviceFinding)),
    h("p", { class: "soft" }, facts.filter(Boolean).join("; ")),
  );
}

export function drawServices() {
  const services = shownServices();
  byId("services").hidden = !services.length;
  fill(byId("services"), services.map(serviceCard));
}
