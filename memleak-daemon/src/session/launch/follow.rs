//! Answers the ptrace stops of a command and its children.

use std::{
    collections::{HashMap, HashSet},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    sync::Arc,
};

use anyhow::{Error, Result};
use nix::{errno::Errno, sys::ptrace, unistd::Pid};

use super::Watcher;
use crate::{
    arch,
    model::Ended,
    session::{
        Options, Session, Tracer,
        inbox::{Code, Item},
        keeper::look_for_allocators,
        options::Origin,
    },
    target::{Hazard, owner_of, threads},
};

/// What a dynamic loader calls before it has mapped every library.
#[rustfmt::skip]
const LOADER_CALLS: &[i64] = {
    use libc::*;
    &[
        SYS_execve, SYS_execveat, SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_openat, SYS_read,
        SYS_pread64, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_close, SYS_fcntl, SYS_readlinkat,
        SYS_getcwd, SYS_uname, SYS_getrandom, SYS_set_tid_address, SYS_madvise, SYS_faccessat,
        SYS_lseek, SYS_writev,
    ]
};
const MAX_LOADER_STOPS: u32 = 20_000;
const SYSCALL_STOP: i32 = libc::SIGTRAP | 0x80;

pub(super) struct Follower<'a, W> {
    tracer: Tracer,
    options: Options,
    watcher: &'a mut W,
    sessions: HashMap<u32, Arc<Session>>,
    /// Processes that have been seen, traced or not.
    known: HashSet<u32>,
    /// Stops so far of each process whose loader is still at work.
    loading: HashMap<u32, u32>,
    exiting: HashSet<u32>,
}

impl<'a, W: Watcher> Follower<'a, W> {
    pub fn new(tracer: Tracer, options: Options, watcher: &'a mut W) -> Self {
        let (sessions, known, loading, exiting) = Default::default();
        Self { tracer, options, watcher, sessions, known, loading, exiting }
    }

    pub fn follows_forks(&self) -> bool {
        self.options.follow_forks
    }

    /// Runs until nothing is left to follow. `failure` says why the command couldn't start.
    pub fn follow(
        mut self,
        command: Pid,
        mut failure: impl FnMut() -> Option<Error>,
    ) -> Result<()> {
        self.known.insert(command.as_raw() as u32);
        loop {
            let mut status = 0;
            // SAFETY: `status` is a valid place for the result.
            let tid = match Errno::result(unsafe {
                libc::waitpid(-1, &raw mut status, libc::__WALL | libc::__WNOTHREAD)
            }) {
                Ok(tid) => tid as u32,
                Err(Errno::EINTR) => continue,
                Err(Errno::ECHILD) => return Ok(()),
                Err(error) => return Err(error.into()),
            };
            if libc::WIFSTOPPED(status) {
                self.answer(tid, libc::WSTOPSIG(status), status >> 16);
                continue;
            }
            self.exiting.remove(&tid);
            self.known.remove(&tid);
            self.loading.remove(&tid);
            self.sessions
                .remove(&tid)
                .inspect(|session| session.status.lock().wait_status = Some(status));
            if tid == command.as_raw() as u32 {
                self.watcher.finished(failure().map_or(Ok(ExitStatus::from_raw(status)), Err));
            }
        }
    }

    fn answer(&mut self, tid: u32, signal: i32, event: i32) {
        let mut pass_on = 0;
        match event {
            libc::PTRACE_EVENT_EXEC => self.execed(tid),
            libc::PTRACE_EVENT_EXIT => self.exits(tid),
            // A stop signal: it stays stopped, as it would with no tracer.
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => {
                return resume(libc::PTRACE_LISTEN, tid, 0);
            }
            libc::PTRACE_EVENT_STOP => self.appeared(tid),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK => self.forked(tid),
            0 if signal == SYSCALL_STOP => self.loader_calls(tid),
            0 => pass_on = signal,
            _ => {}
        }
        resume(
            if self.loading.contains_key(&tid) { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT },
            tid,
            pass_on,
        );
    }

    fn attach(&mut self, pid: u32, origin: Origin) {
        if self.watcher.admits(pid) {
            match self.tracer.attach_as(pid, &self.options, origin, None) {
                Ok(session) => _ = self.sessions.insert(pid, session),
                Err(error) => self.watcher.cannot_trace(pid, error),
            }
        }
    }

    /// The child is attached before its parent can exit, and leave the trace with nothing to do.
    fn forked(&mut self, parent: u32) {
        if let Ok(child) = ptrace::getevent(Pid::from_raw(parent as i32)) {
            self.appeared(child as u32);
        }
    }

    fn appeared(&mut self, tid: u32) {
        if self.follows_forks()
            && owner_of(tid) == Some(tid)
            && !self.exiting.contains(&tid)
            && self.known.insert(tid)
        {
            self.attach(tid, Origin::Forked);
        }
    }

    fn execed(&mut self, pid: u32) {
        self.exiting.remove(&pid);
        if let Some(before) = self.sessions.remove(&pid) {
            before.detach(Ended::Exec);
        }
        self.attach(pid, Origin::Launched);
        if self.sessions.contains_key(&pid) {
            self.loading.insert(pid, 0);
        }
    }

    /// The loader closes each library's file once it is mapped, before any of its code runs.
    fn loader_calls(&mut self, pid: u32) {
        let (Some(session), Some(stops)) = (self.sessions.get(&pid), self.loading.get_mut(&pid))
        else {
            return;
        };
        let Some(thread) = arch::stopped(pid) else { return };
        // On arm64, the end of `execve` has left no trace of it.
        let call = thread.system_call.map_or(libc::SYS_execve, |(number, _)| number);
        let is_loaders = LOADER_CALLS.contains(&call) || arch::LOADER_CALLS.contains(&call);
        *stops += 1;
        if arch::enables_shadow_stack(&thread) {
            session.status.give_up(Hazard::ShadowStack);
            session.detach(Ended::Error);
            self.loading.remove(&pid);
        } else if !is_loaders || *stops > MAX_LOADER_STOPS {
            look_for_allocators(session).into_iter().for_each(|why| session.status.go_blind(why));
            session.inbox.post(Item::Code(Code::Loaded));
            session.settle();
            session.sample_memory(false);
            self.loading.remove(&pid);
        } else if call == libc::SYS_close && thread.result == 0 {
            look_for_allocators(session);
            session.inbox.post(Item::Code(Code::Changed));
        }
    }

    fn exits(&mut self, tid: u32) {
        self.exiting.insert(tid);
        let Some(session) = owner_of(tid).and_then(|pid| self.sessions.get(&pid)) else { return };
        if arch::stopped(tid).is_some_and(|thread| thread.exits_with_all()) {
            session.probes.exits_with_all(tid);
        }
        self.watcher.thread_exits(session.pid(), tid);
        if threads(session.pid()).all(|thread| self.exiting.contains(&thread)) {
            // The time for which it is held must not look like a rest in the program's growth.
            let now = session.status.now();
            session.status.lock().held_at = Some(now);
            session.inbox.post(Item::Code(Code::Expected));
            session.settle();
            session.sample_memory(true);
            session.count_now();
            self.watcher.process_exits(session);
        }
    }
}

/// It can fail only if the thread has been killed, which `waitpid` then reports.
fn resume(request: libc::c_uint, tid: u32, signal: i32) {
    // SAFETY: these requests take no pointers.
    unsafe { libc::ptrace(request, tid, 0, signal as libc::c_long) };
}
