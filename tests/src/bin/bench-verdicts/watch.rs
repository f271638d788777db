//! One target under a daemon of its own, whose report is read twice a second.

use std::{
    collections::BTreeSet,
    thread::sleep,
    time::{Duration, Instant},
};

use memleak_tests::{Child, Daemon, Process, Program, Site, bench::Private};

pub struct Case {
    pub allocator: &'static str,
    pub rate: u32,
    words: Vec<String>,
}

#[derive(Default)]
pub struct Outcome {
    /// The leak's, in the last report.
    pub verdict: String,
    reason: String,
    /// As a share of the rate that the target itself counted.
    pub rate_error: f64,
    pub first_leaking: Option<f64>,
    /// Bounded sites that were `leaking` in any report, and those that are `suspect` in the last.
    pub blamed: BTreeSet<String>,
    suspected: BTreeSet<String>,
}

impl Case {
    pub fn new(allocator: &'static str, rate: u32, words: &str) -> Self {
        Self { allocator, rate, words: words.split_whitespace().map(str::to_owned).collect() }
    }

    pub fn program(&self) -> String {
        if self.words.is_empty() { "plain".into() } else { self.words.join(" ") }
    }

    /// Watches for `seconds`, or until `enough`.
    pub fn watch(&self, seconds: f64, enough: impl Fn(&Outcome) -> bool) -> Outcome {
        let files =
            Private::libraries((self.allocator == "jemalloc").then_some("libjemalloc.so.2"));
        let mut command = Program::new("bench/leaky.c").command();
        let mut target =
            Child::ready(files.apply(&mut command).arg(self.rate.to_string()).args(&self.words));
        let pid = target.pid();
        let mut daemon = Daemon::start(&["--pid", &pid.to_string()]);
        daemon.child.wait_for_stderr(&format!("attached to {pid}"));
        let (start, before) = (Instant::now(), target.ask_number("leaked"));
        let mut outcome = Outcome::default();
        loop {
            sleep(Duration::from_millis(500));
            let leaked = target.ask_number("leaked") - before;
            let elapsed = start.elapsed().as_secs_f64();
            outcome.note(daemon.report(pid).process(), elapsed, leaked as f64 / elapsed);
            if elapsed + 0.5 > seconds || enough(&outcome) {
                return outcome;
            }
        }
    }
}

impl Outcome {
    fn note(&mut self, process: &Process, elapsed: f64, true_rate: f64) {
        let (leaks, decoys): (Vec<_>, Vec<_>) = process.sites.iter().partition(|s| s.has("leak"));
        // Sites are listed gravest first.
        self.verdict = leaks.first().map_or("unseen", |site| &site.verdict).to_owned();
        let reason = leaks.first().and_then(|site| site["reason"].as_str());
        self.reason = reason.unwrap_or("no block of it was recorded").to_owned();
        let rate: f64 = leaks.iter().map(|site| site.growth_bytes_per_second).sum();
        self.rate_error = rate / true_rate - 1.0;
        if self.verdict == "leaking" {
            self.first_leaking.get_or_insert(elapsed);
        }
        let judged = |verdict| decoys.iter().filter(move |site| site.verdict == verdict);
        self.blamed.extend(judged("leaking").map(|site| name(site)));
        self.suspected = judged("suspect").map(|site| name(site)).collect();
    }

    pub fn describe(&self) -> String {
        match self.verdict.as_str() {
            "leaking" => self.verdict.clone(),
            verdict => format!("{verdict}: {}", self.reason),
        }
    }

    pub fn describe_decoys(&self) -> String {
        let blamed = self.blamed.iter().map(|name| format!("**{name} was leaking**"));
        let suspected = self.suspected.iter().map(|name| format!("{name} suspect"));
        let all: Vec<_> = blamed.chain(suspected).collect();
        if all.is_empty() { "clear".into() } else { all.join(", ") }
    }
}

fn name(site: &Site) -> String {
    let functions = site.functions();
    let decoy = functions.iter().find_map(|function| function.strip_prefix("decoy_"));
    decoy.map_or_else(|| functions.join(" < "), str::to_owned)
}
