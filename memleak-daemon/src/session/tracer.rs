//! Starts sessions, all over one set of kernel programs.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Error, Result, bail};

use super::{
    core::Core,
    handle::Session,
    host::{Host, Notice},
    life::{self, Execed},
    options::{Options, Origin},
    spotter::Spotter,
};
use crate::{
    census::{Allowance, Observer, SharedObserver},
    own_heap,
    patience::errand,
    probe::Size,
    target::{Process, Survey, require_pidfds, survey},
};

#[derive(Clone)]
pub struct Tracer {
    core: Arc<Core>,
    /// For the censuses of all its sessions.
    allowance: Allowance,
    notify: Arc<dyn Fn(Notice) + Send + Sync>,
    may_follow: Arc<dyn Fn(u32) -> bool + Send + Sync>,
}

impl Host for Tracer {
    fn notify(&self, notice: Notice) {
        (self.notify)(notice);
    }

    fn follow(&self, pid: u32, from: &Session) {
        if pid == std::process::id() || self.traces(pid) {
            return;
        }
        let mut tries = (0..4).map(|_| self.attach_as(pid, from.options(), Origin::Followed, None));
        let outcome = tries.find(|tried| !tried.as_ref().is_err_and(Error::is::<Execed>));
        if let Err(error) = outcome.unwrap_or_else(|| Err(Error::msg(Execed))) {
            from.warn(format!("a child was not followed: {error:#}"));
        }
    }
}

impl Tracer {
    /// Loads the kernel programs. `notify` is called from any thread, and must not block.
    pub fn start(
        size: Size,
        allowance: Allowance,
        notify: impl Fn(Notice) + Send + Sync + 'static,
    ) -> Result<Self> {
        allow_more_files();
        own_heap::keep_compact();
        let core = Core::start(size)?;
        require_pidfds()?;
        Ok(Self { core, allowance, notify: Arc::new(notify), may_follow: Arc::new(|_| true) })
    }

    /// Leaves alone the children whose PIDs fail `test`.
    pub fn following_only(self, test: impl Fn(u32) -> bool + Send + Sync + 'static) -> Self {
        Self { may_follow: Arc::new(test), ..self }
    }

    /// Returns once the probes are live. The censuses go on from those of `observer`, if it is given.
    pub fn attach(
        &self,
        pid: u32,
        options: &Options,
        observer: Option<SharedObserver>,
    ) -> Result<Arc<Session>> {
        self.attach_as(pid, options, Origin::Attached, observer)
    }

    pub fn traces(&self, pid: u32) -> bool {
        self.core.reader().traces(pid)
    }

    pub(super) fn attach_as(
        &self,
        pid: u32,
        options: &Options,
        origin: Origin,
        observer: Option<SharedObserver>,
    ) -> Result<Arc<Session>> {
        if pid == std::process::id() {
            bail!("PID {pid} is memleak itself; trace it with another memleak");
        }
        let process = Arc::new(Process::open(pid)?);
        if origin == Origin::Followed && !(self.may_follow)(pid) {
            bail!("process {pid} is excluded");
        }
        let own = process.clone();
        let result = errand(move || Arc::new(survey(&own))).and_then(|survey| {
            self.check(&survey, origin == Origin::Attached && !options.cpu)?;
            let session =
                Arc::new(Session::new(&self.core, process.clone(), options.clone(), origin)?);
            let observe = || {
                let observer = Observer::new(&process, &self.allowance, options.interval)?;
                anyhow::Ok(Arc::new(Mutex::new(observer)))
            };
            let observer = options.census.then(|| observer.map_or_else(observe, Ok));
            life::start(&session, &survey, Arc::new(self.clone()))?;
            if let Some(Err(error)) =
                observer.map(|observer| session.count(observer?, Spotter::new(&session)))
            {
                session.warn(format!("no census is taken: {error:#}"));
            }
            Ok(session)
        });
        match result {
            Err(_) if process.live_thread().is_none() => {
                bail!("process {pid} exited while memleak was attaching")
            }
            result => result.with_context(|| format!("cannot trace process {pid}")),
        }
    }

    fn check(&self, survey: &Survey, needs_heap: bool) -> Result<()> {
        if let Some(blindness) = survey.blindness().filter(|_| needs_heap) {
            bail!(
                [blindness].iter().chain(&survey.warnings).cloned().collect::<Vec<_>>().join("\n")
            );
        }
        if let Some(hazard) = survey.hazards.first() {
            bail!("{hazard}");
        }
        if survey.seccomp && !self.core.kernel.spares_seccomp() {
            bail!(
                "it runs under seccomp, and on this kernel a return probe would kill it; \
                 update to Linux 6.14, or to a stable kernel with that fix"
            );
        }
        Ok(())
    }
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
