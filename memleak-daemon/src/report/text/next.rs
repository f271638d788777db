//! What to do next, with a command that works in that situation.

use super::{
    fit::{self, INDENT},
    form::Presence,
    style::{Style, clipped, say},
};
use crate::model::{Cause, Finding, Language, Process, Verdict, heap::Type, service::Service};

const CHECK: &str = "memleak trace --scan --fail-on leaking -- COMMAND";
const RERUN: &str = "memleak trace --scan -- COMMAND";

pub struct Next {
    words: String,
    command: String,
    /// Whether the command needs the process.
    is_live: bool,
}

/// What still runs, as a command names it.
pub struct Running {
    /// A PID, or a selector.
    words: String,
    /// For the commands that take only one process.
    pid: u32,
}

impl Running {
    pub fn process(process: &Process) -> Option<Self> {
        (!process.has_exited()).then(|| Self { words: process.pid.to_string(), pid: process.pid })
    }

    /// With no selector to repeat, it is named by its oldest process. `members` are in report order.
    pub fn service(service: &Service, members: &[&Process]) -> Option<Self> {
        let running = members.iter().map(|it| it.pid).find(|it| service.running_pids.contains(it));
        let oldest = running.or(service.running_pids.first().copied())?;
        let words = match service.selector.as_ref().and_then(|it| it.split_once(' ')) {
            Some((option, value)) => format!("{} {}", clipped(option, 20), for_shell(value)),
            None => format!("--tree {oldest}"),
        };
        Some(Self { words, pid: *service.running_pids.last()? })
    }
}

pub fn for_shell(word: &str) -> String {
    let word = clipped(word, 4096);
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-@:".contains(c));
    if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn after(words: &str, command: &str) -> Next {
    Next { words: words.to_owned(), command: command.to_owned(), is_live: false }
}

fn live(words: &str, command: String) -> Next {
    Next { is_live: true, ..after(words, &command) }
}

pub fn type_of<'a>(process: &'a Process, finding: &Finding) -> Option<&'a Type> {
    let id = finding.type_id.as_ref()?;
    process.heap.as_ref()?.types.iter().find(|kind| kind.id == *id)
}

/// Whether its holder is from a scan or from its runtime, and no guess from a sample.
pub fn knows_holder(process: &Process, finding: &Finding) -> bool {
    let by_type = type_of(process, finding).is_some_and(|kind| kind.scan.held_by.is_some());
    finding.holder.is_some() && (by_type || finding.scanned_at.is_some())
}

/// `None` if the report has said all there is to do.
pub fn of(process: &Process, first: Option<&Finding>, running: Option<Running>) -> Option<Next> {
    let leak = first.filter(|finding| finding.verdict == Verdict::Leaking);
    let mend = leak.and_then(|leak| mend(process, leak, running.is_some()));
    mend.or_else(|| match (&process.core_file, running) {
        (Some(file), _) if process.scan.summary.is_none() => Some(after(
            "See what is lost, and what holds the rest:",
            &format!("memleak heap --core {} --scan", for_shell(file)),
        )),
        (Some(_), _) => Some(after("To find the line, run the program under memleak:", RERUN)),
        (None, None) => when_gone(process, leak),
        (None, Some(running)) => match leak {
            Some(leak) => Some(pursue(process, leak, &running)),
            None => look_further(process, first.is_some(), &running),
        },
    })
}

/// For a leak of which all is known that memleak can find.
fn mend(process: &Process, leak: &Finding, runs: bool) -> Option<Next> {
    let language = type_of(process, leak).map_or(Language::Native, |kind| kind.language);
    // No probe or scan sees into a collected heap. Go's own tools know no more than its line.
    let is_placed = leak.function.is_some() || language.is_collected();
    let is_all = language == Language::Go || language.is_collected() && !runs;
    let is_held = knows_holder(process, leak) && leak.lost_bytes <= leak.live_bytes / 2;
    let words = match (is_placed, is_held, leak.lost_bytes) {
        (false, ..) => return None,
        (_, true, _) => "Make what holds these blocks let go of them, or give it a limit.",
        _ if is_all => "Find what still refers to these objects.",
        (.., 1..) => "Find the path on which that line's blocks are not freed.",
        _ if leak.scanned_at.is_some() => "Find what should free that line's blocks.",
        _ => return None,
    };
    Some(after(&format!("{words} Then check the fix:"), CHECK))
}

fn when_gone(process: &Process, leak: Option<&Finding>) -> Option<Next> {
    if leak.is_some_and(|leak| leak.function.is_some() && leak.live_bytes == 0) {
        let seconds = (process.duration_seconds * 0.7).ceil();
        let command = format!("memleak trace --scan --duration {seconds:.0}s -- COMMAND");
        return Some(after(
            "To see what holds these blocks, scan before the program frees them:",
            &command,
        ));
    }
    let words = match leak {
        Some(Finding { function: Some(_), .. }) => {
            "To see whether that line's blocks are lost or held, run the program again with a scan:"
        }
        Some(_) => "To find the line, run the program again under memleak:",
        None if process.trend.verdict == Verdict::Stable => return None,
        None => "For a firm verdict, run the program under memleak for longer:",
    };
    Some(after(words, RERUN))
}

/// Twice as long, in whole minutes.
fn longer(process: &Process) -> String {
    format!("--duration {:.0}m", (process.duration_seconds / 30.0).ceil().clamp(1.0, 60.0))
}

fn by_its_runtime(process: &Process, running: &Running) -> Option<Next> {
    let command = process.heap.as_ref()?.runtime.as_ref()?.command(running.pid);
    Some(live("Look into its heap with its runtime's own tools:", clipped(&command, 300)))
}

fn pursue(process: &Process, leak: &Finding, running: &Running) -> Next {
    let (it, kind) = (&running.words, type_of(process, leak));
    let own = by_its_runtime(process, running).filter(|_| kind.is_some_and(Type::is_collected));
    own.unwrap_or_else(|| match (&leak.function, kind) {
        (None, _) if process.census_only => live(
            "Find the line that allocates it:",
            format!("memleak trace {it} --duration 1m --scan"),
        ),
        (None, _) => live(
            "No line has been found for it yet. Trace for longer:",
            format!("memleak trace {it} {} --scan", longer(process)),
        ),
        (Some(_), Some(_)) => live(
            "See whether its blocks are lost, or what holds them:",
            format!("memleak heap {it} --scan"),
        ),
        (Some(_), None) => live(
            "See whether its blocks are lost, or what holds them:",
            format!("memleak trace {it} --duration 1m --scan"),
        ),
    })
}

/// For a process in which no leak is proven.
fn look_further(process: &Process, has_suspect: bool, running: &Running) -> Option<Next> {
    let (Running { words: it, pid }, trend) = (running, &process.trend);
    let again = if process.census_only { "heap" } else { "trace" };
    let heap = process.heap.as_ref();
    let is_uncounted = heap.and_then(|it| it.runtime.as_ref()?.uncounted()).is_some();
    let is_outside = trend.unexplained_growth.is_some() && process.cause != Some(Cause::Leak);
    Some(match trend.verdict {
        _ if has_suspect && trend.growth_bytes_per_second <= 0.0 => live(
            "To be sure, scan again with the process stopped meanwhile:",
            format!("memleak heap {it} --scan --pause"),
        ),
        _ if has_suspect => live(
            "To be sure, watch for longer:",
            format!("memleak {again} {it} {}", longer(process)),
        ),
        _ if process.untraced_children.is_some() => live(
            "Trace its children too:",
            format!("memleak trace --tree {pid} {}", longer(process)),
        ),
        _ if process.cause == Some(Cause::Allocator) => return None,
        Verdict::Unknown if process.census_only && heap.is_some_and(|it| it.censuses < 2) => live(
            "One census cannot tell a leak from a large heap. See what grows:",
            format!("memleak heap {it} --duration 45s"),
        ),
        _ if is_uncounted => by_its_runtime(process, running)?,
        _ if is_outside => live(
            "See which kind of memory grows, by running this twice, a minute apart:",
            format!("memleak map {pid}"),
        ),
        Verdict::Unknown if heap.is_none() && process.sites.is_empty() => {
            live("See whether memleak can read its allocator:", format!("memleak doctor {pid}"))
        }
        Verdict::Stable => live(
            "If it grows at other times, watch it then, and for longer:",
            format!("memleak {again} {it} {}", longer(process)),
        ),
        _ => live(
            "Watch for longer, while it is under the load that makes it grow:",
            format!("memleak {again} {it} {}", longer(process)),
        ),
    })
}

impl Next {
    /// The command is never wrapped.
    pub fn write(&self, out: &mut String, presence: Presence, style: Style) {
        let may_fail = presence == Presence::Unknown && self.is_live;
        let words = match self.words.strip_suffix(':').filter(|_| may_fail) {
            Some(words) => format!("{words} (if it still runs):"),
            None => self.words.clone(),
        };
        out.push_str(&fit::folded(&format!("{}      {words}", style.bold("Next:"))));
        say!(out, "{INDENT}{}", style.bold(&self.command));
    }
}
