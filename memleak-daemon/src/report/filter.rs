//! Chooses which sites and blocks a report shows, and notes in it what was left out.

use std::time::Duration;

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;

use super::suppress::Suppressions;
use crate::model::{
    Process, Verdict,
    trend::{AgeInterval, span},
};

/// The limits that `--top` and `--cutoff` set on a ranked list.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    pub top: Option<u64>,
    pub cutoff: Option<f64>,
}

impl Limits {
    /// Keeps the first items that have their share of `whole`, and returns the others.
    pub fn cut<T>(self, items: &mut Vec<T>, whole: f64, size: impl Fn(&T) -> f64) -> Vec<T> {
        let least = self.cutoff.unwrap_or(0.0) * whole;
        let mut omitted: Vec<_> = items.extract_if(.., |item| size(item) < least).collect();
        omitted.extend(
            items.drain(self.top.map_or(items.len(), |top| items.len().min(top as usize))..),
        );
        omitted
    }
}

/// Suppressed sites take no part in the process's verdict or growth.
pub fn suppress(process: &mut Process, suppressions: &Suppressions) {
    let used = suppressions.remove_from(process);
    if !used.is_empty() {
        process.trend.filter.get_or_insert_default().suppressed.extend(used);
        crate::verdict::conclude(process);
    }
}

/// Sites that are merely not listed still count in the verdict, the growth and the groups' figures.
pub fn limit(process: &mut Process, limits: Limits) {
    if limits.top.is_none() && limits.cutoff.is_none() {
        return;
    }
    let omitted =
        limits.cut(&mut process.sites, process.live_bytes as f64, |site| site.live_bytes as f64);
    let filter = process.trend.filter.get_or_insert_default();
    filter.top = limits.top.or(filter.top);
    filter.cutoff = limits.cutoff.or(filter.cutoff);
    for site in &omitted {
        filter.omitted_sites = filter.omitted_sites.saturating_add(1);
        filter.omitted_leaking_sites =
            filter.omitted_leaking_sites.saturating_add((site.verdict == Verdict::Leaking).into());
        filter.omitted_live_bytes = filter.omitted_live_bytes.saturating_add(site.live_bytes);
        filter.omitted_unreachable_bytes = filter
            .omitted_unreachable_bytes
            .saturating_add(site.scan.unreachable_bytes.unwrap_or(0));
        filter.omitted_verdict = filter.omitted_verdict.min(site.verdict);
        filter.omitted_growth_bytes_per_second += site.growth_bytes_per_second;
    }
    if let Some(heap) = &mut process.heap {
        let whole = heap.used_bytes as f64;
        for kind in limits.cut(&mut heap.types, whole, |kind| kind.live_bytes as f64) {
            heap.omitted.add(&kind);
        }
    }
    let kept: FxHashSet<_> = process.sites.iter().map(|site| &site.id).collect();
    process.trend.groups.retain_mut(|group| {
        group.sites.retain(|id| kept.contains(id));
        !group.sites.is_empty()
    });
}

/// Notes that the live figures count only blocks of this age.
pub fn note_age(process: &mut Process, age: Duration) {
    let noted = &mut process.trend.filter.get_or_insert_default().min_age_seconds;
    *noted = Some(noted.unwrap_or(0.0).max(age.as_secs_f64()));
}

/// Takes the younger blocks out of a saved report. It knows ages only by interval, so an interval
/// counts only if all of it is old enough.
pub fn drop_younger(process: &mut Process, age: Duration) -> Result<()> {
    let noted = process.trend.filter.as_ref().and_then(|filter| filter.min_age_seconds);
    if age.as_secs_f64() <= noted.unwrap_or(0.0) {
        return Ok(());
    }
    ensure!(
        process.sites.iter().all(|site| site.live_bytes == 0 || site.trend.from_census)
            || process.sites.iter().any(|site| !site.trend.intervals.is_empty()),
        "the report of process {} has no age intervals; give --min-age when tracing instead",
        process.pid
    );
    if let Some(heap) = &mut process.heap {
        ensure!(
            heap.censuses > 1 || !process.census_only,
            "one census of process {} shows no ages; take more with `memleak heap --duration`",
            process.pid
        );
        heap.drop_younger(age.as_secs_f64());
    }
    let latest = process.duration_seconds - age.as_secs_f64();
    let mut earliest_dropped = latest;
    for site in &mut process.sites {
        let (mut all, mut old) = (AgeInterval::default(), AgeInterval::default());
        for interval in &site.trend.intervals {
            all.absorb(interval);
            if interval.end_seconds <= latest {
                old.absorb(interval);
            } else if interval.live_bytes > 0 {
                earliest_dropped = earliest_dropped.min(interval.start_seconds);
            }
        }
        if site.trend.from_census {
            (all.live_bytes, all.live_objects) = (site.live_bytes, site.live_objects);
            // An earlier limit has taken the youngest out.
            let gone = noted.unwrap_or(0.0);
            (old.live_bytes, old.live_objects) =
                site.evenly_older(age.as_secs_f64() - gone, process.duration_seconds - gone);
        }
        // Blocks in no interval are from erased ones, which were older than all the rest.
        let keep = |live: u64, total: &mut u64, all: u64, old: u64| {
            let kept = old.saturating_add(live.saturating_sub(all)).min(live);
            *total = total.saturating_sub(live - kept);
            kept
        };
        let unreachable = site.scan.unreachable_bytes.unwrap_or(0);
        site.narrow_to(keep(
            site.live_bytes,
            &mut process.live_bytes,
            all.live_bytes,
            old.live_bytes,
        ));
        if let Some(total) = &mut process.scan.unreachable_bytes {
            *total = total.saturating_sub(unreachable - site.scan.unreachable_bytes.unwrap_or(0));
        }
        site.live_objects =
            keep(site.live_objects, &mut process.live_objects, all.live_objects, old.live_objects);
        site.live_samples = site.live_samples.min(site.live_objects);
    }
    if earliest_dropped < latest {
        process.warnings.push(format!(
            "a saved report knows ages only by interval, so --min-age left out blocks up to {} old",
            span(process.duration_seconds - earliest_dropped)
        ));
    }
    note_age(process, age);
    crate::verdict::conclude(process);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::fixture::{process, site};

    #[test]
    fn limits_drop_sites_but_not_the_totals_or_the_verdict() {
        let sites =
            [("a", 1, Verdict::Leaking), ("b", 60, Verdict::Stable), ("c", 39, Verdict::Stable)];
        let mut process =
            process(sites.map(|(name, bytes, verdict)| site(&[name], bytes, verdict)).into());
        limit(&mut process, Limits { top: Some(1), cutoff: Some(0.1) });
        assert_eq!(process.sites.iter().map(|site| &site.id).collect::<Vec<_>>(), ["b"]);
        // As when the saved report is filtered again.
        crate::verdict::conclude(&mut process);
        assert_eq!((process.live_bytes, process.trend.verdict), (100, Verdict::Leaking));
        assert_eq!(process.trend.groups.len(), 1);
        let filter = process.trend.filter.unwrap();
        assert_eq!(
            (filter.omitted_sites, filter.omitted_leaking_sites, filter.omitted_live_bytes),
            (2, 1, 40)
        );
    }

    #[test]
    fn ages_in_a_saved_report_come_from_whole_intervals() {
        let mut process = process(vec![site(&["a"], 30, Verdict::Leaking)]);
        process.duration_seconds = 3.0;
        assert!(drop_younger(&mut process, Duration::from_secs(1)).is_err());
        let interval = |start: f64| AgeInterval {
            start_seconds: start,
            end_seconds: start + 1.0,
            live_bytes: 10,
            ..AgeInterval::default()
        };
        process.sites[0].trend.intervals = [0.0, 1.0, 2.0].map(interval).into();
        (process.sites[0].scan.unreachable_bytes, process.sites[0].live_footprint_bytes) =
            (Some(30), 60);
        // Five of them are of a suppressed site.
        process.scan.unreachable_bytes = Some(35);
        for (millis, bytes, warnings) in [(1000, 20, 0), (1500, 10, 1), (500, 10, 1)] {
            drop_younger(&mut process, Duration::from_millis(millis)).unwrap();
            assert_eq!((process.live_bytes, process.sites[0].live_bytes), (bytes, bytes));
            assert_eq!(process.scan.unreachable_bytes, Some(bytes + 5));
            assert_eq!(process.sites[0].live_footprint_bytes, 2 * bytes);
            assert_eq!(process.warnings.len(), warnings);
        }
    }
}
