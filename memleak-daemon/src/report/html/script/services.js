// Each service's one answer, above those of its processes.
import { byId, code, fill, h, pill } from "./dom.js";
import { state } from "./state.js";
import { bytes, label, place, plural, rate, span } from "./words.js";

const FINDINGS_SHOWN = 5;

/** @param {Group} group */
function serviceFinding(group) {
  const type = group.types[0]?.name ?? "blocks of many types";
  const what = group.sites.length ? [code(label(group.frame)), ` ${place(group.frame) ?? ""}`] : code(type);
  return h("li", {}, pill(group.verdict), " ", what, `, ${rate(group.growth_bytes_per_second)}`);
}

/** @param {Service} service */
function serviceCard({ name, running_pids, reason, groups, resident_bytes, life_seconds, time_to_limit_seconds }) {
  const facts = [
    `${running_pids.length} running`,
    resident_bytes != null && `${bytes(resident_bytes)} resident, with what they share counted once`,
    life_seconds != null && `each is replaced after about ${span(life_seconds)}`,
    time_to_limit_seconds != null && `the limit is reached in about ${span(time_to_limit_seconds)}`,
    groups.length > FINDINGS_SHOWN && plural(groups.length - FINDINGS_SHOWN, "more finding"),
  ];
  return h(
    "div",
    { class: "card" },
    h("h2", {}, `Service ${name}: ${reason}`),
    groups.length > 0 && h("ul", {}, groups.slice(0, FINDINGS_SHOWN).map(serviceFinding)),
    h("p", { class: "soft" }, facts.filter(Boolean).join("; ")),
  );
}

export function drawServices() {
  const services = state.services.filter((service) => service.pids.length > 1);
  byId("services").hidden = !services.length;
  fill(byId("services"), services.map(serviceCard));
}
