//! What a trace of a minute makes of a known leak.

use std::time::Instant;

use memleak_tests::{Frame, Process, Service, Trace, bench::goal};
use regex::Regex;

pub const SECONDS: u64 = 60;
pub const COLUMNS: [&str; 5] =
    ["Named after, s", "Rate error", "Others accused", "Lost, %", "Goal"];
pub const GOAL: &str = "Goal: named by function and line within 60 s, its rate within 20%, nothing \
                        else `leaking`, and at most 2% lost.";

pub struct Watch {
    pub trace: Trace,
    start: Instant,
    leaked: f64,
}

pub struct Outcome {
    pub process: Process,
    /// What memleak said on the way.
    said: String,
    true_rate: f64,
}

impl Watch {
    /// `leaked` is the target's own count of blocks.
    pub fn start(pid: u32, leaked: f64) -> Self {
        let start = Instant::now();
        Self { trace: Trace::attach(pid, &[]), start, leaked }
    }

    pub fn stop(self, leaked: f64) -> Outcome {
        let true_rate =
            Service::BLOCK * (leaked - self.leaked) / self.start.elapsed().as_secs_f64();
        let said = self.trace.child.stderr();
        Outcome { process: self.trace.stop().process().clone(), said, true_rate }
    }
}

impl Outcome {
    /// A cell for each of [`COLUMNS`].
    pub fn cells(&self, is_culprit: impl Fn(&Frame) -> bool, lost: f64) -> Vec<String> {
        let findings = self.process.findings("leaking");
        let (own, others): (Vec<_>, Vec<_>) = findings.iter().partition(|it| is_culprit(&it.frame));
        let told = Regex::new(r"after (\d+) s: where: (.*)").expect("a valid pattern");
        let line = own.first().and_then(|it| it.frame.line).map(|line| format!(":{line})"));
        let (right, wrong): (Vec<_>, Vec<_>) = told
            .captures_iter(&self.said)
            .partition(|it| line.as_ref().is_some_and(|line| it[2].ends_with(line)));
        let types = self.process["heap"]["types"].as_array().into_iter().flatten();
        let types = types.filter(|kind| kind["verdict"] == "leaking").count();
        let accused = others.len().max(wrong.len()) + types.saturating_sub(1);
        let error = own.first().map(|it| it.growth_bytes_per_second / self.true_rate - 1.0);
        let is_right = error.is_some_and(|it| it.abs() <= 0.2) && accused == 0;
        if !is_right {
            eprintln!("{}{}\n{}", self.said, self.process["reason"], self.process.summary());
        }
        let late = if own.is_empty() { "not named".into() } else { SECONDS.to_string() };
        vec![
            right.first().map_or(late, |it| it[1].to_owned()),
            error.map_or(String::new(), |it| format!("{:+.0}%", 100.0 * it)),
            accused.to_string(),
            format!("{lost:.1}"),
            goal(is_right && lost <= 2.0).to_owned(),
        ]
    }
}
