//! Decides what `--auto` counts and traces, and for how long. Pure: time is passed in.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use crate::{
    model::{Cause, Process, Verdict},
    serve::{ending::Why, settings::Settings, traced::CLEARING},
    watch::Identity,
};

/// For how many intervals a leak must stay one. Slower leaks beside it get their verdicts meanwhile.
const CONFIRMING: u32 = 4;

/// What to do next with a process that is only counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Count,
    Probe,
    Release,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    Count,
    Probes,
    Scan,
}

pub struct Policy {
    settings: Settings,
    /// While it is false, every process rests from probes.
    pub has_probes: bool,
    /// When each process was last given up.
    cooling: HashMap<(Work, Identity), Instant>,
    /// How old each trace was when it found its present leaking site.
    leaking_since: HashMap<Identity, Duration>,
}

impl Policy {
    pub fn new(settings: Settings) -> Self {
        Self { settings, has_probes: true, cooling: HashMap::new(), leaking_since: HashMap::new() }
    }

    pub fn is_cooling(&self, work: Work, identity: Identity, now: Instant) -> bool {
        let since = self.cooling.get(&(work, identity));
        work == Work::Probes && !self.has_probes
            || since.is_some_and(|since| now - *since < self.settings.auto_cooldown)
    }

    /// `growing` is the watch's word on its resident memory; `crowded`, whether another process
    /// waits for its place.
    pub fn after_census(
        &self,
        identity: Identity,
        report: &Process,
        growing: bool,
        crowded: bool,
        now: Instant,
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
        // A leak stays in sight while it lasts, and any other answer unless its place is needed.
        let has_answer = report.cause == Some(Cause::Allocator)
            || (report.trend.verdict == Verdict::Suspect && growing);
        let may_go = match report.trend.verdict {
            Verdict::Leaking => false,
            _ if has_answer => time_up && crowded,
            _ => time_up || (settled && !growing),
        };
        if needs_probes && !self.is_cooling(Work::Probes, identity, now) {
            Step::Probe
        } else if may_go {
            Step::Release
        } else {
            Step::Count
        }
    }

    /// Whether a trace has named a leak's site, has seen the growth stop, or has had its time.
    pub fn is_done(&mut self, identity: Identity, trace: &Process, growing: bool) -> Option<Why> {
        let age = Duration::from_secs_f64(trace.duration_seconds);
        let decided = if trace.sites.first().is_some_and(|it| it.verdict == Verdict::Leaking) {
            let since = *self.leaking_since.entry(identity).or_insert(age);
            (age >= since + CONFIRMING * self.settings.interval).then_some(Why::Verdict)
        } else {
            self.leaking_since.remove(&identity);
            // The watch's longer windows take hours to see that growth is over.
            let is_over = match &trace.heap {
                Some(heap) if heap.overall_verdict == Verdict::Stable => {
                    trace.trend.verdict == Verdict::Stable || !growing
                }
                _ => !growing,
            };
            let is_clear =
                trace.trend.verdict > Verdict::Suspect && age >= CLEARING * self.settings.interval;
            (is_over && is_clear).then_some(Why::Rests)
        };
        decided.or((age >= self.settings.auto_max_duration).then_some(Why::TimeUp))
    }

    pub fn cool_down(&mut self, work: Work, identity: Identity, now: Instant) {
        self.cooling.retain(|_, since| now - *since < self.settings.auto_cooldown);
        self.cooling.insert((work, identity), now);
    }

    /// Forgets the verdicts of all traces but these.
    pub fn retain(&mut self, traced: &[Identity]) {
        self.leaking_since.retain(|identity, _| traced.contains(identity));
    }
}

#[cfg(test)]
mod tests;
