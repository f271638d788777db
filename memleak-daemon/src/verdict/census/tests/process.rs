//! What a census makes of a process, alone and beside other evidence.

use super::{Run, workloads::*};
use crate::{
    model::{Cause, Mode, Process, Verdict},
    report::{
        filter::{self, Limits},
        fixture::site,
        suppress::Suppressions,
    },
    trend::Resident,
    verdict::{Loss, Losses},
};

const MIB: u64 = 1 << 20;

fn run(workload: Workload) -> Run {
    Run::default().go(workload, 1, 30, 1.0)
}

fn with_resident_growth(run: Run, rate: f64) -> Run {
    let point =
        |time: f64| Resident { seconds: time, anonymous: rate * time, writable: rate * time };
    Run { resident: run.series.times().into_iter().map(point).collect(), ..run }
}

#[test]
fn too_little_seen_is_never_stable() {
    assert_eq!(Run::default().report().trend.verdict, Verdict::Unknown);
    for censuses in [1, 7] {
        let process = Run::default().go(following(|_, _| 9.0), 1, censuses, 1.0).report();
        assert_eq!(process.trend.verdict, Verdict::Unknown);
    }
    let half_read =
        run(all(vec![following(|_, _| 9.0), Box::new(|heap, _, _, _| heap.unread_bytes = 2000)]));
    assert_eq!(half_read.report().trend.verdict, Verdict::Unknown);
}

#[test]
fn records_that_come_back_from_swap_are_no_leak() {
    let swap: Workload =
        Box::new(|heap, _, now, _| heap.unread_bytes = SIZE * (300.0 - 10.0 * now) as u64);
    assert_eq!(run(all(vec![leak(10.0), swap])).report().trend.verdict, Verdict::Suspect);
}

#[test]
fn free_memory_that_is_kept_is_the_allocators_and_no_leak() {
    let kept = |bytes: fn(f64) -> u64| {
        let free: Workload = Box::new(move |heap, _, now, _| heap.free_resident_bytes = bytes(now));
        run(all(vec![following(|_, _| 1000.0), free]))
    };
    let process = kept(|_| 229 * MIB).report();
    let headline =
        "stable; resident memory is up because the allocator keeps 229.0 MiB that is free";
    assert_eq!((process.cause, &*process.trend.reason), (Some(Cause::Allocator), headline));
    assert!(process.heap.unwrap().remedy.is_some());

    let process = with_resident_growth(kept(|now| (now * 1e6) as u64), 1e6).report();
    assert_eq!((process.trend.verdict, process.cause), (Verdict::Suspect, Some(Cause::Allocator)));
    let process = with_resident_growth(kept(|now| (now * 1e4) as u64), 1e4).report();
    assert_eq!(process.trend.verdict, Verdict::Stable);
}

#[test]
fn resident_growth_is_unexplained_only_if_the_heap_does_not_grow() {
    let flat = with_resident_growth(run(following(|_, _| 9.0)), 2e4).report().trend;
    assert!(flat.verdict == Verdict::Suspect && flat.unexplained_growth.is_some());
    let growing = with_resident_growth(run(leak(100.0)), 2e4).report().trend;
    assert!(growing.verdict == Verdict::Leaking && growing.unexplained_growth.is_none());
}

#[test]
fn growth_that_the_probes_missed_makes_the_headline() {
    let traced = |mode, verdict, rate, run: &Run| {
        let mut site = site(&["handle"], 100, verdict);
        site.growth_bytes_per_second = rate;
        run.judge(Process { mode, sites: vec![site], ..Process::default() }, Losses::default())
    };
    let (leaking, flat) = (run(leak(10.0)), run(following(|_, _| 9.0)));
    let process = traced(Mode::Windowed, Verdict::Stable, 0.0, &leaking);
    assert_eq!((process.trend.verdict, process.cause), (Verdict::Leaking, Some(Cause::Leak)));
    assert!(process.trend.reason.ends_with("in all: Session"), "{}", process.trend.reason);

    // The better count gives the rate, and a leak is not counted twice.
    let rate =
        |mode| traced(mode, Verdict::Leaking, 1900.0, &leaking).trend.growth_bytes_per_second;
    assert_eq!(rate(Mode::Exact), 1900.0);
    assert!((rate(Mode::Windowed) - 2080.0).abs() < 40.0);
    assert_eq!(traced(Mode::Exact, Verdict::Leaking, 9.0, &flat).trend.verdict, Verdict::Leaking);
    assert_eq!(traced(Mode::Windowed, Verdict::Unknown, 0.0, &flat).trend.verdict, Verdict::Stable);
}

#[test]
fn a_type_that_a_scan_found_lost_is_leaking_from_one_census() {
    let run = Run::default().go(following(|_, _| 9.0), 1, 1, 1.0);
    let verdict = |blocks: u64| {
        let loss = Loss { bytes: 208 * blocks, proven: true };
        let losses = run.series.tracks().keys().map(|&id| (id, loss)).collect();
        run.judge(Process { census_only: true, ..Process::default() }, losses).trend.verdict
    };
    assert_eq!((verdict(2), verdict(20)), (Verdict::Unknown, Verdict::Leaking));
}

#[test]
fn a_suppressed_type_leaves_the_verdict_and_an_unlisted_one_does_not() {
    let mut process = run(all(vec![leak(10.0), cache(3000, 0.0, (16, 16))])).report();
    let (mut limited, rate) = (process.clone(), process.trend.growth_bytes_per_second);
    filter::limit(&mut limited, Limits { top: None, cutoff: Some(1.0) });
    crate::verdict::conclude(&mut limited);
    assert_eq!(
        (limited.trend.verdict, limited.trend.growth_bytes_per_second),
        (Verdict::Leaking, rate)
    );

    let mut suppressions = Suppressions::default();
    suppressions.add("leak:Session").unwrap();
    filter::suppress(&mut process, &suppressions);
    assert_eq!(process.trend.verdict, Verdict::Stable);
}

#[test]
fn ages_count_from_the_census_that_first_found_a_block() {
    let mut process =
        run(all(vec![in_flight(50), following(|_, now| 100.0 + 10.0 * now)])).report();
    filter::drop_younger(&mut process, std::time::Duration::from_millis(19_500)).unwrap();
    let kind = &process.heap.unwrap().types[0];
    assert_eq!((kind.live_objects, kind.live_bytes), (190, 190 * SIZE));
}
