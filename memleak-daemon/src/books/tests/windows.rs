//! A simulated heap, seen for 8 ms in about every 600, with a leak and decoys in one size class.

use std::collections::{BTreeMap, HashMap};

use super::run::Run;
use crate::{
    books::{Call, Entry},
    model::{Process, SECOND, Verdict, VisibleLeak},
    target::Family,
    trend::IntervalOp,
};

const MILLISECOND: u64 = 1_000_000;
const SIZE: u64 = 64;

/// A site that allocates one block in every `period` milliseconds.
struct Habit {
    period: u64,
    /// When a block that is born at the given millisecond is freed.
    dies: fn(u64) -> u64,
    /// Whether each block has contents of its own.
    distinct: bool,
}

const LEAK: Habit = Habit { period: 1, dies: |_| u64::MAX, distinct: true };
const ZEROED_LEAK: Habit = Habit { distinct: false, ..LEAK };
const ZEROED_CACHE: Habit = Habit { period: 2, dies: |born| born + 800, distinct: false };
const BATCH: Habit =
    Habit { period: 2, dies: |born| (born + 1).next_multiple_of(3000), distinct: false };
const SECONDS_OLD: Habit = Habit { period: 2, dies: |born| born + 4000, distinct: true };

/// Like jemalloc, the allocator reuses the last block freed, and doesn't write to freed blocks.
/// Each byte of its heap makes `resident` bytes resident.
fn simulate(habits: &[Habit], seconds: u64, seed: u64, resident: f64) -> Run {
    let (mut random, mut run) = (fastrand::Rng::with_seed(seed), Run::new());
    let (mut contents, mut free, mut top) = (HashMap::new(), Vec::new(), 1 << 30);
    let (mut deaths, mut window) = (BTreeMap::<u64, Vec<u64>>::new(), 0..8);
    run.enter(Entry::Allocator(Family::Jemalloc));
    run.outline.process.overhead.ratio = 1.0;
    for tick in 0..seconds * 1000 {
        let (at, seen) = (tick * MILLISECOND, window.contains(&tick));
        (run.now, run.outline.gaps.heap) = (at, Some(at));
        for address in deaths.remove(&tick).unwrap_or_default() {
            free.push(address);
            if seen {
                run.enter(Entry::Freed(address));
            }
        }
        for (site, habit) in
            habits.iter().enumerate().rev().filter(|(_, habit)| tick % habit.period == 0)
        {
            let address = free.pop().unwrap_or_else(|| {
                top += SIZE;
                top
            });
            contents.insert(address, if habit.distinct { random.u64(..) } else { site as u64 });
            deaths.entry((habit.dies)(tick)).or_default().push(address);
            if seen {
                let call =
                    Call { address, size: SIZE, at, site: Some(site as u32), ..Call::default() };
                run.enter(Entry::Allocated(call, 0));
            }
        }
        let ends_window = tick + 1 == window.end;
        if ends_window || tick % 250 == 0 {
            let due = run.books.due(at, ends_window).into_iter();
            let prints =
                due.map(|(address, it)| (address, it.born, contents.get(&address).copied()));
            run.enter(Entry::Printed { prints: prints.collect(), at, ends_window });
            run.weigh((top as f64 * resident) as u64);
        }
        if at % SECOND == 0 {
            run.tick();
        }
        if ends_window {
            let gap = random.u64(500..700);
            window = window.end + gap..window.end + gap + 8;
            let (until, weight) = (window.end * MILLISECOND, 1.0 + gap as f64 / 8.0);
            run.enter(Entry::WindowOpened { until, weight });
        }
    }
    run
}

fn leaks(process: &Process) -> Vec<(u32, f64)> {
    let leaking = process.sites.iter().filter(|site| site.verdict == Verdict::Leaking);
    leaking.map(|site| (site.id.parse().unwrap(), site.growth_bytes_per_second)).collect()
}

fn leaking(habits: &[Habit], seconds: u64, seed: u64) -> Vec<(u32, f64)> {
    leaks(&simulate(habits, seconds, seed, 1.0).report(habits.len()))
}

#[test]
fn the_leak_is_found_among_decoys_at_its_rate() {
    for seed in 0..6 {
        for leak in [LEAK, ZEROED_LEAK] {
            let found = leaking(&[leak, ZEROED_CACHE, BATCH, SECONDS_OLD], 45, seed);
            assert!(
                matches!(found[..], [(0, rate)] if (rate / 64_000.0 - 1.0).abs() < 0.3),
                "{found:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn decoys_alone_are_never_leaking() {
    for seed in 0..6 {
        assert_eq!(leaking(&[ZEROED_CACHE, BATCH, SECONDS_OLD], 45, seed), []);
    }
}

#[test]
fn a_site_that_begins_to_leak_late_in_a_long_trace_is_found() {
    let late = Habit { dies: |born| if born < 520_000 { born + 3000 } else { u64::MAX }, ..LEAK };
    let found = leaking(&[late, ZEROED_CACHE, BATCH, SECONDS_OLD], 600, 0);
    assert!(matches!(found[..], [(0, rate)] if (rate / 64_000.0 - 1.0).abs() < 0.3), "{found:?}");
}

#[test]
fn long_lived_blocks_are_no_late_leak_even_while_the_process_grows() {
    let cache = Habit { dies: |born| born + 100_000, ..SECONDS_OLD };
    let batch = Habit { dies: |born| (born + 1).next_multiple_of(240_000), ..SECONDS_OLD };
    let found = leaking(&[LEAK, cache, batch], 700, 0);
    assert!(matches!(found[..], [(0, _)]), "{found:?}");
}

#[test]
fn of_two_sites_that_each_explain_all_the_growth_neither_is_leaking() {
    for (resident, verdict) in [(0.5, Verdict::Suspect), (1.0, Verdict::Leaking)] {
        let sites = simulate(&[LEAK, LEAK], 40, 0, resident).report(2).sites;
        assert_eq!([sites[0].verdict, sites[1].verdict], [verdict; 2], "{}", sites[0].trend.reason);
    }
}

#[test]
fn a_leak_that_windows_miss_is_named_by_its_rate_and_not_called_stable() {
    let rare = Habit { period: 997, ..LEAK };
    let brief = Habit { dies: |born| born + 1, ..LEAK };
    let process = simulate(&[rare, brief], 60, 0, 100.0).report(2);
    assert_eq!(process.trend.verdict, Verdict::Suspect);
    let growth = process.trend.unexplained_growth.unwrap().resident_bytes_per_second;
    assert!((growth / 6400.0 - 1.0).abs() < 0.1, "{growth}");
    assert!(process.trend.reason.contains("KiB/s"), "{}", process.trend.reason);
    assert!(process.sites.iter().all(|site| site.verdict != Verdict::Stable));
}

#[test]
fn windows_clear_a_heap_only_once_they_could_have_seen_a_slow_leak() {
    let mut run = simulate(&[Habit { dies: |born| born + 1, ..LEAK }], 45, 0, 1.0);
    for (objects_per_second, verdict) in [(14.0, Verdict::Unknown), (2.0, Verdict::Stable)] {
        run.outline.process.overhead.smallest_visible_leak =
            Some(VisibleLeak { objects_per_second, bytes_per_second: 0.0 });
        let trend = run.report(1).trend;
        assert_eq!(trend.verdict, verdict, "{}", trend.reason);
    }
}

#[test]
fn a_leak_that_slows_down_in_windows_is_not_given_too_low_a_rate() {
    let site = &simulate(&[LEAK], 45, 0, 40.0).report(1).sites[0];
    let error = (site.growth_bytes_per_second - 40.0 * 64_000.0).abs();
    let holds = site.trend.growth_uncertainty_bytes_per_second.is_some_and(|width| error <= width);
    assert!(holds || site.trend.growth_is_lower_bound, "{site:?}");
}

#[test]
fn resetting_the_intervals_clears_a_verdict_from_windows() {
    let mut run = simulate(&[LEAK], 30, 0, 1.0);
    assert_eq!(run.site().verdict, Verdict::Leaking);
    run.enter(Entry::Edited(IntervalOp::Reset, run.now));
    run.now += SECOND;
    run.outline.gaps.heap = Some(run.now);
    assert_eq!(
        (run.site().verdict, run.report(1).trend.verdict),
        (Verdict::Unknown, Verdict::Unknown)
    );
}
