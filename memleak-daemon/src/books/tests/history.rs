//! Verdicts from continuous tracing.

use proptest::prelude::*;

use super::run::Run;
use crate::{
    books::Entry,
    model::{SECOND, Verdict},
    trend::{IntervalOp, MOST_INTERVALS, seconds},
};

#[test]
fn a_leak_is_unknown_then_leaking_then_stable_once_it_stops() {
    let mut run = Run::new();
    assert_eq!(run.site().verdict, Verdict::Unknown);
    assert_eq!(run.leak(3).site().verdict, Verdict::Unknown);
    for more in [2, 35, 5000] {
        let site = run.leak(more).site();
        assert_eq!(site.verdict, Verdict::Leaking, "{}", site.trend.reason);
        assert!((site.growth_bytes_per_second - 100.0).abs() < 1.0);
    }
    assert_eq!(run.ticks(10, |_, _| ()).site().verdict, Verdict::Leaking);
    assert_eq!(run.ticks(30, |_, _| ()).site().verdict, Verdict::Suspect);
    let site = run.ticks(200, |_, _| ()).site();
    assert_eq!((site.verdict, site.growth_bytes_per_second), (Verdict::Stable, 0.0));
}

#[test]
fn freeing_everything_after_the_last_tick_clears_a_site() {
    for pause in [0, SECOND / 100] {
        let mut run = Run::new();
        run.leak(20).now += pause;
        run.free_all();
        assert_eq!(run.site().verdict, Verdict::Stable);
    }
}

#[test]
fn ticks_may_lengthen() {
    let mut run = Run::new();
    for tick in 0..80 {
        let tenths = 1 << (tick / 20);
        run.keep(0, 10 * tenths, 1.0);
        run.now += tenths * SECOND / 10;
        run.tick();
    }
    let site = run.site();
    assert_eq!((site.verdict, site.growth_bytes_per_second.round()), (Verdict::Leaking, 100.0));
}

#[test]
fn rare_bursts_stay_leaking_between_bursts_however_long_the_history() {
    let mut run = Run::new();
    let burst = |run: &mut Run, tick| {
        (0..if tick == 0 { 10 } else { 0 }).for_each(|_| run.keep(0, 100, 1.0))
    };
    for _ in 0..5 {
        run.ticks(500, burst);
    }
    for _ in 0..40 {
        run.ticks(500, |run, tick| {
            burst(run, tick);
            if tick % 50 == 49 {
                let site = run.site();
                assert_eq!(
                    site.verdict,
                    Verdict::Leaking,
                    "at {}: {}",
                    run.now / SECOND,
                    site.trend.reason
                );
            }
        });
    }
}

#[test]
fn merging_never_makes_a_leak_of_a_batch_or_a_cache() {
    let mut rng = fastrand::Rng::with_seed(1);
    for period in [7, 25, 60, 150, 400, 1000] {
        let (mut batch, mut cache) = (Run::new(), Run::new());
        for tick in 0..6000 {
            if tick % period == 0 {
                batch.free_all();
            }
            if cache.live.len() == period {
                cache.free(rng.usize(..period));
            }
            for (name, run) in [("batch", &mut batch), ("cache", &mut cache)] {
                run.ticks(1, |run, _| run.keep(0, rng.u64(50..150), 1.0));
                if tick > 3 * period + 20 && tick % 37 == 0 {
                    let site = run.site();
                    assert_ne!(
                        site.verdict,
                        Verdict::Leaking,
                        "{name} of {period} at {tick}: {}",
                        site.trend.reason
                    );
                }
            }
        }
    }
}

#[test]
fn lost_events_and_thin_samples_lower_a_verdict() {
    let mut run = Run::new();
    run.leak(20).lost = 1000;
    let site = run.leak(20).site();
    assert_eq!(site.verdict, Verdict::Suspect);
    assert!(site.trend.reason.ends_with("1000 events were lost"));

    for (weight, verdict) in [(1.0, Verdict::Leaking), (500.0, Verdict::Suspect)] {
        let sparse = |run: &mut Run, tick| {
            (0..u32::from(tick % 7 == 3)).for_each(|_| run.keep(0, 100, weight))
        };
        assert_eq!(Run::new().ticks(40, sparse).site().verdict, verdict);
    }
}

#[test]
fn a_leak_of_one_block_per_stack_is_one_finding_that_spares_the_callers_other_sites() {
    let mut run = Run::new();
    run.keep(0, 1 << 20, 1.0);
    run.ticks(40, |run, tick| {
        (0..10).for_each(|nth| run.keep(2 + tick * 10 + nth, 100, 1.0));
        (0..u32::from(tick < 15)).for_each(|_| run.keep(1, 5000, 1.0));
    });
    let process = run.report(402);
    let [group] = &process.trend.groups[..] else { panic!("{:?}", process.trend.groups) };
    assert_eq!((group.verdict, group.growth_bytes_per_second.round()), (Verdict::Leaking, 1000.0));
    let spared = process.sites.iter().filter(|site| ["0", "1"].contains(&site.id.as_str()));
    assert_eq!(spared.map(|site| site.verdict).collect::<Vec<_>>(), [Verdict::Stable; 2]);
}

#[test]
fn the_user_can_open_drop_and_erase_intervals() {
    let mut run = Run::new();
    run.leak(7).now += SECOND / 2;
    run.enter(Entry::Edited(IntervalOp::New, run.now));
    let starts = |run: &Run| {
        run.site().trend.intervals.iter().map(|age| age.start_seconds).collect::<Vec<_>>()
    };
    assert!(starts(run.leak(1000)).contains(&7.5));
    run.enter(Entry::Edited(IntervalOp::Drop, run.now));
    assert_eq!(starts(&run)[0], 7.5);

    run.enter(Entry::Edited(IntervalOp::Reset, run.now));
    assert_eq!((starts(&run).len(), run.site().verdict), (0, Verdict::Unknown));
    let site = run.ticks(10, |_, _| ()).site();
    assert_eq!((site.verdict, site.trend.live_bytes_series[0]), (Verdict::Stable, 100_700));
    run.free_all();
    assert_eq!(run.site().trend.live_bytes_series.last(), Some(&0));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

    #[test]
    fn each_interval_counts_exactly_the_live_blocks_born_in_it(seed: u64, ticks in 0..300u32) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut run = Run::new();
        run.ticks(ticks, |run, _| {
            for _ in 0..rng.u32(..4) {
                // Events may arrive after the tick that followed them.
                let born = (run.now + rng.u64(..SECOND)).saturating_sub(SECOND / 10);
                run.allocate(0, rng.u64(1..1000), 1.0, born);
            }
            if !run.live.is_empty() && rng.bool() {
                run.free(rng.usize(..run.live.len()));
            }
        });
        let site = run.site();
        let live = |from: f64, to: f64| {
            let within = run.live.iter().filter(|block| (from..to).contains(&seconds(block.at)));
            within.map(|block| block.size).sum::<u64>()
        };
        prop_assert!(site.trend.intervals.len() <= MOST_INTERVALS + 1);
        for age in &site.trend.intervals {
            prop_assert_eq!(age.live_bytes, live(age.start_seconds, age.end_seconds));
        }
        prop_assert_eq!(site.trend.live_bytes_series.last().copied().unwrap_or(0), live(0.0, f64::MAX));
        prop_assert!(site.growth_bytes_per_second.is_finite());
    }
}
