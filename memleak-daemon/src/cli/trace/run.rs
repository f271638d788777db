//! The course of one trace: its sessions, and what ends it.

use std::{
    collections::HashMap,
    process::ExitCode,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Error, Result};

use super::{
    answers,
    command::Launched,
    job::Job,
    kin::Kin,
    message::{Message, Sought},
    status::status,
};
use crate::{
    census::Allowance,
    cli::{args::scan::ScanArgs, interrupts, progress::Progress},
    model::{Ended, Verdict},
    session::{Command, Notice, Options, Session, Size, Tracer},
    units::printable,
    watch::{Identity, Seen},
};

const REDRAW: Duration = Duration::from_millis(250);
/// The most ended sessions that are kept for the report. Past it, those that matter least go.
const MAX_ENDED: usize = 256;

/// Whether it has a finding, whether it ran until its process ended, and its live bytes.
type Rank = (bool, bool, u64);

pub(super) struct Run {
    tracer: Tracer,
    options: Options,
    scan: ScanArgs,
    /// Why a scan failed. The report is written all the same.
    pub unscanned: Option<Error>,
    sender: mpsc::Sender<Message>,
    messages: mpsc::Receiver<Message>,
    sessions: Vec<Arc<Session>>,
    /// How much each ended one matters, by its address. Known only once there are too many.
    ranks: HashMap<*const Session, Rank>,
    dropped: usize,
    command: Option<Launched>,
    job: Option<Job>,
    /// Whether to wait for the children that outlive the command.
    outwaits: bool,
    /// The processes that were named, or the command.
    roots: Vec<u32>,
    pub kin: Kin,
    progress: Progress,
    /// In the first process. It is told only if the trace has no set length.
    sought: Option<Sought>,
}

impl Run {
    pub fn start(options: Options, scan: ScanArgs) -> Result<Self> {
        let (sender, messages) = mpsc::channel();
        crate::last_resort::arm()?;
        let signals = sender.clone();
        interrupts::forward(move || drop(signals.send(Message::Signal)))?;
        let (size, notices) = (Size::under(options.budget), sender.clone());
        let tracer = Tracer::start(size, Allowance::foreground(), move |notice| {
            drop(notices.send(Message::Notice(notice)))
        })?;
        Ok(Self {
            tracer,
            options,
            scan,
            unscanned: None,
            sender,
            messages,
            sessions: Vec::new(),
            ranks: HashMap::new(),
            dropped: 0,
            job: None,
            outwaits: true,
            roots: Vec::new(),
            kin: Kin::new(),
            command: None,
            progress: Progress::new(),
            sought: None,
        })
    }

    pub fn attach(&mut self, pid: u32) -> Result<()> {
        self.roots.push(pid);
        match self.tracer.attach(pid, &self.options, None) {
            // It was followed, as the child of an earlier one.
            Err(_) if self.tracer.traces(pid) => Ok(()),
            Ok(session) => {
                answers::follow(&session, self.sender.clone());
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    pub fn launch(&mut self, command: Command, job: Job, outwaits: bool) -> Result<()> {
        (self.roots, self.job, self.outwaits) = (vec![command.pid()], Some(job.clone()), outwaits);
        // The command has the terminal.
        self.progress.disable();
        self.command = Some(Launched::start(
            command,
            job,
            &self.tracer,
            &self.options,
            &self.scan,
            self.sender.clone(),
        )?);
        Ok(())
    }

    /// Returns why the trace is to end.
    pub fn watch(&mut self, duration: Option<Duration>) -> Result<Ended> {
        let start = Instant::now();
        self.sought = (duration.is_none() && self.command.is_none()).then(Sought::default);
        loop {
            let left = duration.map_or(REDRAW, |duration| duration.saturating_sub(start.elapsed()));
            let mut next = self.messages.recv_timeout(left.min(REDRAW)).ok();
            // Read first: what a session does before it ends, such as following a child, is then
            // among the messages below.
            let all_ended = self.sessions.iter().all(|session| session.ended().is_some());
            let mut unchanged = true;
            while let Some(message) = next.take().or_else(|| self.messages.try_recv().ok()) {
                unchanged &= !matches!(message, Message::Notice(Notice::Attached(_)));
                if self.handle(message)? {
                    return Ok(Ended::Signal);
                }
            }
            if all_ended && unchanged && self.command.as_ref().is_none_or(Launched::has_finished) {
                return Ok(Ended::Exit);
            }
            if !self.outwaits && unchanged && self.command.iter().any(Launched::has_finished) {
                return Ok(Ended::Duration);
            }
            self.look_at_children();
            if duration.is_some_and(|duration| start.elapsed() >= duration) {
                return Ok(Ended::Duration);
            }
            self.progress.draw(|| status(start.elapsed(), &self.sessions, self.sought));
        }
    }

    fn look_at_children(&mut self) {
        let (tracer, job) = (&self.tracer, self.job.as_ref().filter(|_| self.options.follow_forks));
        let passed_over = |seen: &Seen| job.is_some_and(|job| job.passes_over(seen));
        let strays = || job.map(Job::strays).unwrap_or_default();
        for pid in self.kin.look(&self.roots, strays, |pid| tracer.traces(pid), passed_over) {
            let Some(job) = job else { continue };
            if let Err(error) = job.attach_late(tracer, pid, &self.options) {
                job.note_failure(pid);
                // One that has merely exited meanwhile is no news.
                let first = self
                    .sessions
                    .first()
                    .filter(|_| Identity::of(pid).is_some_and(|it| it.is_running()));
                first.inspect(|first| first.warn(format!("{error:#}")));
            }
        }
    }

    /// Returns whether it was a signal.
    fn handle(&mut self, message: Message) -> Result<bool> {
        match message {
            Message::Signal => return Ok(true),
            Message::Notice(Notice::Attached(session)) => {
                // A gate's own following would bury the command's output.
                if self.outwaits || self.sessions.is_empty() {
                    let comm = printable(&session.comm()).into_owned();
                    self.progress.say(&format!("attached to {} ({comm})", session.pid()));
                }
                self.sessions.push(session);
            }
            Message::Answers(pid, news, sought) => {
                news.iter().for_each(|line| self.progress.say(line));
                let is_first = self.sessions.first().is_some_and(|first| first.pid() == pid);
                if let Some(known) = self.sought.as_mut().filter(|it| is_first && **it != sought) {
                    *known = sought;
                    self.progress.say(&format!("{pid}: {}. Ctrl-C to report.", sought.describe()));
                }
            }
            Message::Notice(Notice::Ended) => self.limit_ended(),
            Message::Untraced(error) if self.sessions.is_empty() => return Err(error),
            Message::Untraced(error) => {
                self.progress.say(&format!("warning: {}", printable(&format!("{error:#}"))));
                self.sessions[0].warn(format!("{error:#}"));
            }
            Message::Unscanned(error) => _ = self.unscanned.get_or_insert(error),
            Message::Finished(status) => {
                let status = status.inspect_err(|_| self.command = None)?;
                self.command.iter_mut().for_each(|command| command.status = Some(status));
            }
        }
        Ok(false)
    }

    fn limit_ended(&mut self) {
        let ended = self
            .sessions
            .iter()
            .enumerate()
            .skip(1)
            .filter(|(_, session)| session.ended().is_some());
        let mut rank = |session: &Arc<Session>| {
            *self.ranks.entry(Arc::as_ptr(session)).or_insert_with(|| {
                let report = session.report(Duration::ZERO);
                let has_finding = report.trend.verdict <= Verdict::Suspect;
                (has_finding, report.ended != Some(Ended::Exec), report.live_bytes)
            })
        };
        if ended.clone().count() > MAX_ENDED
            && let Some((index, _)) = ended.min_by_key(|(_, session)| rank(session))
        {
            self.ranks.remove(&Arc::as_ptr(&self.sessions.remove(index)));
            self.dropped += 1;
        }
    }

    /// Scans the processes that were not scanned as they exited. The exports are the first one's.
    pub fn scan(&mut self) {
        self.progress.disable();
        for session in self.sessions.iter().filter(|_| self.scan.wanted()) {
            // A command's processes were scanned as they exited.
            let is_due = match self.command {
                Some(_) => session.ended().is_none() && !session.process().has_exited(),
                None => session.ended() != Some(Ended::Exec),
            };
            if is_due && self.job.as_ref().is_none_or(|job| job.is_worth_a_scan(session)) {
                let scan = self.scan.for_process(session.pid() == self.sessions[0].pid());
                self.unscanned = self.unscanned.take().or(scan.run(session, None).err());
            }
        }
    }

    /// Takes all probes out, and returns every session.
    pub fn detach(&mut self, why: Ended) -> Vec<Arc<Session>> {
        self.command.iter().for_each(Launched::stop_tracing);
        // One that has just exited is to say so, and not that the time was up.
        let gone = self.sessions.iter().filter(|session| session.process().has_exited());
        gone.for_each(|session| session.stop(Ended::Exit));
        loop {
            let count = self.sessions.len();
            self.sessions.iter().for_each(|session| session.stop(why));
            self.sessions.iter().for_each(|session| session.detach(why));
            while let Ok(message) = self.messages.try_recv() {
                let _ = self.handle(message);
            }
            if self.sessions.len() <= count {
                break;
            }
        }
        self.progress.disable();
        if self.dropped > 0 {
            self.sessions[0].warn(format!(
                "{} ended processes with no finding, or the least memory, are left out",
                self.dropped
            ));
        }
        self.sessions.clone()
    }

    /// The status to exit with.
    pub fn end_command(self) -> ExitCode {
        self.command.map_or(ExitCode::SUCCESS, |command| command.end(&self.messages))
    }
}
