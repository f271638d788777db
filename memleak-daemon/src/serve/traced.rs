//! One trace, or one count with no probes: what feeds it while it runs, and its latest report.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;

use super::{shared::Shared, store::roster::Entry};
use crate::{
    census::SharedObserver,
    model::{
        Ended, Finding, Process, Verdict,
        listing::{Origin, Trace},
    },
    report::{filter::drop_younger, findings},
    service::{Counter, Source},
    session::{Options, Session},
    target,
    verdict::{carry_on, inherit, service::Trail},
    watch::Identity,
};

/// After how many intervals a process that has stopped growing, with no suspect, is let go.
pub const CLEARING: u32 = 24;

pub struct Traced {
    pub identity: Identity,
    pub process: Arc<target::Process>,
    pub state: Shared<State>,
    /// Held while the trace is ended and saved, so that a second caller waits for the result.
    pub ending: Shared<()>,
    /// Held while reporting, so that an older report never replaces a newer one.
    reporting: Shared<()>,
    /// The last report of the same program, if that was of the present and had a finding.
    earlier: Option<Arc<Process>>,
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
    /// For a count that stands in for a trace, how that was to be made.
    pub in_place_of: Option<Options>,
    /// None once it is finished.
    source: Option<Source>,
    /// From then on, what its probes had found.
    trail: Option<Arc<Trail>>,
    sequel: Option<Sequel>,
}

/// The censuses that go on after the probes have come out, and keep the report true.
#[derive(Clone)]
struct Sequel {
    counter: Arc<Counter>,
    /// The report as they found it, and the last of their own that has been merged with that.
    trace: Arc<Process>,
    merged: Option<Arc<Process>>,
}

impl Traced {
    pub fn new(
        identity: Identity,
        origin: Origin,
        source: Source,
        earlier: Option<Arc<Process>>,
    ) -> Self {
        let process = source.process();
        let report = match &source {
            Source::Count(counter) => counter.outline.clone(),
            Source::Probes(_) => Arc::default(),
        };
        let state = State {
            origin,
            report,
            baseline: None,
            saved: None,
            age_at_save: Duration::ZERO,
            unsaved_at: None,
            finished: None,
            in_place_of: None,
            source: Some(source),
            trail: None,
            sequel: None,
        };
        let (state, ending, reporting) = (Shared::new(state), Shared::default(), Shared::default());
        let target = Self { identity, state, ending, reporting, process, earlier };
        target.refresh();
        target
    }

    pub fn source(&self) -> Option<Source> {
        self.state.lock().source.clone()
    }

    /// None for a count, and once the trace is finished.
    pub fn session(&self) -> Option<Arc<Session>> {
        self.source()?.session().cloned()
    }

    /// What counts its heap now, if it has no probes.
    pub fn counter(&self) -> Option<Arc<Counter>> {
        let state = self.state.lock();
        match &state.source {
            Some(Source::Count(counter)) => Some(counter.clone()),
            _ => Some(state.sequel.as_ref()?.counter.clone()),
        }
    }

    pub fn observer(&self) -> Option<SharedObserver> {
        self.counter().map(|it| it.observer.clone()).or_else(|| self.session()?.observer())
    }

    pub fn trail(&self) -> Option<Arc<Trail>> {
        self.source().map_or_else(|| self.state.lock().trail.clone(), |source| source.trail())
    }

    pub fn is_active(&self) -> bool {
        self.state.lock().finished.is_none()
    }

    /// Whether it is a running count that stands in for a trace.
    pub fn stands_in(&self) -> bool {
        self.is_active() && self.state.lock().in_place_of.is_some()
    }

    pub fn has_sequel(&self) -> bool {
        self.state.lock().sequel.is_some()
    }

    /// Whether its report is of the present.
    pub fn is_watched(&self) -> bool {
        self.is_active() || self.has_sequel()
    }

    /// Whether its program still runs, as far as is known without waiting for the process's memory.
    pub fn runs(&self) -> bool {
        !self.latest().has_exited() && !self.process.has_exited()
    }

    /// Whether it is of the program that this process runs now.
    pub fn is_of(&self, identity: Identity) -> bool {
        self.identity == identity && self.runs() && !self.process.image_is_gone()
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
        if let Some(report) = self.read() {
            self.state.lock().report = report;
        }
        self.latest()
    }

    /// Their lines and holders still stand.
    fn recalled(&self) -> Vec<Finding> {
        self.earlier.as_ref().map(|it| it.findings.clone()).unwrap_or_default()
    }

    /// `None` if there is nothing new.
    fn read(&self) -> Option<Arc<Process>> {
        let mut report = match self.source() {
            Some(Source::Count(counter)) => return counter.report(),
            Some(Source::Probes(session)) => {
                Process { findings: self.recalled(), ..session.report(Duration::ZERO) }
            }
            None => {
                let Sequel { counter, trace, merged } = self.state.lock().sequel.clone()?;
                let count = counter
                    .report()
                    .filter(|it| merged.is_none_or(|old| !Arc::ptr_eq(it, &old)))?;
                self.state.lock().sequel.as_mut()?.merged = Some(count.clone());
                carry_on(&trace, &count)
            }
        };
        findings::enter(&mut report);
        Some(Arc::new(report))
    }

    /// The same, counting only blocks of this age.
    pub fn report(&self, min_age: Duration) -> Result<Process> {
        if !min_age.is_zero()
            && let Some(source) = self.source()
            && let Some(report) = source.report(min_age)?
        {
            return Ok(Process { findings: self.recalled(), ..report });
        }
        let mut report = Process::clone(&self.refresh());
        drop_younger(&mut report, min_age)?;
        Ok(report)
    }

    /// Takes the last report, and lets go of its source. A session must have ended first.
    /// `sequel` may go on counting, in the same step, so that a finding is never out of sight.
    pub fn finish(&self, why: Ended, sequel: impl FnOnce(&Process) -> Option<Counter>) {
        let _reporting = self.reporting.lock();
        let mut report = self.read().unwrap_or_else(|| self.latest());
        if report.ended.is_none() {
            Arc::make_mut(&mut report).ended = Some(why);
        }
        let step = self.options().map_or(0.0, |it| it.interval.as_secs_f64());
        let is_short = report.duration_seconds < f64::from(CLEARING) * step && !report.has_exited();
        if let Some(earlier) =
            self.earlier.as_ref().filter(|_| is_short && report.trend.verdict != Verdict::Leaking)
        {
            let report = Arc::make_mut(&mut report);
            inherit(report, earlier);
            report.findings = earlier.findings.clone();
            findings::enter(report);
        }
        let trail = self.source().and_then(|source| source.trail());
        let sequel = sequel(&report).map(|counter| Sequel::new(counter, &report));
        let mut state = self.state.lock();
        (state.trail, state.sequel) = (trail, sequel);
        (state.report, state.finished, state.source) = (report, Some(Instant::now()), None);
    }

    /// Has a finished trace's report follow these censuses from now on, or none.
    pub fn set_sequel(&self, counter: Option<Counter>) {
        let _reporting = self.reporting.lock();
        let report = self.read().unwrap_or_else(|| self.latest());
        let mut state = self.state.lock();
        state.sequel = counter.map(|counter| Sequel::new(counter, &report));
        state.report = report;
    }

    /// Enters the end of a program that nothing watched any more. Returns whether it has just come.
    pub fn note_fate(&self) -> bool {
        let (report, process) = (self.latest(), &self.process);
        let is_other = || target::executable(&process.task()) != report.executable;
        if self.is_watched() || report.has_exited() || !(process.has_exited() || is_other()) {
            return false;
        }
        let fate = process.departure().and_then(|how| process.fate(how));
        let _reporting = self.reporting.lock();
        fate.map(|fate| Arc::make_mut(&mut self.state.lock().report).fate = Some(fate)).is_some()
    }

    /// Whether it was stopped `within` this time, while its program ran on.
    pub fn was_cut_short(&self, within: Duration) -> bool {
        let state = self.state.lock();
        matches!(state.report.ended, Some(Ended::Signal | Ended::Error))
            && state.finished.is_some_and(|at| at.elapsed() < within)
    }

    pub fn roster_entry(&self) -> Option<Entry> {
        let options = self.options();
        let state = self.state.lock();
        let options = options.or(state.in_place_of.clone().filter(|_| state.finished.is_none()))?;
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

impl Sequel {
    fn new(counter: Counter, trace: &Arc<Process>) -> Self {
        Self { counter: counter.into(), trace: trace.clone(), merged: None }
    }
}
