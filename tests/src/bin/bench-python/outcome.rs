//! A trace of 45 s.

use std::process::Command;

use memleak_tests::{Child, Finding, Process, Trace, python};

pub struct Outcome {
    pub process: Process,
    /// What memleak said on the way.
    said: String,
}

impl Outcome {
    pub fn of(mut service: Command) -> Self {
        let target = Child::ready(&mut service);
        let mut trace = Trace::attach(target.pid(), &["--duration=45s"]);
        let said = trace.child.finish().success().stderr;
        Self { process: trace.report().process().clone(), said }
    }

    /// The `leaking` finding at the marked line, when it was first told, and how many others are.
    pub fn finding(&self, file: &str, mark: &str) -> (Option<Finding>, String, usize) {
        let findings = self.process.findings("leaking").into_iter();
        let (mut own, others): (Vec<_>, Vec<_>) =
            findings.partition(|it| python::is_marked(&it.frame, file, mark));
        let when = own.first().map_or("not named", |own| {
            let end = format!(":{})", own.frame.line.unwrap_or(0));
            let told =
                self.said.lines().find(|line| line.contains("where:") && line.ends_with(&end));
            told.and_then(|line| line.split(' ').nth(2)).unwrap_or("45")
        });
        let when = when.to_owned();
        (own.pop(), when, others.len())
    }

    pub fn verdict(&self) -> &str {
        self.process["verdict"].as_str().expect("a verdict")
    }

    /// Prints what was found, unless it `met` its goal.
    pub fn judge(&self, met: bool) -> String {
        if !met {
            eprintln!("{}{}\n{}", self.said, self.process["reason"], self.process.summary());
        }
        memleak_tests::bench::goal(met).to_owned()
    }
}

pub fn percent(error: Option<f64>) -> String {
    error.map_or(String::new(), |error| format!("{:+.0}%", 100.0 * error))
}
