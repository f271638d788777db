//! One site: its figures, the evidence for its verdict, and its stack.

use super::style::{Style, clipped, counted, percent, say, size, sparkline, table};
use crate::{
    model::{
        Frame, Language, Mode, Process, Site, Verdict,
        trend::{AgeInterval, span},
    },
    report::{findings, holders},
    units::{self, printable},
};

const AGE_ROWS: usize = 8;
/// The longest cycle of frames that is shown as a repeat.
const LONGEST_CYCLE: usize = 8;

pub fn write(out: &mut String, process: &Process, site: &Site, rank: Option<usize>, style: Style) {
    let rank = rank.map(|rank| format!("#{rank} ")).unwrap_or_default();
    let title = style.bold(&format!("{rank}{}", clipped(&site.function(), 120)));
    let id = style.dim(&format!("{} site {}", site.kind, printable(&site.id)));
    say!(out, "{title}  {}  {id}", style.verdict(site.verdict, site.verdict.as_str()));
    if !site.trend.reason.is_empty() {
        say!(out, "  why      {}", clipped(&site.trend.reason, 300));
    }
    holders::site(process, site).iter().for_each(|line| say!(out, "  {line}"));
    let samples = match process.mode {
        _ if site.trend.from_census => ", estimated as its share of what the census counted".into(),
        Mode::Exact => String::new(),
        _ => format!(", estimated from {}", counted(site.live_samples, "sample")),
    };
    say!(
        out,
        "  live     {} in {}{samples}",
        counted(site.live_bytes, "byte"),
        counted(site.live_objects, "block")
    );
    if site.live_footprint_bytes.saturating_sub(site.live_bytes) > (site.live_bytes / 10).max(4096)
    {
        say!(
            out,
            "           about {} with the allocator's rounding",
            size(site.live_footprint_bytes)
        );
    }
    if site.reserved_bytes > 0 {
        say!(out, "  reserved {}, mapped with no access", size(site.reserved_bytes));
    }
    let growth = units::growth(
        site.growth_bytes_per_second,
        site.trend.growth_uncertainty_bytes_per_second,
        site.trend.growth_is_lower_bound,
    );
    let line = sparkline(&process.trend.series_seconds, &site.trend.live_bytes_series);
    say!(out, "  growth   {growth}  {}", line.unwrap_or_default());
    shares(
        out,
        "sizes  ",
        site.sizes.iter().map(|b| (format!("≤{}", size(b.up_to_bytes)), b.allocated_objects)),
    );
    shares(
        out,
        "threads",
        site.threads.iter().map(|thread| {
            let name = thread.name.as_deref().map(printable);
            let label = match (name, thread.tid) {
                (None, None) => "others".to_owned(),
                (Some(name), None) => name.into_owned(),
                (name, Some(tid)) => format!("{} {tid}", name.as_deref().unwrap_or("thread")),
            };
            (label, thread.allocated_objects)
        }),
    );
    ages(out, process, site, style);
    stack(out, &site.frames, site.stack_complete, style);
}

/// The largest few shares of a site's allocations.
fn shares(out: &mut String, title: &str, parts: impl Iterator<Item = (String, u64)>) {
    const MOST: usize = 5;
    let mut parts: Vec<_> = parts.collect();
    let whole = parts.iter().map(|part| part.1 as f64).sum();
    parts.sort_by_key(|part| std::cmp::Reverse(part.1));
    let share =
        |(name, count): &(String, u64)| format!("{name} ({})", percent(*count as f64, whole));
    let mut list: Vec<_> = parts.iter().take(MOST).map(share).collect();
    list.extend((parts.len() > MOST).then(|| format!("{} more", parts.len() - MOST)));
    if !list.is_empty() {
        say!(out, "  {title}  {}", list.join(", "));
    }
}

fn ages(out: &mut String, process: &Process, site: &Site, style: Style) {
    let intervals = &site.trend.intervals;
    let most = if site.verdict <= Verdict::Suspect { AGE_ROWS } else { AGE_ROWS / 2 };
    let marks = &process.trend.marks_seconds;
    let stretch =
        |interval: &AgeInterval| marks.partition_point(|&mark| mark <= interval.start_seconds);
    let stretches = intervals.chunk_by(|a, b| stretch(a) == stretch(b));
    let row = |chunk: &[AgeInterval]| {
        let mut sum = chunk[0];
        chunk[1..].iter().for_each(|later| sum.absorb(later));
        let seconds = (sum.end_seconds - sum.start_seconds).max(1e-3);
        vec![
            format!("{} to {}", span(sum.start_seconds), span(sum.end_seconds)),
            format!("{} of {}", sum.live_objects, sum.allocated_objects),
            percent(sum.live_objects as f64, sum.allocated_objects as f64),
            size(sum.live_bytes),
            format!("{:.1}", sum.allocated_objects as f64 / seconds),
            units::bytes(sum.allocated_bytes as f64 / seconds),
        ]
    };
    let rows: Vec<_> =
        stretches.flat_map(|run| run.chunks(intervals.len().div_ceil(most))).map(row).collect();
    if !rows.is_empty() {
        let lines =
            table(&["<allocated", "survivors", "share", "live", "allocs/s", "bytes/s"], &rows);
        say!(out, "  ages     {}", style.dim(&lines[0]));
        lines[1..].iter().for_each(|line| say!(out, "           {line}"));
    }
}

/// Innermost first, with recursion and the insides of an interpreter folded.
pub fn stack(out: &mut String, frames: &[Frame], complete: bool, style: Style) {
    let (mut rest, mut title) = (frames, "stack");
    let is_interpreted = frames.iter().any(|frame| frame.language != Language::Native);
    let is_machinery = |it: &&Frame| it.language == Language::Native && it.is_the_interpreters();
    while !rest.is_empty() {
        if let count @ 1.. = rest.iter().take_while(is_machinery).count()
            && is_interpreted
        {
            let folded = format!("[{} of the runtime]", counted(count as u64, "frame"));
            say!(out, "  {:8} {}", std::mem::take(&mut title), style.dim(&folded));
            rest = &rest[count..];
            continue;
        }
        let (length, times) = cycle(rest);
        for frame in &rest[..length] {
            let at =
                frame.location().map(|at| format!(" at {}", printable(&at))).unwrap_or_default();
            let module = frame.module.as_deref().filter(|_| frame.function.is_some());
            let note = if frame.inlined { Some("inlined") } else { module };
            let note = note.map(|note| style.dim(&format!("({})", printable(note))));
            say!(
                out,
                "  {title:8} {}{at} {}",
                clipped(&frame.label(), 200),
                note.unwrap_or_default()
            );
            title = "";
        }
        if times > 1 {
            let repeat =
                format!("[the last {}, {} more times]", counted(length as u64, "frame"), times - 1);
            say!(out, "           {}", style.dim(&repeat));
        }
        rest = &rest[length * times..];
    }
    if !complete {
        say!(out, "  {title:8} [stack cut short]");
    }
}

/// The length of the cycle that `frames` start with, and how often it occurs: three times or once.
fn cycle(frames: &[Frame]) -> (usize, usize) {
    let times =
        |length| frames.chunks(length).take_while(|chunk| *chunk == &frames[..length]).count();
    let lengths = 1..=LONGEST_CYCLE.min(frames.len() / 3);
    lengths.map(|length| (length, times(length))).find(|&(_, times)| times >= 3).unwrap_or((1, 1))
}

/// `function (file.c:88)`, with the function's name cut to `most` characters.
pub fn place(frame: &Frame, most: usize) -> String {
    let name = clipped(&frame.label(), most);
    match findings::location(frame) {
        Some(at) => format!("{name} ({})", clipped(&at, most)),
        None => name,
    }
}
