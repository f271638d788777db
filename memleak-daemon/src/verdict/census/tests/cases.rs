//! How often each kind of program gets each verdict. `MEMLEAK_SEEDS` sets the runs of each.

use super::{Run, workloads::*};
use crate::model::Verdict;

/// Its name, the bytes a second that it leaks, and the program.
type Case = (&'static str, f64, fn() -> Workload);

const TEN: f64 = 10.0 * SIZE as f64;
/// The mean of `scattered_leak`'s sizes up to 1,000, times its rate.
const SCATTERED: f64 = 339.0 * 40.0;

fn busy(work: Workload) -> Workload {
    all(vec![in_flight(200), cache(3000, 150.0, (2000, 2000)), work])
}

const LEAKS: &[Case] = &[
    ("alone", TEN, || leak(10.0)),
    ("in a busy service", TEN, || busy(leak(10.0))),
    ("after a long life", TEN, || busy(following(|_, now| 5000.0 + 10.0 * now))),
    ("among brief blocks of its class", TEN, || all(vec![population(1000.0, 0.5), leak(10.0)])),
    ("among lasting blocks of its class", TEN, || all(vec![population(300.0, 20.0), leak(10.0)])),
    ("beside a settling cache", TEN, || all(vec![cache(4000, 30.0, (500, 2000)), leak(10.0)])),
    ("in bursts", TEN, || busy(following(|_, now| 70.0 * (now / 7.0).floor()))),
    ("from halfway", TEN, || following(|_, now| 100.0 + 10.0 * (now - 20.0).max(0.0))),
    ("under a sawtooth", TEN, || all(vec![following(|_, now| 400.0 * (now % 5.0)), leak(10.0)])),
    ("over many sizes", SCATTERED, || scattered_leak(40.0, 1000)),
    ("a vector that doubles", 1e6, || busy(vector(1e6, 2.0, 2.0))),
    ("a vector that grows by half", 1e6, || busy(vector(1e6, 5.0, 1.5))),
    ("a small vector", 5e3, || vector(5e3, 1.0, 2.0)),
];

const HEALTHY: &[Case] = &[
    ("idle", 0.0, || following(|_, _| 100.0)),
    ("a busy service", 0.0, || busy(population(500.0, 3.0))),
    ("a slow cache", 0.0, || cache(6000, 20.0, (4000, 4000))),
    ("a lasting population", 0.0, || population(3000.0, 300.0)),
    ("a cache that fills", 0.0, || following(|_, now| 100.0 * now.min(25.0))),
    ("a cache that fills, in a busy service", 0.0, || {
        busy(following(|_, now| 40.0 * now.min(28.0)))
    }),
    ("a cache that levels off", 0.0, || following(|_, now| 3000.0 * (1.0 - (-now / 7.0).exp()))),
    ("entries that expire", 0.0, || expiring(100.0, 20.0)),
    ("a sawtooth", 0.0, || busy(following(|_, now| 200.0 * (now % 9.0)))),
    ("a slow sawtooth", 0.0, || following(|_, now| 100.0 * ((now + 12.0) % 30.0))),
    ("a settling mix of sizes", 0.0, || cache(6000, 60.0, (500, 2000))),
    ("one step", 0.0, || busy(following(|_, now| if now < 30.0 { 10.0 } else { 2000.0 }))),
];

#[derive(Debug, Default)]
struct Tally {
    /// By verdict.
    runs: [u64; 4],
    /// The runs found leaking whose interval or bound misses the truth.
    missed: u64,
    /// The worst of their measured rates' errors, as a share of the truth.
    worst: f64,
}

fn seeds() -> u64 {
    std::env::var("MEMLEAK_SEEDS").map_or(8, |seeds| seeds.parse().unwrap())
}

fn tally(&(name, truth, workload): &Case, censuses: u32, step: f64, setup: fn(&mut Run)) -> Tally {
    let mut tally = Tally::default();
    for seed in 0..seeds() {
        let mut run = Run::default();
        setup(&mut run);
        let process = run.go(workload(), seed, censuses, step).report();
        let trend = &process.trend;
        tally.runs[trend.verdict as usize] += 1;
        if trend.verdict == Verdict::Leaking && truth > 0.0 {
            let error = trend.growth_bytes_per_second - truth;
            let missed = trend
                .growth_uncertainty_bytes_per_second
                .map_or(error > 0.0, |it| error.abs() > it);
            tally.missed += u64::from(missed);
            tally.worst = tally.worst.max(if trend.growth_is_lower_bound {
                0.0
            } else {
                error.abs() / truth
            });
        }
    }
    println!("{name:40} {tally:.2?}");
    tally
}

fn assert_none(failures: impl Iterator<Item = &'static Case>) {
    assert_eq!(failures.map(|case| case.0).collect::<Vec<_>>(), [""; 0]);
}

/// Nine runs in ten, rounded down.
fn most() -> u64 {
    seeds() * 9 / 10
}

#[test]
fn leaks_are_found_in_45_seconds_with_a_rate_that_holds() {
    assert_none(LEAKS.iter().filter(|case| {
        let tally = tally(case, 46, 1.0, |_| ());
        tally.runs[Verdict::Leaking as usize] < most() || tally.missed > seeds() - most() + 1
    }));
}

#[test]
fn healthy_programs_are_stable() {
    assert_none(HEALTHY.iter().filter(|case| {
        let runs = tally(case, 46, 1.0, |_| ()).runs;
        runs[Verdict::Leaking as usize] > seeds() / 200 || runs[Verdict::Stable as usize] < most()
    }));
}

#[test]
fn healthy_programs_are_not_leaking_on_poorer_evidence() {
    let ways: [(_, _, fn(&mut Run)); 4] = [
        (46, 1.0, |run| run.heap.blank = true),
        (46, 1.0, |run| run.sampled = 40),
        (12, 4.0, |_| ()),
        (23, 2.0, |_| ()),
    ];
    for (censuses, step, setup) in ways {
        let accused = |case: &&Case| tally(case, censuses, step, setup).runs[0] > seeds() / 100;
        assert_none(HEALTHY.iter().filter(accused));
    }
}

#[test]
fn days_of_censuses_show_a_late_leak_and_no_slow_cycle() {
    const DAY: f64 = 86_400.0;
    let cases: [Case; 4] = [
        ("for days", 0.004 * SIZE as f64, || all(vec![in_flight(30), leak(0.004)])),
        ("for the last hours", 0.05 * SIZE as f64, || {
            all(vec![in_flight(30), following(|_, now| 0.05 * (now - 2.8 * DAY))])
        }),
        ("a daily sawtooth", 0.0, || following(|_, now| 0.005 * ((now + 0.9 * DAY) % DAY))),
        ("a daily wave", 0.0, || {
            following(|_, now| 300.0 + 200.0 * (now / DAY * std::f64::consts::TAU).sin())
        }),
    ];
    for (name, truth, workload) in cases {
        let run = Run::default().go(workload(), 1, 2160, 120.0);
        let trend = run.report().trend;
        assert!(run.series.times().len() <= crate::trend::MOST_INTERVALS);
        assert_eq!(trend.verdict == Verdict::Leaking, truth > 0.0, "{name}: {}", trend.reason);
        let error = (trend.growth_bytes_per_second - truth).abs();
        assert!(truth == 0.0 || error < 0.1 * truth, "{name}: {}", trend.reason);
    }
}

#[test]
fn blocks_of_one_size_that_come_and_go_are_never_taken_for_a_container() {
    for (seed, censuses) in (0..40).flat_map(|seed| [10, 13].map(|censuses| (seed, censuses))) {
        let report =
            Run::default().go(cache(4000, 200.0, (900, 900)), seed, censuses, 1.0).report();
        let types = report.heap.unwrap().types;
        assert!(types.iter().all(|kind| !kind.reason.contains("container")), "seed {seed}");
    }
}
