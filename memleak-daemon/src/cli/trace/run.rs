//! The course of one trace: its sessions, and what ends it.

use std::{
    process::ExitCode,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Error, Result};

use super::{
    answers,
    command::Launched,
    message::{Message, Sought},
    status::status,
};
use crate::{
    census::Allowance,
    cli::{args::scan::ScanArgs, interrupts, progress::Progress},
    model::Ended,
    session::{Command, Notice, Options, Session, Size, Tracer},
    units::printable,
};

const REDRAW: Duration = Duration::from_millis(250);
/// The most ended sessions that are kept for the report. Past it, those that hold least go.
const MAX_ENDED: usize = 256;

pub(super) struct Run {
    tracer: Tracer,
    options: Options,
    scan: ScanArgs,
    /// Why a scan failed. The report is written all the same.
    pub unscanned: Option<Error>,
    sender: mpsc::Sender<Message>,
    messages: mpsc::Receiver<Message>,
    sessions: Vec<Arc<Session>>,
    dropped: usize,
    command: Option<Launched>,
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
            dropped: 0,
            command: None,
            progress: Progress::new(),
            sought: None,
        })
    }

    pub fn attach(&mut self, pid: u32) -> Result<()> {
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

    pub fn launch(&mut self, command: Command) -> Result<()> {
        // The command has the terminal.
        self.progress.disable();
        self.command = Some(Launched::start(
            command,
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
            if duration.is_some_and(|duration| start.elapsed() >= duration) {
                return Ok(Ended::Duration);
            }
            self.progress.draw(|| status(start.elapsed(), &self.sessions, self.sought));
        }
    }

    /// Returns whether it was a signal.
    fn handle(&mut self, message: Message) -> Result<bool> {
        match message {
            Message::Signal => return Ok(true),
            Message::Notice(Notice::Attached(session)) => {
                self.progress.say(&format!(
                    "attached to {} ({})",
                    session.pid(),
                    printable(&session.comm())
                ));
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
        if ended.clone().count() > MAX_ENDED
            && let Some((index, _)) =
                ended.min_by_key(|(_, session)| session.progress().live_bytes as u64)
        {
            self.sessions.remove(index);
            self.dropped += 1;
        }
    }

    /// Scans the processes that were not scanned as they exited. The exports are the first one's.
    pub fn scan(&mut self) {
        self.progress.disable();
        for session in self.sessions.iter().filter(|_| self.scan.wanted()) {
            if session.ended().is_none_or(|why| self.command.is_none() && why != Ended::Exec) {
                let scan = self.scan.for_process(session.pid() == self.sessions[0].pid());
                self.unscanned = self.unscanned.take().or(scan.run(session, None).err());
            }
        }
    }

    /// Takes all probes out, and returns every session.
    pub fn detach(&mut self, why: Ended) -> Vec<Arc<Session>> {
        self.command.iter().for_each(Launched::stop_tracing);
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
            self.sessions[0]
                .warn(format!("{} ended processes that held the least are left out", self.dropped));
        }
        self.sessions.clone()
    }

    /// The status to exit with.
    pub fn end_command(self) -> ExitCode {
        self.command.map_or(ExitCode::SUCCESS, |command| command.end(&self.messages))
    }
}
