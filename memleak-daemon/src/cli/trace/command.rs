//! The command of `trace -- COMMAND`, as the trace sees it.

use std::{
    collections::HashMap,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    time::{Duration, Instant},
};

use anyhow::{Error, Result};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{job::Job, message::Message};
use crate::{
    cli::args::scan::ScanArgs,
    scan::Thread,
    session::{Command, Options, Session, Tracer, Watcher},
};

/// How long a command may take to exit once it has been asked to.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Launched {
    pid: u32,
    tracing: Arc<AtomicBool>,
    pub status: Option<ExitStatus>,
}

struct Relay {
    messages: mpsc::Sender<Message>,
    tracing: Arc<AtomicBool>,
    job: Job,
    scan: ScanArgs,
    /// By process, the threads that its exit has taken with it.
    last_threads: HashMap<u32, Vec<Thread>>,
}

impl Watcher for Relay {
    fn admits(&mut self, pid: u32) -> bool {
        self.last_threads.remove(&pid);
        self.tracing.load(SeqCst) && self.job.admits(pid)
    }

    fn thread_exits(&mut self, pid: u32, tid: u32) {
        if self.scan.wanted() {
            self.last_threads.entry(pid).or_default().extend(Thread::at_exit(tid));
        }
    }

    fn process_exits(&mut self, session: &Session) {
        let threads = self
            .last_threads
            .remove(&session.pid())
            .filter(|_| self.tracing.load(SeqCst) && self.job.is_worth_a_scan(session));
        let scan = self.scan.for_process(session.pid() == self.job.command);
        if let Some(Err(error)) = threads.map(|threads| scan.run(session, Some(&threads))) {
            let _ = self.messages.send(Message::Unscanned(error));
        }
    }

    fn cannot_trace(&mut self, pid: u32, error: Error) {
        self.job.note_failure(pid);
        let _ = self.messages.send(Message::Untraced(error));
    }

    fn finished(&mut self, status: Result<ExitStatus>) {
        let _ = self.messages.send(Message::Finished(status));
    }
}

impl Launched {
    pub fn start(
        command: Command,
        job: Job,
        tracer: &Tracer,
        options: &Options,
        scan: &ScanArgs,
        messages: mpsc::Sender<Message>,
    ) -> Result<Self> {
        let (pid, tracing) = (command.pid(), Arc::new(AtomicBool::new(true)));
        command.start(
            tracer.clone(),
            options.clone(),
            Relay {
                messages,
                tracing: tracing.clone(),
                job,
                scan: scan.clone(),
                last_threads: HashMap::new(),
            },
        )?;
        Ok(Self { pid, tracing, status: None })
    }

    pub fn has_finished(&self) -> bool {
        self.status.is_some()
    }

    pub fn stop_tracing(&self) {
        self.tracing.store(false, SeqCst);
    }

    /// The command's own status, as a shell gives it; success if it was still running.
    pub fn end(self, messages: &mpsc::Receiver<Message>) -> ExitCode {
        let finished =
            |message| if let Message::Finished(status) = message { status.ok() } else { None };
        if let Some(status) = self.status.or_else(|| messages.try_iter().find_map(finished)) {
            return ExitCode::from(
                status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8,
            );
        }
        let _ = kill(Pid::from_raw(self.pid as i32), Signal::SIGTERM);
        let deadline = Instant::now() + GRACE;
        let next =
            || messages.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        std::iter::from_fn(next).find_map(finished);
        ExitCode::SUCCESS
    }
}
