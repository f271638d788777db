// What to run next. A command is given only for a process that is known to run, and that it suits.
import { h } from "./dom.js";
import { isPresent } from "./fate.js";
import { state } from "./state.js";

/** @param {string} word */
const shellWord = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {string} words */
function command(words) {
  // A line would otherwise break between the hyphens of an option.
  const parts = `sudo memleak ${words}`
    .split(/(--\w+)/)
    .map((part, at) => (at % 2 ? h("span", { class: "whole" }, part) : part));
  return h("code", { class: "command" }, parts);
}

/** @param {string} words */
function daemonCommand(words) {
  const socket = state.listing?.socket;
  return command(socket ? `${words} --socket ${shellWord(socket)}` : words);
}

/** @param {Listed} listed */
const hasProbes = ({ trace }) => !!trace && !trace.ended;

/** @param {Entry} entry @param {string} aim such as "To find its line" @returns {Child[]} */
export function traceAdvice({ listed }, aim) {
  if (!listed?.running || hasProbes(listed) || listed.trace?.ended === "error") return [];
  // The daemon lists itself, and cannot trace itself.
  if (listed.comm === "memleak") return [];
  return [` ${aim}, run `, daemonCommand(`attach ${listed.pid}`)];
}

/** @param {Entry} entry @returns {Child[]} */
export function scanAdvice(entry) {
  const { listed } = entry;
  if (!listed?.running)
    return [" The option ", h("code", { class: "whole" }, "--scan"), " finds holders while a process runs."];
  if (hasProbes(listed)) return [" To find the holder, run ", daemonCommand(`scan ${listed.pid}`)];
  // A census has shown that its heap can be read.
  if (listed.census) return [" To find the holder, run ", command(`heap ${listed.pid} --scan`)];
  return traceAdvice(entry, "A scan needs probes. To place them");
}

/** A report's own advice, less the sentences that aim a command at a PID that may be gone. @param {Entry} entry @param {string} text */
export function usable(entry, text) {
  if (entry.listed?.running || isPresent(entry)) return text;
  const aimed = new RegExp(`\`[^\`]* ${entry.about.pid}\\b[^\`]*\``);
  return text
    .split(/(?<=\.) (?=[A-Z])/)
    .filter((sentence) => !aimed.test(sentence))
    .join(" ");
}
