//! A process is `stable` only if memleak looked, and nothing grows.

use super::run::Run;
use crate::model::Verdict;

const KIB: u64 = 1 << 10;

/// A site that frees all that it allocates.
fn churn(run: &mut Run, site: u32) {
    run.keep(site, 100, 1.0);
    run.free(run.live.len() - 1);
}

#[test]
fn a_process_at_rest_is_stable_unless_it_could_not_be_seen() {
    let mut run = Run::new();
    run.ticks(40, |run, _| (churn(run, 0), run.weigh(KIB * KIB)).0);
    assert_eq!(run.report(1).trend.verdict, Verdict::Stable);
    run.outline.blind = Some("its probes can't fire".into());
    let trend = run.report(1).trend;
    assert_eq!(
        (trend.verdict, &*trend.reason),
        (Verdict::Unknown, "unknown; its probes can't fire")
    );
}

#[test]
fn growth_that_no_site_explains_is_the_headline_with_its_figure() {
    let mut run = Run::new();
    run.ticks(40, |run, tick| (churn(run, 0), run.weigh(8 * KIB * u64::from(tick))).0);
    let trend = run.report(1).trend;
    assert_eq!(trend.verdict, Verdict::Suspect);
    assert!(trend.reason.contains("+8.0 KiB/s, and no site explains it"), "{}", trend.reason);
}

#[test]
fn a_small_leak_does_not_take_the_headline_from_the_growth() {
    let mut run = Run::new();
    run.ticks(40, |run, tick| (run.keep(0, 100, 1.0), run.weigh(80 * KIB * u64::from(tick))).0);
    let trend = run.report(1).trend;
    assert!(
        trend.growth_is_lower_bound && trend.reason.contains("+80.0 KiB/s"),
        "{}",
        trend.reason
    );
}

#[test]
fn an_arena_that_doubles_is_never_stable() {
    for length in 20..200 {
        let (mut run, mut capacity) = (Run::new(), 0);
        run.ticks(length, |run, tick| {
            // It was part full at the attach.
            let used = 100 * KIB * u64::from(tick + 5);
            if used > capacity + 500 * KIB {
                run.keep(0, capacity + 500 * KIB, 1.0);
                capacity = 2 * capacity + 500 * KIB;
            }
            run.weigh(used);
        });
        let process = run.report(1);
        assert!(
            process.sites[0].verdict <= Verdict::Suspect,
            "{length}: {}",
            process.sites[0].trend.reason
        );
    }
}

#[test]
fn a_growing_site_that_is_still_unknown_keeps_the_process_from_being_stable() {
    let mut run = Run::new();
    run.apart = true;
    run.ticks(40, |run, tick| {
        churn(run, 0);
        (0..u32::from(tick == 20 || tick == 35)).for_each(|_| run.keep(1, 100, 500.0));
    });
    let process = run.report(2);
    assert_eq!(process.sites.iter().map(|it| it.verdict).max(), Some(Verdict::Unknown));
    assert_eq!(process.trend.verdict, Verdict::Unknown, "{}", process.trend.reason);
}

#[test]
fn the_noise_of_healthy_sites_is_no_part_of_a_leaks_rate() {
    let (mut run, mut random) = (Run::new(), fastrand::Rng::with_seed(1));
    run.apart = true;
    run.ticks(40, |run, tick| {
        if tick > 0 {
            run.free(run.live.len() - 1);
        }
        run.keep(0, 184, 1.0);
        run.keep(1, random.u64(1..KIB * KIB), 1.0);
    });
    let trend = run.report(2).trend;
    assert_eq!((trend.verdict, trend.growth_bytes_per_second.round()), (Verdict::Leaking, 184.0));
    assert!(trend.growth_uncertainty_bytes_per_second.unwrap() < 20.0, "{}", trend.reason);
}

#[test]
fn a_command_that_only_starts_up_is_not_leaking() {
    for (from_start, verdict) in [(true, Verdict::Suspect), (false, Verdict::Leaking)] {
        let mut run = Run::new();
        (run.apart, run.outline.process.from_start) = (true, from_start);
        run.ticks(20, |run, tick| {
            [0, 1 + tick].into_iter().for_each(|site| run.keep(site, 100, 1.0))
        });
        assert_eq!(run.report(21).trend.verdict, verdict);
    }
}
