//! A trace of a service, with defaults.

use std::{process::Command, thread::sleep, time::Duration};

use crate::{Child, Finding, Frame, Process, Trace};

pub struct Outcome {
    pub process: Process,
    /// What memleak said on the way.
    pub said: String,
}

impl Outcome {
    pub fn of(mut service: Command, seconds: u64) -> Self {
        let target = Child::ready(&mut service);
        let mut trace = Trace::attach(target.pid(), &["--duration", &format!("{seconds}s")]);
        // It may run for longer than the harness waits for an exit.
        sleep(Duration::from_secs(seconds));
        let said = trace.child.finish().success().stderr;
        Self { process: trace.report().process().clone(), said }
    }

    /// The `leaking` finding at such a line, when it was first told, and how many others are.
    pub fn finding(&self, is_it: impl Fn(&Frame) -> bool) -> (Option<Finding>, String, usize) {
        let findings = self.process.findings("leaking").into_iter();
        let (mut own, others): (Vec<_>, Vec<_>) = findings.partition(|it| is_it(&it.frame));
        let told = |own: &Finding| {
            self.told(&format!("where: {} (", own.frame.function.as_deref().unwrap_or_default()))
        };
        let when = own.first().map_or("not named", told).to_owned();
        (own.pop(), when, others.len())
    }

    /// After how many seconds it first said this, or else that of the report.
    pub fn told(&self, text: &str) -> &str {
        let line = self.said.lines().find(|line| line.contains(text));
        line.and_then(|line| line.split(' ').nth(2)).unwrap_or("45")
    }

    pub fn verdict(&self) -> &str {
        self.process["verdict"].as_str().expect("a verdict")
    }

    /// Prints what was found, unless it `met` its goal.
    pub fn judge(&self, met: bool) -> String {
        if !met {
            eprintln!("{}{}\n{}", self.said, self.process["reason"], self.process.summary());
        }
        super::goal(met).to_owned()
    }
}

pub fn percent(error: Option<f64>) -> String {
    error.map_or(String::new(), |error| format!("{:+.0}%", 100.0 * error))
}
