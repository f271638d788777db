//! Starts sessions, all over one set of kernel programs.

use std::{
    fmt,
    os::unix::fs::MetadataExt,
    sync::{Arc, Mutex, OnceLock, atomic::AtomicUsize},
    thread,
};

use anyhow::{Context, Error, Result, bail};

use super::{
    Options, Session, Size, lock, pilot,
    reader::{self, Reader},
};
use crate::{
    own_heap,
    probe::Kernel,
    target::{Process, Survey, survey},
};

pub enum Notice {
    /// Once for every session, those of followed children too.
    Attached(Arc<Session>),
    /// Some session's probes are out, and its report is final.
    Ended,
}

/// How a session came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Attached,
    /// A child of an attached process, or its next program, caught soon after it began.
    Followed,
    /// Held at its first instruction.
    Launched,
    /// Held as its launched parent forked it.
    Forked,
}

#[derive(Debug)]
pub(super) struct Execed;

impl fmt::Display for Execed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it called exec while memleak was attaching; try again")
    }
}

pub(super) struct Core {
    pub kernel: Kernel,
    pub reader: Mutex<Reader>,
    /// How many sessions have a slot, for those who can't wait for the reader.
    pub sessions: AtomicUsize,
    pub notify: Box<dyn Fn(Notice) + Send + Sync>,
    may_follow: OnceLock<Box<dyn Fn(u32) -> bool + Send + Sync>>,
}

#[derive(Clone)]
pub struct Tracer(pub(super) Arc<Core>);

impl Tracer {
    /// Loads the kernel programs. `notify` is called from any thread, and must not block.
    pub fn start(size: Size, notify: impl Fn(Notice) + Send + Sync + 'static) -> Result<Self> {
        allow_more_files();
        own_heap::keep_compact();
        let (kernel, ring, waiter) = Kernel::load(size)?;
        let core = Arc::new(Core {
            kernel,
            reader: Mutex::new(Reader::new(ring)),
            sessions: AtomicUsize::new(0),
            notify: Box::new(notify),
            may_follow: OnceLock::new(),
        });
        let weak = Arc::downgrade(&core);
        thread::Builder::new().name("reader".into()).spawn(move || reader::run(&weak, &waiter))?;
        Ok(Self(core))
    }

    /// Leaves alone the children whose PIDs fail `test`.
    pub fn following_only(self, test: impl Fn(u32) -> bool + Send + Sync + 'static) -> Self {
        self.0.may_follow.get_or_init(|| Box::new(test));
        self
    }

    /// Returns once the probes are live.
    pub fn attach(&self, pid: u32, options: &Options) -> Result<Arc<Session>> {
        self.attach_as(pid, options, Origin::Attached)
    }

    pub fn traces(&self, pid: u32) -> bool {
        lock(&self.0.reader).traces(pid)
    }

    /// Attaches to a child, or to a followed process's next program. A failure is `from`'s warning.
    pub(super) fn follow(&self, pid: u32, from: &Session) {
        let mut tries = (0..4).map(|_| self.attach_as(pid, from.options(), Origin::Followed));
        let outcome = tries.find(|tried| !tried.as_ref().is_err_and(Error::is::<Execed>));
        if let Err(error) = outcome.unwrap_or_else(|| Err(Error::msg(Execed))) {
            from.warn(format!("a child was not followed: {error:#}"));
        }
    }

    pub(super) fn attach_as(
        &self,
        pid: u32,
        options: &Options,
        origin: Origin,
    ) -> Result<Arc<Session>> {
        if pid == std::process::id() {
            bail!("PID {pid} is memleak itself; trace it with another memleak");
        }
        let process = Arc::new(Process::open(pid)?);
        if origin == Origin::Followed && self.0.may_follow.get().is_some_and(|test| !test(pid)) {
            bail!("process {pid} is excluded");
        }
        let survey = survey(&process);
        let result = self
            .check(&survey, origin)
            .and_then(|()| self.begin(&process, &survey, options, origin));
        match result {
            Err(_) if process.live_thread().is_none() => {
                bail!("process {pid} exited while memleak was attaching")
            }
            result => result.with_context(|| format!("cannot trace process {pid}")),
        }
    }

    fn check(&self, survey: &Survey, origin: Origin) -> Result<()> {
        if let Some(blindness) = survey.blindness().filter(|_| origin == Origin::Attached) {
            bail!(
                [blindness].iter().chain(&survey.warnings).cloned().collect::<Vec<_>>().join("\n")
            );
        }
        if let Some(hazard) = survey.hazards.first() {
            bail!("{hazard}");
        }
        if survey.seccomp && !self.0.kernel.spares_seccomp() {
            bail!(
                "it runs under seccomp, and on this kernel a return probe would kill it; \
                 update to Linux 6.14, or to a stable kernel with that fix"
            );
        }
        Ok(())
    }

    fn begin(
        &self,
        process: &Arc<Process>,
        survey: &Survey,
        options: &Options,
        origin: Origin,
    ) -> Result<Arc<Session>> {
        let session =
            Arc::new(Session::new(self.0.clone(), process.clone(), options.clone(), origin)?);
        lock(&self.0.reader).add(&session, &self.0.kernel.tables)?;
        if shares_the_kernels_pids() {
            session.target().tgid.set(process.pid().into());
            let _ = self.0.kernel.set_slot(process.pid(), Some(session.slot()));
        }
        session.sample_memory(false);
        pilot::start(&session, survey)?;
        Ok(session)
    }
}

/// Whether this is the initial PID namespace, which has a fixed inode number.
pub(super) fn shares_the_kernels_pids() -> bool {
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == 0xefff_fffc)
}

/// Each module, and each perf-event link, takes descriptors.
fn allow_more_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls take a pointer to a valid `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}
