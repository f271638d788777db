//! What changed between two reports, by site, by type and by category.

mod caveats;
mod growth;
mod heap;
pub mod leaks;
mod pair;
mod runtime;
mod side;
pub mod text;

use std::sync::Arc;

use caveats::warnings;
pub use growth::growth;
use heap::HeapChange;
use pair::are_separate;
use rustc_hash::FxHashMap;
use serde::Serialize;
pub use side::Side;
use side::minus;

use super::{filter::Limits, findings};
use crate::model::{
    Ended, Finding, Frame, Kind, Mode, Process, SCHEMA, Site, Verdict,
    memory::{Category, Usage},
};

/// Of the findings of the old processes of one name.
const MOST_KNOWN: usize = 1024;

#[derive(Debug, Serialize)]
pub struct Diff {
    schema: u32,
    /// Tells this document from a report.
    diff: bool,
    pub processes: Vec<ProcessChange>,
}

#[derive(Debug, Default, Serialize)]
pub struct ProcessChange {
    pub pid: u32,
    pub comm: String,
    #[serde(skip)]
    pub tool: bool,
    /// Whether the two were watched apart. Their live bytes then depend on their lengths, and only
    /// their rates compare.
    separate: bool,
    /// Whether they are of different processes as well, so that not even their heaps' sizes compare.
    #[serde(skip)]
    of_two_runs: bool,
    /// Null for a map, and for a file that lacks the process.
    pub old: Option<Run>,
    pub new: Option<Run>,
    /// The new ones first.
    pub leaks: Vec<leaks::LeakChange>,
    /// The coarser of the two; null where either side has no sites, as a map or a census.
    mode: Option<Mode>,
    warnings: Vec<String>,
    live_bytes_change: Option<i64>,
    live_objects_change: Option<i64>,
    /// Empty unless both sides have categories.
    categories: Vec<CategoryChange>,
    /// Empty unless both sides have a runtime.
    runtime_categories: Vec<runtime::AreaChange>,
    /// Those whose live figures changed, most grown first.
    sites: Vec<SiteChange>,
    omitted_sites: usize,
    /// Null unless both sides have a census.
    heap: Option<HeapChange>,
    #[serde(skip)]
    limited: bool,
}

#[derive(Debug, Serialize)]
pub struct Run {
    started_at: f64,
    duration_seconds: f64,
    pub verdict: Verdict,
    growth_bytes_per_second: f64,
    pub scanned: bool,
    #[serde(skip)]
    pub has_execed: bool,
    /// Whether it, or a child, grew in a way that the report does not explain.
    #[serde(skip)]
    pub is_blind: bool,
    #[serde(skip)]
    pub omits_leaks: bool,
}

impl Run {
    fn of(process: &Process) -> Self {
        Self {
            started_at: process.started_at,
            duration_seconds: process.duration_seconds,
            verdict: process.trend.verdict,
            growth_bytes_per_second: process.trend.growth_bytes_per_second,
            scanned: process.scan.summary.is_some(),
            has_execed: process.ended == Some(Ended::Exec),
            omits_leaks: process.omits_leaks(),
            is_blind: process.unseen_growth().is_some()
                || process.untraced_children.iter().any(|it| !it.growing_pids.is_empty()),
        }
    }
}

#[derive(Debug, Serialize)]
struct CategoryChange {
    category: Category,
    count: u64,
    count_change: i64,
    reserved_bytes_change: i64,
    committed_bytes_change: i64,
    resident_bytes_change: i64,
    swap_bytes_change: i64,
}

#[derive(Debug, Serialize)]
struct SiteChange {
    id: String,
    kind: Kind,
    old_live_bytes: u64,
    new_live_bytes: u64,
    live_bytes_change: i64,
    live_objects_change: i64,
    old_growth_bytes_per_second: f64,
    new_growth_bytes_per_second: f64,
    /// In the newer report; null if that lacks the site.
    verdict: Option<Verdict>,
    /// The first of `frames` outside the allocator's wrappers.
    caller: Option<Frame>,
    stack_complete: bool,
    frames: Arc<[Frame]>,
}

impl SiteChange {
    fn speeding(&self) -> f64 {
        self.new_growth_bytes_per_second - self.old_growth_bytes_per_second
    }
}

impl Diff {
    pub fn between(old: &[Side], new: &[Side], limits: Limits) -> Self {
        let mut known = FxHashMap::<&str, Vec<Finding>>::default();
        for process in old.iter().filter_map(|side| side.report) {
            let all = known.entry(&process.comm).or_default();
            all.extend(
                findings::of(process).into_iter().take(MOST_KNOWN.saturating_sub(all.len())),
            );
        }
        let known =
            |side: Option<&Side>| side.and_then(|it| known.get(it.comm)).map_or(&[][..], |it| it);
        let processes = pair::processes(old, new)
            .into_iter()
            .filter_map(|(old, new)| compare(old, new, known(new), limits));
        Self { schema: SCHEMA, diff: true, processes: processes.collect() }
    }
}

fn compare(
    old: Option<&Side>,
    new: Option<&Side>,
    known: &[Finding],
    limits: Limits,
) -> Option<ProcessChange> {
    let either = new.or(old)?;
    let [before, after] = [old, new].map(|side| side.and_then(|it| it.report));
    let has_map = old.iter().chain(&new).any(|side| side.report.is_none());
    let mut change = ProcessChange {
        tool: after.is_some_and(|it| it.tool),
        separate: are_separate(before, after),
        of_two_runs: are_separate(before, after)
            && before.map(|it| it.pid) != after.map(|it| it.pid),
        old: before.map(Run::of),
        new: after.map(Run::of),
        leaks: if has_map { Vec::new() } else { leaks::between(before, after, known) },
        pid: either.pid,
        comm: either.comm.to_owned(),
        warnings: warnings(old, new),
        categories: old
            .zip(new)
            .map(|(old, new)| categories(old.categories, new.categories))
            .unwrap_or_default(),
        heap: (old.and_then(Side::heap).zip(new.and_then(Side::heap)))
            .map(|(old, new)| HeapChange::between(old, new, limits)),
        runtime_categories: (old.and_then(|it| it.runtime).zip(new.and_then(|it| it.runtime)))
            .map(|(old, new)| runtime::between(old, new))
            .unwrap_or_default(),
        limited: limits.top.is_some(),
        ..ProcessChange::default()
    };
    if old.iter().chain(&new).all(|side| side.trace().is_some()) {
        let (old, new) = (old.and_then(Side::trace), new.and_then(Side::trace));
        let total =
            |figure: fn(&Process) -> u64| Some(minus(new.map_or(0, figure), old.map_or(0, figure)));
        change.mode = old.iter().chain(&new).map(|process| process.mode).max();
        change.live_bytes_change = total(|process| process.live_bytes);
        change.live_objects_change = total(|process| process.live_objects);
        change.sites =
            pair::sites(old, new).into_iter().filter_map(|(old, new)| site(old, new)).collect();
        change.sites.sort_by_key(|site| std::cmp::Reverse(site.live_bytes_change));
        if change.separate {
            change.sites.sort_by(|a, b| b.speeding().total_cmp(&a.speeding()));
        }
        let size = |site: &SiteChange| (site.live_bytes_change as f64).abs();
        let whole = change.sites.iter().map(size).sum();
        change.omitted_sites = limits.cut(&mut change.sites, whole, size).len();
    }
    Some(change)
}

fn site(old: Option<&Site>, new: Option<&Site>) -> Option<SiteChange> {
    let either = new.or(old)?;
    let live =
        |site: Option<&Site>| site.map_or((0, 0), |site| (site.live_bytes, site.live_objects));
    let (before, after) = (live(old), live(new));
    let [old_rate, new_rate] = [old, new].map(|it| it.map_or(0.0, |it| it.growth_bytes_per_second));
    (before != after).then(|| SiteChange {
        old_growth_bytes_per_second: old_rate,
        new_growth_bytes_per_second: new_rate,
        id: either.id.clone(),
        kind: either.kind,
        old_live_bytes: before.0,
        new_live_bytes: after.0,
        live_bytes_change: minus(after.0, before.0),
        live_objects_change: minus(after.1, before.1),
        verdict: new.map(|site| site.verdict),
        caller: either.caller().cloned(),
        stack_complete: either.stack_complete,
        frames: either.frames.clone(),
    })
}

fn categories(old: &[Usage], new: &[Usage]) -> Vec<CategoryChange> {
    let change = |category| {
        let (old, new) = (Usage::of(category, old), Usage::of(category, new));
        CategoryChange {
            category,
            count: new.count,
            count_change: minus(new.count, old.count),
            reserved_bytes_change: minus(new.reserved_bytes, old.reserved_bytes),
            committed_bytes_change: minus(new.committed_bytes, old.committed_bytes),
            resident_bytes_change: minus(new.resident_bytes, old.resident_bytes),
            swap_bytes_change: minus(new.swap_bytes, old.swap_bytes),
        }
    };
    if old.is_empty() || new.is_empty() { Vec::new() } else { Category::ALL.map(change).into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{
            Report,
            heap::{Heap, Type},
        },
        report::fixture,
    };

    fn report(sites: &[(&str, u64)]) -> Report {
        let site = |&(name, bytes): &(&str, u64)| fixture::site(&[name], bytes, Verdict::Stable);
        Report::new(vec![fixture::process(sites.iter().map(site).collect())])
    }

    fn changes(old: &Report, new: &Report, limits: Limits) -> Vec<(String, i64)> {
        let diff = Diff::between(&Side::of_report(old), &Side::of_report(new), limits);
        let sites = diff.processes.into_iter().flat_map(|process| process.sites);
        sites.map(|site| (site.id, site.live_bytes_change)).collect()
    }

    #[test]
    fn sites_are_ranked_by_their_change() {
        let old = report(&[("same", 900), ("grew", 10), ("went", 5)]);
        let new = report(&[("same", 900), ("grew", 40), ("came", 7)]);
        let all = [("grew".to_owned(), 30), ("came".to_owned(), 7), ("went".to_owned(), -5)];
        assert_eq!(changes(&old, &new, Limits::default()), all);
        assert_eq!(changes(&old, &new, Limits { top: None, cutoff: Some(0.15) }), all[..2]);
        let gained = growth(&old, &new).processes.remove(0);
        assert_eq!((gained.live_bytes, gained.sites.len()), (37, 2));
    }

    fn census(types: &[(&str, u64)]) -> Report {
        let kind = |&(name, live_bytes): &(&str, u64)| Type {
            id: name.into(),
            name: Some(name.into()),
            live_bytes,
            ..Type::default()
        };
        let used_bytes = types.iter().map(|kind| kind.1).sum();
        let types = types.iter().map(kind).collect();
        let heap = Some(Heap { used_bytes, types, exact: true, ..Heap::default() });
        let (live_bytes, census_only) = (used_bytes, true);
        Report::new(vec![Process { heap, live_bytes, census_only, ..fixture::process(vec![]) }])
    }

    fn text(old: &Report, new: &Report) -> String {
        let [old, new] = [old, new].map(Side::of_report);
        text::render(&Diff::between(&old, &new, Limits::default()), false)
    }

    #[test]
    fn types_are_ranked_by_their_change() {
        let old = census(&[("Same", 900), ("Went", 5), ("Grew", 10)]);
        let mut new = census(&[("Same", 900), ("Came\n", 7), ("Grew", 40)]);
        new.processes[0].started_at += 60.0;
        let text = text(&old, &new);
        assert!(text.starts_with("app (pid 7): heap in use +32 B"), "{text}");
        let last_words = text.lines().skip(3).filter_map(|line| line.split(' ').next_back());
        assert_eq!(last_words.collect::<Vec<_>>(), ["Grew", "Came\\n", "Went"], "{text}");
        let gained = growth(&old, &new).processes.remove(0);
        assert_eq!((gained.live_bytes, gained.heap.unwrap().types.len()), (37, 2));
    }

    #[test]
    fn a_census_is_not_compared_with_a_trace() {
        let (old, new) = (report(&[("f", 10)]), census(&[("Session", 900)]));
        let text = text(&old, &new);
        for part in ["nothing to compare", "old report has no census", "new report had no probes"] {
            assert!(text.contains(part), "{text}");
        }
        assert_eq!(growth(&old, &new).processes[0].live_bytes, 0);
    }

    #[test]
    fn another_build_in_another_process_is_matched_by_names() {
        let (old, mut new) = (report(&[("f", 10)]), report(&[("f", 25)]));
        new.processes[0].started_at += 1.0;
        new.processes[0].sites[0].id = "rebuilt".to_owned();
        assert_eq!(changes(&old, &new, Limits::default()), [("rebuilt".to_owned(), 15)]);
    }
}
