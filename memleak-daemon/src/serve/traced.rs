//! One trace, or one count with no probes: what feeds it while it runs, and its latest report.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;

use super::{shared::Shared, store::roster::Entry};
use crate::{
    model::{
        Ended, Process, Verdict,
        listing::{Origin, Trace},
    },
    report::filter::drop_younger,
    service::Source,
    session::{Options, Session},
    verdict::service::Trail,
    watch::Identity,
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
    /// None once it is finished.
    source: Option<Source>,
    /// From then on, what its probes had found.
    trail: Option<Arc<Trail>>,
}

impl Traced {
    pub fn new(identity: Identity, origin: Origin, source: Source) -> Self {
        let state = State {
            origin,
            report: source.whole_report().unwrap_or_default(),
            baseline: None,
            saved: None,
            age_at_save: Duration::ZERO,
            unsaved_at: None,
            finished: None,
            source: Some(source),
            trail: None,
        };
        let (ending, reporting) = Default::default();
        Self { identity, state: Shared::new(state), ending, reporting }
    }

    pub fn source(&self) -> Option<Source> {
        self.state.lock().source.clone()
    }

    /// None for a count, and once the trace is finished.
    pub fn session(&self) -> Option<Arc<Session>> {
        self.source()?.session().cloned()
    }

    pub fn trail(&self) -> Option<Arc<Trail>> {
        self.source().map_or_else(|| self.state.lock().trail.clone(), |source| source.trail())
    }

    pub fn is_active(&self) -> bool {
        self.state.lock().finished.is_none()
    }

    /// Why it has ended by itself, if it has and is not yet finished.
    pub fn ended(&self) -> Option<Ended> {
        self.source()?.ended()
    }

    /// How it is traced.
    pub fn options(&self) -> Option<Options> {
        Some(self.session()?.options().clone())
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
        if let Some(report) = self.source().and_then(|source| source.whole_report()) {
            self.state.lock().report = report;
        }
        self.latest()
    }

    /// The same, counting only blocks of this age.
    pub fn report(&self, min_age: Duration) -> Result<Process> {
        if !min_age.is_zero()
            && let Some(source) = self.source()
            && let Some(report) = source.report(min_age)?
        {
            return Ok(report);
        }
        let mut report = Process::clone(&self.refresh());
        drop_younger(&mut report, min_age)?;
        Ok(report)
    }

    /// Takes the last report, and lets go of its source. A session must have ended first.
    pub fn finish(&self, why: Ended) {
        let _reporting = self.reporting.lock();
        let source = self.source();
        let mut report =
            source.as_ref().and_then(Source::whole_report).unwrap_or_else(|| self.latest());
        if report.ended.is_none() {
            Arc::make_mut(&mut report).ended = Some(why);
        }
        let trail = source.as_ref().and_then(Source::trail);
        let mut state = self.state.lock();
        state.trail = trail;
        (state.report, state.finished, state.source) = (report, Some(Instant::now()), None);
    }

    /// Whether it was stopped `within` this time, while its program ran on.
    pub fn was_cut_short(&self, within: Duration) -> bool {
        let state = self.state.lock();
        matches!(state.report.ended, Some(Ended::Signal | Ended::Error))
            && state.finished.is_some_and(|at| at.elapsed() < within)
    }

    pub fn roster_entry(&self) -> Option<Entry> {
        let options = self.options()?;
        let state = self.state.lock();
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
            growth_is_lower_bound: report.trend.growth_is_lower_bound,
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
