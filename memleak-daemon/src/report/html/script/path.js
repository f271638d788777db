// The way from a root to the blocks that it holds, as a chain.
import { code, h } from "./dom.js";
import { reveal } from "./state.js";
import { beforeRoot, plural, typeTitle } from "./words.js";

const STEPS_SHOWN = 8;

/**
 * The name of a site or a type, which leads to it if the report has that.
 * @param {Entry} entry @param {string | null} id @param {string} name
 */
export function partLink(entry, id, name) {
  const type = entry.report?.heap?.types.find((it) => it.id === id);
  if (!type && !entry.report?.sites.some((site) => site.id === id)) return code(name);
  const click = () => reveal(entry, type ? { type: id } : { site: id });
  return h("button", { class: "link", "data-key": `to ${id}`, click }, code(type ? typeTitle(type) : name));
}

/** @param {string} name @param {string} kind */
export const rootName = (name, kind) => [beforeRoot(kind), kind === "global" ? code(name) : name];

/** @param {Entry} entry @param {Holder} holder @param {string} target what it ends at */
export function rootPath(entry, { root, root_kind, language, via, steps }, target) {
  const between = via.slice(0, STEPS_SHOWN).map((id, at) => {
    const step = steps[at];
    const objects = step && h("span", { class: "soft" }, ` ${plural(step.objects, "block")}`);
    return [partLink(entry, id, step?.function ?? id), objects];
  });
  const links = [
    language === "native" ? rootName(root, root_kind) : [code(root)],
    ...between,
    ...(via.length > STEPS_SHOWN ? [[plural(via.length - STEPS_SHOWN, "more step")]] : []),
    [code(target)],
  ];
  return h(
    "ol",
    { class: "path", "aria-label": "The path from the root" },
    links.map((parts) => h("li", {}, parts)),
  );
}
