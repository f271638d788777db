//! Holds the verdicts to their goals on the benchmark's simulated runs, with seeds not used for tuning.

#[path = "../examples/bench-simulation/machine.rs"]
mod machine;
#[path = "../examples/bench-simulation/simulation.rs"]
mod simulation;
#[path = "../examples/bench-simulation/workloads.rs"]
mod workloads;

use simulation::Score;

fn score(windowed: bool) -> Score {
    let seeds = simulation::HELD_OUT.take(1080);
    let outcomes: Vec<_> = seeds.map(|seed| simulation::simulate(seed, windowed)).collect();
    let score = simulation::score(&outcomes);
    assert!(simulation::baseline(&outcomes) < score.precision, "{score:?}");
    let wrong = outcomes.iter().filter(|outcome| outcome.rate_holds() == Some(false));
    let wrong: Vec<_> = wrong.map(|outcome| outcome.workload.name).collect();
    assert!(score.rates_hold >= 0.95, "{score:?}; wrong for {wrong:?}");
    score
}

#[test]
fn continuous_verdicts_are_precise_and_complete() {
    let score = score(false);
    assert!(score.precision >= 0.98 && score.recall >= 0.95, "{score:?}");
    assert!(score.called_stable <= 0.01 && score.lower_bounds <= 0.1, "{score:?}");
}

#[test]
fn windowed_verdicts_are_precise_and_seldom_clear_a_leak() {
    let score = score(true);
    assert!(score.precision >= 0.95 && score.called_stable <= 0.08, "{score:?}");
    assert!(score.recall >= 0.25 && score.noticed >= 0.8, "{score:?}");
}
