use Step::{Count, Probe, Release};
use Verdict::{Leaking, Stable, Suspect, Unknown};

use super::*;
use crate::model::{Site, heap::Heap};

fn policy() -> Policy {
    Policy::new(Settings::default())
}

/// With a `cause`, resident memory grows there.
fn counted(duration_seconds: f64, verdict: Verdict, cause: Option<Cause>) -> Process {
    let heap = Some(Heap { verdict, overall_verdict: verdict, ..Heap::default() });
    let mut report = Process { duration_seconds, heap, cause, ..Process::default() };
    let unexplained = cause.is_some_and(|cause| cause != Cause::Leak);
    report.trend.unexplained_growth = unexplained.then(Default::default);
    report.trend.verdict = if unexplained { verdict.min(Suspect) } else { verdict };
    report
}

#[test]
fn a_rest_from_probes_is_none_from_counting() {
    let (mut policy, identity, now) = (policy(), Identity::default(), Instant::now());
    policy.cool_down(Work::Probes, identity, now);
    let cools =
        |work, seconds| policy.is_cooling(work, identity, now + Duration::from_secs(seconds));
    assert!(cools(Work::Probes, 3599) && !cools(Work::Probes, 3600) && !cools(Work::Count, 0));
}

#[test]
fn probes_only_for_what_probes_can_name() {
    let [leak, allocator, mappings] = [Cause::Leak, Cause::Allocator, Cause::Mappings].map(Some);
    for (seconds, verdict, cause, growing, crowded, step) in [
        (40.0, Leaking, leak, false, true, Probe),
        (40.0, Suspect, leak, true, false, Count),
        (120.0, Suspect, leak, true, false, Probe),
        (120.0, Suspect, leak, false, false, Release),
        (40.0, Stable, mappings, true, false, Probe),
        (40.0, Unknown, mappings, true, false, Count),
        (600.0, Unknown, None, true, false, Probe),
        (9000.0, Stable, allocator, true, false, Count),
        (9000.0, Suspect, allocator, false, false, Count),
        (595.0, Stable, allocator, true, true, Count),
        (600.0, Stable, allocator, true, true, Release),
        (115.0, Stable, None, false, false, Count),
        (120.0, Stable, None, false, false, Release),
        (595.0, Stable, None, true, false, Count),
        (600.0, Stable, None, true, false, Release),
    ] {
        let report = counted(seconds, verdict, cause);
        let next =
            policy().after_census(Identity::default(), &report, growing, crowded, Instant::now());
        assert_eq!(next, step, "{seconds} s, {verdict}, {cause:?}, {growing}, {crowded}");
    }
}

#[test]
fn a_leak_that_cannot_be_probed_stays_counted() {
    let (mut policy, identity) = (policy(), Identity::default());
    policy.cool_down(Work::Probes, identity, Instant::now());
    let report = counted(900.0, Leaking, Some(Cause::Leak));
    assert_eq!(policy.after_census(identity, &report, true, true, Instant::now()), Count);
}

#[test]
fn with_no_probes_a_leak_stays_counted_and_other_growth_makes_way() {
    let policy = Policy { has_probes: false, ..policy() };
    let step = |verdict, cause| {
        let report = counted(900.0, verdict, Some(cause));
        policy.after_census(Identity::default(), &report, true, true, Instant::now())
    };
    assert_eq!([step(Leaking, Cause::Leak), step(Stable, Cause::Mappings)], [Count, Release]);
}

#[test]
fn a_trace_stops_at_a_lasting_verdict_or_at_the_time_limit() {
    let mut policy = policy();
    let mut done = |duration_seconds, verdict, growing| {
        let sites = vec![Site { verdict, ..Site::default() }];
        let mut trace = Process { duration_seconds, sites, ..Process::default() };
        trace.trend.verdict = verdict;
        policy.is_done(Identity::default(), &trace, growing).is_some()
    };
    assert!(!done(40.0, Leaking, true));
    assert!(!done(50.0, Suspect, true));
    assert!(!done(60.0, Leaking, true), "the verdict wavered");
    assert!(done(80.0, Leaking, true));
    assert!(!done(100.0, Stable, false));
    assert!(done(120.0, Stable, false));
    assert!(!done(595.0, Stable, true));
    assert!(done(600.0, Suspect, true));
}

#[test]
fn a_leaking_type_keeps_the_probes_in_and_a_stable_heap_outranks_the_watch() {
    let mut policy = policy();
    let mut done = |seconds, verdict, growing| {
        policy.is_done(Identity::default(), &counted(seconds, verdict, None), growing).is_some()
    };
    assert!(!done(40.0, Leaking, true) && !done(595.0, Leaking, false));
    assert!(done(120.0, Stable, true));
}
