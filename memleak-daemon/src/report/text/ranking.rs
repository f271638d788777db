//! The table of sites.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::{
    site::place,
    style::{Style, counted, percent, rate, say, size, table},
};
use crate::model::{Process, Verdict};

/// The limits on the table and on the stacks below it, where `--top` sets none.
const ROWS: usize = 20;
const ROWS_PER_CALLER: usize = 3;

/// Writes the table, and returns the places of the sites whose stacks should follow.
pub fn write(out: &mut String, process: &Process, style: Style) -> Vec<usize> {
    let sites = &process.sites;
    if sites.is_empty() {
        return Vec::new();
    }
    let asked = process.trend.filter.as_ref().is_some_and(|filter| filter.top.is_some());
    let mut shown = if asked { (0..sites.len()).collect() } else { choose(process) };

    let whole = process.live_bytes as f64;
    let running: Vec<f64> = sites
        .iter()
        .scan(0.0, |sum, site| {
            *sum += site.live_bytes as f64;
            Some(*sum)
        })
        .collect();
    let row = |&rank: &usize| {
        let site = &sites[rank];
        let cut = if site.stack_complete { "" } else { " [stack cut short]" };
        vec![
            (rank + 1).to_string(),
            site.verdict.to_string(),
            format!(
                "{}{}",
                if site.trend.growth_is_lower_bound { "≥ " } else { "" },
                rate(site.growth_bytes_per_second, None)
            ),
            percent(site.live_bytes as f64, whole),
            percent(running[rank], whole),
            size(site.live_bytes),
            site.live_objects.to_string(),
            size(site.allocated_bytes),
            site.allocated_objects.to_string(),
            site.caller().map_or_else(|| site.function(), |frame| place(frame, 60)) + cut,
        ]
    };
    let headings = [
        "rank",
        "<verdict",
        "growth",
        "self",
        "cumul.",
        "live",
        "objects",
        "allocated",
        "objects",
        "<site",
    ];
    let lines = table(&headings, &shown.iter().map(row).collect::<Vec<_>>());
    say!(out, "\n{}", style.bold(&lines[0]));
    for (line, &rank) in lines[1..].iter().zip(&shown) {
        say!(out, "{}", style.verdict(sites[rank].verdict, line));
    }
    if shown.len() < sites.len() {
        let live = |&rank: &usize| sites[rank].live_bytes as f64;
        let rest = running[sites.len() - 1] - shown.iter().map(live).sum::<f64>();
        say!(
            out,
            "Not listed: {} with {} live. The table stops at {ROWS} sites, and prefers those of \
             different callers; --top N lists the first N.",
            counted((sites.len() - shown.len()) as u64, "site"),
            size(rest as u64)
        );
    }
    shown.retain(|&rank| {
        let site = &sites[rank];
        asked || site.live_bytes > 0 || site.reserved_bytes > 0 || site.verdict <= Verdict::Suspect
    });
    shown
}

/// The findings, then the largest sites; but one leak's hundreds of stacks must not crowd out every other.
fn choose(process: &Process) -> Vec<usize> {
    let groups = &process.trend.groups;
    let surplus: FxHashSet<_> =
        groups.iter().flat_map(|group| group.sites.iter().skip(ROWS_PER_CALLER)).collect();
    let mut ranks: Vec<_> = (0..process.sites.len()).collect();
    ranks.sort_by_key(|&rank| {
        let site = &process.sites[rank];
        let finding = site.verdict <= Verdict::Suspect || site.scan.unreachable_bytes > Some(0);
        let size = if finding { u64::MAX } else { site.live_bytes };
        (size == 0, surplus.contains(&site.id), Reverse(size))
    });
    ranks.truncate(ROWS);
    ranks.sort_unstable();
    ranks
}
