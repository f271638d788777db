//! Prints how often verdicts are right on simulated runs.
//!
//! With a number, it runs that many of the seeds kept for tuning, and lists the mistakes.

mod machine;
mod simulation;
mod workloads;

use std::io::Write;

use anyhow::Result;
use memleak_daemon::model::Verdict;
use simulation::{Outcome, Score};

const VERDICTS: [Verdict; 4] =
    [Verdict::Leaking, Verdict::Suspect, Verdict::Stable, Verdict::Unknown];

fn main() -> Result<()> {
    let tuning = std::env::args().nth(1).map(|count| count.parse::<u64>()).transpose()?;
    let seeds =
        tuning.map_or(simulation::HELD_OUT, |count| 0..count.min(simulation::HELD_OUT.start));
    let modes = [("continuous", false), ("windowed", true)].map(|(mode, windowed)| {
        (mode, seeds.clone().map(|seed| simulation::simulate(seed, windowed)).collect::<Vec<_>>())
    });
    let mut out = std::io::stdout().lock();
    for (mode, outcomes) in modes.iter().filter(|_| tuning.is_some()) {
        for (seed, outcome) in seeds.clone().zip(outcomes) {
            mistake(outcome).map(|what| writeln!(out, "{mode} {seed}: {what}")).transpose()?;
        }
    }

    writeln!(
        out,
        "{} runs of 40 intervals in each mode, seeds {seeds:?}\n",
        seeds.end - seeds.start
    )?;
    writeln!(
        out,
        "| Mode | Precision | Recall | Leaks at least `suspect` | Leaks called `stable` | Rates that hold | Rates given as \"at least\" | Baseline |\n{}|",
        "| --- ".repeat(8)
    )?;
    for (mode, outcomes) in &modes {
        let Score { precision, recall, noticed, called_stable, rates_hold, lower_bounds } =
            simulation::score(outcomes);
        let shares = [
            precision,
            recall,
            noticed,
            called_stable,
            rates_hold,
            lower_bounds,
            simulation::baseline(outcomes),
        ];
        writeln!(
            out,
            "| {mode} | {} |",
            shares.map(|share| format!("{:.1}%", 100.0 * share)).join(" | ")
        )?;
    }
    writeln!(out, "\nHow many are leaking, suspect, stable and unknown:\n")?;
    writeln!(out, "| Workload | Leaks | Continuous | Windowed |\n{}|", "| --- ".repeat(4))?;
    for workload in &workloads::WORKLOADS {
        write!(out, "| {} | {} |", workload.name, if workload.leaks { "yes" } else { "no" })?;
        for (_, outcomes) in &modes {
            let alike = outcomes.iter().filter(|outcome| outcome.workload.name == workload.name);
            let count =
                |verdict| alike.clone().filter(|it| it.verdict() == verdict).count().to_string();
            write!(out, " {} |", VERDICTS.map(count).join(", "))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn mistake(outcome: &Outcome) -> Option<String> {
    let kind = match (outcome.workload.leaks, outcome.verdict(), outcome.rate_holds()) {
        (false, Verdict::Leaking, _) => "accused",
        (true, Verdict::Stable, _) => "cleared",
        (_, _, Some(false)) => "wrong rate",
        _ => return None,
    };
    let (site, name, truth) = (&outcome.process.sites[0], outcome.workload.name, outcome.rate);
    let (rate, width) =
        (site.growth_bytes_per_second, site.trend.growth_uncertainty_bytes_per_second);
    Some(format!(
        "{kind}, {name}: {rate:.0} ± {width:.0?} against {truth:.0}: {}",
        site.trend.reason
    ))
}
