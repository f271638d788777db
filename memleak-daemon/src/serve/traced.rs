//! One trace: its session while it runs, and its latest report.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use super::{
    listing::{Origin, Trace},
    shared::Shared,
    store::roster::Entry,
    watch::Identity,
};
use crate::{
    model::{Ended, Process, Verdict},
    session::Session,
};

pub struct Traced {
    pub identity: Identity,
    pub state: Shared<State>,
    /// Held while the trace is ended and saved, so that a second caller waits for the result.
    pub ending: Shared<()>,
    /// Held while reporting, so that an older report never replaces a newer one.
    reporting: Shared<()>,
}

pub struct State {
    pub origin: Origin,
    pub report: Arc<Process>,
    pub baseline: Option<Arc<Process>>,
    /// The saved report's name, and when it was written.
    pub saved: Option<(String, SystemTime)>,
    /// How long the trace had run at the last attempt to save it.
    pub age_at_save: Duration,
    /// When that was, if it failed.
    pub unsaved_at: Option<Instant>,
    pub finished: Option<Instant>,
    session: Option<Arc<Session>>,
}

impl Traced {
    pub fn new(identity: Identity, origin: Origin, session: Arc<Session>) -> Self {
        let state = State {
            origin,
            report: Arc::new(session.report(Duration::ZERO)),
            baseline: None,
            saved: None,
            age_at_save: Duration::ZERO,
            unsaved_at: None,
            finished: None,
            session: Some(session),
        };
        let (ending, reporting) = Default::default();
        Self { identity, state: Shared::new(state), ending, reporting }
    }

    /// None once the trace is finished.
    pub fn session(&self) -> Option<Arc<Session>> {
        self.state.lock().session.clone()
    }

    pub fn origin(&self) -> Origin {
        self.state.lock().origin
    }

    pub fn latest(&self) -> Arc<Process> {
        self.state.lock().report.clone()
    }

    /// A report of this moment, or the last one of a finished trace.
    pub fn refresh(&self) -> Arc<Process> {
        let _reporting = self.reporting.lock();
        if let Some(session) = self.session() {
            let report = Arc::new(session.report(Duration::ZERO));
            self.state.lock().report = report;
        }
        self.latest()
    }

    /// Takes the last report of an ended session, and lets go of it.
    pub fn finish(&self) {
        self.refresh();
        let mut state = self.state.lock();
        (state.finished, state.session) = (Some(Instant::now()), None);
    }

    /// Whether it was stopped `within` this time, while its program ran on.
    pub fn was_cut_short(&self, within: Duration) -> bool {
        let state = self.state.lock();
        state.report.ended == Some(Ended::Signal)
            && state.finished.is_some_and(|at| at.elapsed() < within)
    }

    pub fn roster_entry(&self) -> Option<Entry> {
        let state = self.state.lock();
        let options = state.session.as_ref()?.options().clone();
        let (origin, saved) = (state.origin, state.saved.clone());
        Some(Entry { identity: self.identity, origin, options, saved })
    }

    pub fn has_leak(&self) -> bool {
        self.latest().trend.verdict == Verdict::Leaking
    }

    pub fn gist(&self) -> Trace {
        let state = self.state.lock();
        let report = &state.report;
        let first = report.sites.first();
        let finding = first.filter(|site| site.verdict <= Verdict::Suspect);
        Trace {
            origin: state.origin,
            mode: report.mode,
            ended: report.ended,
            duration_seconds: report.duration_seconds,
            live_bytes: report.live_bytes,
            growth_bytes_per_second: report.trend.growth_bytes_per_second,
            verdict: report.trend.verdict,
            leaking_sites: report.sites.partition_point(|site| site.verdict == Verdict::Leaking),
            function: finding.map(|site| site.function()),
            lost_events: report.lost_events,
            overhead_ratio: report.overhead.recent_ratio,
            has_baseline: state.baseline.is_some(),
            saved_as: state.saved.as_ref().map(|(name, _)| name.clone()),
        }
    }
}
