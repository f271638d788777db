//! Decides what `--auto` traces, and for how long. Pure: time is passed in.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{
    listing::Trace,
    settings::Settings,
    watch::{Identity, Seen},
};
use crate::model::Verdict;

/// For how many intervals a leak must stay one. Slower leaks beside it get their verdicts meanwhile.
const CONFIRMING: u32 = 4;
/// After how many intervals a process that has stopped growing, with no suspect, is let go.
const CLEARING: u32 = 24;

pub struct Auto {
    settings: Settings,
    /// When each process was last given up.
    cooling: HashMap<Identity, Instant>,
    /// How old each trace was when its present `leaking` verdict came.
    leaking_since: HashMap<Identity, Duration>,
}

impl Auto {
    pub fn new(settings: Settings) -> Self {
        Self { settings, cooling: HashMap::new(), leaking_since: HashMap::new() }
    }

    /// Which of these to trace next, given how many `--auto` is `tracing`: the fastest growing.
    pub fn choose<'a>(
        &mut self,
        suspects: impl Iterator<Item = &'a Seen>,
        tracing: usize,
        now: Instant,
    ) -> Vec<Identity> {
        self.cooling.retain(|_, since| now - *since < self.settings.auto_cooldown);
        let due = |seen: &&Seen| !self.cooling.contains_key(&seen.identity);
        let mut due: Vec<_> = suspects.filter(due).collect();
        let rate = |seen: &Seen| seen.listed.resident_growth_bytes_per_second.unwrap_or(0.0);
        due.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
        let room = self.settings.auto_max_traced.saturating_sub(tracing);
        due.iter().take(room).map(|seen| seen.identity).collect()
    }

    /// Whether a trace has its verdict, or has had its time.
    pub fn is_done(&mut self, identity: Identity, trace: &Trace, growing: bool) -> bool {
        let age = Duration::from_secs_f64(trace.duration_seconds);
        let decided = if trace.verdict == Verdict::Leaking {
            let since = *self.leaking_since.entry(identity).or_insert(age);
            age >= since + CONFIRMING * self.settings.interval
        } else {
            self.leaking_since.remove(&identity);
            trace.verdict != Verdict::Suspect
                && !growing
                && age >= CLEARING * self.settings.interval
        };
        decided || age >= self.settings.auto_max_duration
    }

    pub fn cool_down(&mut self, identity: Identity, now: Instant) {
        self.cooling.insert(identity, now);
    }

    /// Forgets the verdicts of all traces but these.
    pub fn retain(&mut self, traced: &[Identity]) {
        self.leaking_since.retain(|identity, _| traced.contains(identity));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn auto() -> Auto {
        Auto::new(Settings::default())
    }

    #[test]
    fn takes_the_fastest_that_fit_and_lets_them_cool() {
        let process = |(pid, rate): (u32, f64)| {
            let mut seen = Seen { identity: Identity { pid, started: 0 }, ..Seen::default() };
            seen.listed.resident_growth_bytes_per_second = Some(rate);
            seen
        };
        let all = [(2, 10.0), (3, 30.0), (4, 20.0)].map(process);
        let pids = |auto: &mut Auto, tracing, now| -> Vec<u32> {
            auto.choose(all.iter(), tracing, now).iter().map(|chosen| chosen.pid).collect()
        };
        let (mut auto, now) = (auto(), Instant::now());
        assert_eq!(pids(&mut auto, 0, now), [3, 4]);
        assert!(pids(&mut auto, 2, now).is_empty());
        auto.cool_down(all[1].identity, now);
        assert_eq!(pids(&mut auto, 1, now + Duration::from_secs(3599)), [4]);
        assert_eq!(pids(&mut auto, 1, now + Duration::from_secs(3600)), [3]);
    }

    #[test]
    fn stops_at_a_lasting_verdict_or_at_the_time_limit() {
        let mut auto = auto();
        let mut done = |duration_seconds, verdict, growing| {
            let trace = Trace { duration_seconds, verdict, ..Trace::default() };
            auto.is_done(Identity::default(), &trace, growing)
        };
        assert!(!done(40.0, Verdict::Leaking, true));
        assert!(!done(50.0, Verdict::Suspect, true));
        assert!(!done(60.0, Verdict::Leaking, true), "the verdict wavered");
        assert!(done(80.0, Verdict::Leaking, true));
        assert!(!done(100.0, Verdict::Stable, false));
        assert!(done(120.0, Verdict::Stable, false));
        assert!(!done(595.0, Verdict::Stable, true));
        assert!(done(600.0, Verdict::Suspect, true));
    }
}
