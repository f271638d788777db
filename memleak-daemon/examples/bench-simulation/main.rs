//! Prints how often verdicts are right on simulated histories.
//!
//! With a number, it runs that many of the seeds kept for tuning, and lists the mistakes.

mod simulation;
mod workloads;

use std::io::Write;

use anyhow::Result;
use memleak_daemon::model::Verdict;

fn main() -> Result<()> {
    let tuning = std::env::args().nth(1).map(|count| count.parse::<u64>()).transpose()?;
    let seeds =
        tuning.map_or(simulation::HELD_OUT, |count| 0..count.min(simulation::HELD_OUT.start));
    let outcomes: Vec<_> = seeds.clone().map(simulation::simulate).collect();
    let mut out = std::io::stdout().lock();
    for (seed, outcome) in seeds.clone().zip(&outcomes).filter(|_| tuning.is_some()) {
        let (name, site) = (outcome.workload.name, &outcome.site);
        if outcome.workload.leaks != (site.verdict == Verdict::Leaking) {
            let (reason, series) = (&site.trend.reason, &site.trend.live_bytes_series);
            writeln!(out, "seed {seed}, {name}: {}: {reason}\n  {series:?}", site.verdict)?;
        }
    }

    writeln!(out, "Verdicts on {} histories of 40 intervals, seeds {seeds:?}\n", outcomes.len())?;
    writeln!(
        out,
        "| Workload | Leaks | leaking | suspect | stable | unknown |\n{}|",
        "| --- ".repeat(6)
    )?;
    for workload in &workloads::WORKLOADS {
        write!(out, "| {} | {} |", workload.name, if workload.leaks { "yes" } else { "no" })?;
        for verdict in [Verdict::Leaking, Verdict::Suspect, Verdict::Stable, Verdict::Unknown] {
            let alike = outcomes.iter().filter(|outcome| outcome.workload.name == workload.name);
            write!(out, " {} |", alike.filter(|outcome| outcome.site.verdict == verdict).count())?;
        }
        writeln!(out)?;
    }
    writeln!(out, "\n| Method | Precision | Recall |\n| --- | --- | --- |")?;
    for (method, (precision, recall)) in [
        ("the `leaking` verdict", simulation::verdict_score(&outcomes)),
        ("most outstanding bytes", simulation::baseline_score(&outcomes)),
    ] {
        writeln!(out, "| {method} | {:.1}% | {:.1}% |", 100.0 * precision, 100.0 * recall)?;
    }
    let errors = simulation::rate_errors(&outcomes);
    if let Some(worst) = errors.last() {
        let (count, close) = (errors.len(), errors.partition_point(|&error| error <= 0.1));
        let (median, worst) = (100.0 * errors[count / 2], 100.0 * worst);
        writeln!(
            out,
            "\nSteady leaks' rates: {close} of {count} within 10%; median error {median:.1}%, worst {worst:.1}%"
        )?;
    }
    Ok(())
}
