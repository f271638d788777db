//! Holds the verdicts to their goals on the benchmark's simulated histories.

#[path = "../examples/bench-simulation/simulation.rs"]
mod simulation;
#[path = "../examples/bench-simulation/workloads.rs"]
mod workloads;

#[test]
fn verdicts_are_precise_and_complete_on_seeds_not_used_for_tuning() {
    let outcomes: Vec<_> = simulation::HELD_OUT.take(1080).map(simulation::simulate).collect();
    let (precision, recall) = simulation::verdict_score(&outcomes);
    assert!(precision >= 0.98 && recall >= 0.95, "precision {precision}, recall {recall}");
    assert!(simulation::baseline_score(&outcomes).0 < precision);
    let errors = simulation::rate_errors(&outcomes);
    assert!(errors[errors.len() * 95 / 100] <= 0.1, "{errors:?}");
}
