//! Says which suppressions are stale, and which hide too much. Pure.

use rustc_hash::FxHashSet;

use crate::model::{Process, Report, trend::Suppressed};

/// A pattern hides a process if it matches this share of its sites, of at least so many.
const NEARLY_ALL: (f64, u64) = (0.9, 2);
const MOST_NAMED: usize = 5;

/// Of `reports` to which these `patterns` have been applied. Not yet safe for a terminal.
pub fn warnings(patterns: &[String], reports: &[&Report]) -> Vec<String> {
    let pools =
        reports.iter().flat_map(|it| &it.services).flat_map(|it| &it.pools).map(|it| &it.sum);
    let processes = || reports.iter().flat_map(|it| &it.processes);
    let used = FxHashSet::from_iter(processes().chain(pools).flat_map(hits).map(|it| &it.pattern));
    let unused = Vec::from_iter(
        patterns.iter().filter(|it| !used.contains(it)).map(|it| format!("`leak:{it}`")),
    );
    let mut warnings = Vec::new();
    if !unused.is_empty() {
        let more = unused.len().saturating_sub(MOST_NAMED);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        let names = unused[..unused.len().min(MOST_NAMED)].join(", ");
        warnings.push(format!(
            "{names}{more} suppressed nothing; remove what is stale, or check its spelling"
        ));
    }
    let broad = patterns.iter().filter_map(|pattern| {
        let (process, (hidden, all)) = processes().find_map(|it| Some((it, hides(pattern, it)?)))?;
        Some(format!(
            "`leak:{pattern}` suppresses {hidden} of the {all} {} of {} (pid {}), so it would hide a new leak too; narrow it",
            if process.census_only { "types" } else { "sites" },
            process.comm,
            process.pid
        ))
    });
    warnings.extend(broad.take(MOST_NAMED));
    warnings
}

fn hits(process: &Process) -> impl Iterator<Item = &Suppressed> {
    process.trend.filter.iter().flat_map(|filter| &filter.suppressed)
}

/// How many it matches, and of how many, if that is nearly all.
fn hides(pattern: &str, process: &Process) -> Option<(u64, u64)> {
    let count = |it: &Suppressed| if process.census_only { it.types } else { it.sites };
    let left = match &process.heap {
        Some(heap) if process.census_only => {
            heap.omitted.types.saturating_add(heap.types.len() as u64)
        }
        _ => {
            process.trend.filter.as_ref()?.omitted_sites.saturating_add(process.sites.len() as u64)
        }
    };
    let all = hits(process).map(count).fold(left, u64::saturating_add);
    let hidden =
        hits(process).filter(|it| it.pattern == pattern).map(count).fold(0, u64::saturating_add);
    (hidden >= NEARLY_ALL.1 && hidden as f64 >= NEARLY_ALL.0 * all as f64).then_some((hidden, all))
}
