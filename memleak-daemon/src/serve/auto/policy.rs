//! Decides what `--auto` counts and traces, and for how long. Pure: time is passed in.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use crate::{
    model::{Cause, Process, Verdict},
    serve::settings::Settings,
    watch::{Identity, Seen},
};

/// For how many intervals a leak must stay one. Slower leaks beside it get their verdicts meanwhile.
const CONFIRMING: u32 = 4;
/// After how many intervals a process that has stopped growing, with no suspect, is let go.
const CLEARING: u32 = 24;

/// What to do next with a process that is only counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Count,
    Probe,
    Release,
}

pub struct Policy {
    settings: Settings,
    /// When each process was last given up.
    cooling: HashMap<Identity, Instant>,
    /// How old each trace was when it found its present leaking site.
    leaking_since: HashMap<Identity, Duration>,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        Self { settings, cooling: HashMap::new(), leaking_since: HashMap::new() }
    }

    /// Those that are not cooling down, fastest growing first.
    pub fn rank(&mut self, mut suspects: Vec<&Seen>, now: Instant) -> Vec<Identity> {
        self.cooling.retain(|_, since| now - *since < self.settings.auto_cooldown);
        suspects.retain(|seen| !self.cooling.contains_key(&seen.identity));
        let rate = |seen: &Seen| seen.listed.resident_growth_bytes_per_second.unwrap_or(0.0);
        suspects.sort_by(|a, b| rate(b).total_cmp(&rate(a)));
        suspects.iter().map(|seen| seen.identity).collect()
    }

    /// `growing` is the watch's word on its resident memory; `crowded`, whether another process
    /// waits for its place.
    pub fn after_census(
        &self,
        identity: Identity,
        report: &Process,
        growing: bool,
        crowded: bool,
    ) -> Step {
        let age = Duration::from_secs_f64(report.duration_seconds);
        let (settled, time_up) =
            (age >= CLEARING * self.settings.interval, age >= self.settings.auto_max_duration);
        let (of_blocks, judged) = report.heap.as_ref().map_or((Verdict::Unknown, false), |heap| {
            (heap.verdict, heap.overall_verdict != Verdict::Unknown)
        });
        let unexplained = report.trend.unexplained_growth.is_some();
        let needs_probes = match report.cause {
            _ if of_blocks == Verdict::Leaking => true,
            // Its heap is too large, or changes too much, for the census to tell in time.
            _ if !judged => time_up && growing,
            Some(Cause::Allocator) => false,
            _ if of_blocks == Verdict::Suspect => settled && growing,
            // Mappings are in no allocator's records, and the probes see them.
            Some(Cause::Mappings | Cause::Threads) => unexplained,
            Some(Cause::RuntimeHeap | Cause::Files) => false,
            Some(Cause::Leak) | None => unexplained && time_up,
        };
        // An answer stays in sight for as long as it is true, unless its place is needed.
        let has_answer = report.cause == Some(Cause::Allocator)
            || report.trend.verdict == Verdict::Leaking
            || (report.trend.verdict == Verdict::Suspect && growing);
        let may_go = if has_answer { time_up && crowded } else { time_up || (settled && !growing) };
        if needs_probes && !self.cooling.contains_key(&identity) {
            Step::Probe
        } else if may_go {
            Step::Release
        } else {
            Step::Count
        }
    }

    /// Whether a trace has named a leak's site, has seen the growth stop, or has had its time.
    pub fn is_done(&mut self, identity: Identity, trace: &Process, growing: bool) -> bool {
        let age = Duration::from_secs_f64(trace.duration_seconds);
        let decided = if trace.sites.first().is_some_and(|it| it.verdict == Verdict::Leaking) {
            let since = *self.leaking_since.entry(identity).or_insert(age);
            age >= since + CONFIRMING * self.settings.interval
        } else {
            self.leaking_since.remove(&identity);
            // The watch's longer windows take hours to see that growth is over.
            let is_over = match &trace.heap {
                Some(heap) if heap.overall_verdict == Verdict::Stable => {
                    trace.trend.verdict == Verdict::Stable || !growing
                }
                _ => !growing,
            };
            is_over
                && trace.trend.verdict > Verdict::Suspect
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
mod tests;
