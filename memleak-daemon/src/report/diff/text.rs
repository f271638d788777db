//! A diff for a terminal.

use super::{
    Diff, ProcessChange, SiteChange,
    heap::TypeChange,
    leaks::{Change, LeakChange},
    runtime::AreaChange,
};
use crate::{
    model::{Mode, Site, Verdict, memory::Category, trend::span},
    report::text::{
        place, stack,
        style::{Style, change, clipped, counted, rate, say, size, table},
    },
    units::printable,
};

/// The limits, where `--top` sets none, on the rows that grew and on those that shrank.
const GROWN: usize = 20;
const SHRUNK: usize = 5;

pub fn render(diff: &Diff, colour: bool) -> String {
    let style = Style { colour };
    let mut out = String::new();
    if diff.processes.is_empty() {
        say!(out, "Neither file holds a process.");
    }
    for process in &diff.processes {
        if !out.is_empty() {
            say!(out);
        }
        let name = format!("{} (pid {})", printable(&process.comm), process.pid);
        say!(out, "{}: {}", style.bold(&name), headline(process));
        process.warnings.iter().for_each(|warning| say!(out, "{}", style.warning(warning)));
        leaks(&mut out, process, style);
        // The sizes of two runs say only which ran longer.
        if !process.of_two_runs {
            categories(&mut out, process, style);
            runtime(&mut out, process, style);
        }
        types(&mut out, process, style);
        sites(&mut out, process, style);
    }
    out
}

fn headline(process: &ProcessChange) -> String {
    if let Some((old, new)) =
        process.old.as_ref().zip(process.new.as_ref()).filter(|_| process.separate)
    {
        let [old, new] = [old, new].map(|run| {
            let growth = (run.verdict <= Verdict::Suspect)
                .then(|| format!(" at {}", speed(run.growth_bytes_per_second)));
            format!(
                "{}{} over {}",
                run.verdict,
                growth.unwrap_or_default(),
                span(run.duration_seconds)
            )
        });
        return format!("was {old}, and is {new}");
    }
    let mut parts = Vec::new();
    if let Some((bytes, objects)) = process.live_bytes_change.zip(process.live_objects_change) {
        let mode = process.mode.filter(|&mode| mode != Mode::Exact);
        let estimate = mode.map(|mode| format!(" ({mode}: estimates)")).unwrap_or_default();
        parts.push(format!(
            "traced memory {} in {objects:+} blocks{estimate}",
            change(bytes as f64)
        ));
    }
    if let Some(heap) = &process.heap {
        let (used, objects) = (change(heap.used_bytes_change as f64), heap.used_objects_change);
        let partial = if heap.exact { "" } else { " (not all of it was read)" };
        parts.push(format!("heap in use {used} in {objects:+} blocks{partial}"));
        parts.push(format!("free but resident {}", change(heap.free_resident_bytes_change as f64)));
    }
    if !process.categories.is_empty() {
        let resident = process.categories.iter().map(|row| row.resident_bytes_change as f64);
        parts.push(format!("resident memory {}", change(resident.sum())));
    }
    if parts.is_empty() { "nothing to compare".to_owned() } else { parts.join("; ") }
}

fn speed(bytes_per_second: f64) -> String {
    rate(bytes_per_second, None)
}

fn leaks(out: &mut String, process: &ProcessChange, style: Style) {
    let row = |leak: &LeakChange| {
        let rate = |rate: Option<f64>| rate.map_or("-".to_owned(), speed);
        let word = match leak.change {
            Change::New => "new",
            Change::Remains => "remains",
            Change::Unjudged => "not judged",
            Change::Gone => "gone",
        };
        let (old, new) = (leak.old_growth_bytes_per_second, leak.new_growth_bytes_per_second);
        vec![word.to_owned(), rate(old), rate(new), clipped(&leak.finding.title(), 60)]
    };
    if !process.leaks.is_empty() {
        let rows = Vec::from_iter(process.leaks.iter().take(GROWN).map(row));
        let lines = table(&["<leak", "old rate", "new rate", "<where"], &rows);
        say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
        if let Some(more @ 1..) = process.leaks.len().checked_sub(GROWN) {
            say!(out, "Not listed: {more} more; --format json has them all.");
        }
    }
    if process.leaks.iter().any(|it| it.change == Change::Unjudged) {
        say!(out, "The new report saw too little to say that a leak is gone. Trace for longer.");
    }
}

/// The change, and the two figures that it lies between: of the rates if the sizes don't compare.
fn figures(by_rate: bool, sizes: (u64, u64, i64), rates: (f64, f64)) -> [String; 4] {
    let (old, new) = rates;
    match by_rate {
        true => [speed(new - old), "-".to_owned(), speed(old), speed(new)],
        false => [
            change(sizes.1 as f64 - sizes.0 as f64),
            format!("{:+}", sizes.2),
            size(sizes.0),
            size(sizes.1),
        ],
    }
}

fn categories(out: &mut String, process: &ProcessChange, style: Style) {
    let rows: Vec<_> = process
        .categories
        .iter()
        .map(|row| {
            let title = match row.category {
                Category::ThreadStacks => {
                    format!("{} ({:+}, now {})", row.category.title(), row.count_change, row.count)
                }
                other => other.title().to_owned(),
            };
            let figures = [
                row.reserved_bytes_change,
                row.committed_bytes_change,
                row.resident_bytes_change,
                row.swap_bytes_change,
            ];
            std::iter::once(title).chain(figures.map(|bytes| change(bytes as f64))).collect()
        })
        .collect();
    if !rows.is_empty() {
        let lines = table(&["<category", "reserved", "committed", "resident", "swap"], &rows);
        say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
    }
}

fn runtime(out: &mut String, process: &ProcessChange, style: Style) {
    let row = |it: &AreaChange| {
        let figures =
            [it.reserved_bytes_change, it.committed_bytes_change, it.resident_bytes_change];
        let title = printable(it.title.trim_start_matches("the ")).into_owned();
        std::iter::once(title).chain(figures.map(|bytes| change(bytes as f64))).collect()
    };
    let rows = Vec::from_iter(process.runtime_categories.iter().map(row));
    if !rows.is_empty() {
        let lines = table(&["<runtime", "reserved", "committed", "resident"], &rows);
        say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
    }
}

/// The rows to show, each with its rank.
fn listed<'a, T>(
    of: &ProcessChange,
    rows: &'a [T],
    grew: impl Fn(&T) -> bool,
) -> Vec<(usize, &'a T)> {
    let is_listed = |&(rank, row): &(usize, &T)| {
        of.limited || if grew(row) { rank < GROWN } else { rows.len() - rank <= SHRUNK }
    };
    rows.iter().enumerate().filter(is_listed).collect()
}

fn not_listed(out: &mut String, count: usize, noun: &str) {
    if count > 0 {
        let rows = counted(count as u64, noun);
        say!(out, "Not listed: {rows} that changed; --top N lists the first N.");
    }
}

fn types(out: &mut String, process: &ProcessChange, style: Style) {
    let Some(heap) = &process.heap else { return };
    let shown = listed(process, &heap.types, |kind| kind.live_bytes_change > 0);
    let row = |&(_, kind): &(usize, &TypeChange)| {
        let sizes = (kind.old_live_bytes, kind.new_live_bytes, kind.live_objects_change);
        let rates = (kind.old_growth_bytes_per_second, kind.new_growth_bytes_per_second);
        let [change, objects, old, new] = figures(process.of_two_runs, sizes, rates);
        vec![
            change,
            objects,
            old,
            new,
            kind.verdict.map_or("gone", |verdict| verdict.as_str()).to_owned(),
            clipped(&kind.label, 120),
        ]
    };
    if !shown.is_empty() {
        let headings = ["change", "objects", "old", "new", "<verdict", "<type"];
        let lines = table(&headings, &shown.iter().map(row).collect::<Vec<_>>());
        say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
    } else if heap.omitted_types == 0 {
        say!(out, "\nNo type changed.");
    }
    not_listed(out, heap.types.len() - shown.len() + heap.omitted_types, "type");
}

fn sites(out: &mut String, process: &ProcessChange, style: Style) {
    let grew = |site: &SiteChange| match process.separate {
        true => site.speeding() > 0.0 || site.speeding() == 0.0 && site.live_bytes_change > 0,
        false => site.live_bytes_change > 0,
    };
    let shown = listed(process, &process.sites, grew);
    let row = |&(rank, site): &(usize, &SiteChange)| {
        let sizes = (site.old_live_bytes, site.new_live_bytes, site.live_objects_change);
        let rates = (site.old_growth_bytes_per_second, site.new_growth_bytes_per_second);
        let [change, objects, old, new] = figures(process.separate, sizes, rates);
        vec![
            (rank + 1).to_string(),
            change,
            objects,
            old,
            new,
            site.verdict.map_or("gone", |verdict| verdict.as_str()).to_owned(),
            site.caller
                .as_ref()
                .map_or_else(|| Site::default().function(), |frame| place(frame, 60)),
        ]
    };
    if !shown.is_empty() {
        let headings = ["rank", "change", "objects", "old", "new", "<verdict", "<site"];
        let lines = table(&headings, &shown.iter().map(row).collect::<Vec<_>>());
        say!(out, "\n{}\n{}", style.bold(&lines[0]), lines[1..].join("\n"));
    } else if process.omitted_sites == 0 && process.mode.is_some() {
        say!(out, "\nNo site changed.");
    }
    not_listed(out, process.sites.len() - shown.len() + process.omitted_sites, "site");
    for (rank, site) in shown.iter().filter(|(_, site)| grew(site)) {
        let gain = match process.separate {
            true => speed(site.speeding()),
            false => format!("{:+} bytes", site.live_bytes_change),
        };
        let title = style.bold(&format!("#{} {gain}", rank + 1));
        say!(
            out,
            "\n{title}  {}",
            style.dim(&format!("{} site {}", site.kind, printable(&site.id)))
        );
        stack(out, &site.frames, site.stack_complete, style);
    }
}
