//! Which of a command's processes are traced, and which of those the gate judges.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::Result;
use regex::Regex;

use super::{
    installed::{Installed, is_python},
    runner,
};
use crate::{
    locks::lock,
    model::{Ended, Process, Verdict, listing::Listed},
    session::{Options, Session, Tracer},
    target::{Family, executable},
    watch::{Identity, Seen},
};

#[derive(Clone)]
pub enum Scope {
    /// Every process that is followed.
    All,
    /// The user's own programs. An installed one is traced only if it lasts, and within the budget.
    Own,
    /// The programs whose names match.
    Only(Regex),
}

/// Its clones are the same job.
#[derive(Clone)]
pub struct Job {
    scope: Scope,
    pub command: u32,
    state: Arc<Mutex<State>>,
}

struct State {
    installed: Installed,
    pythons: HashMap<String, bool>,
    /// The command's own, and whether a child has run any other.
    program: String,
    has_run_others: bool,
    /// Those that were left untraced at their start, and those that should have been traced.
    declined: HashSet<Identity>,
    failed: HashSet<Identity>,
    /// The sessions of installed programs, which the thread that holds the command knows nothing of.
    late: HashMap<u32, Arc<Session>>,
}

impl Job {
    pub fn new(scope: Scope, command: u32) -> Self {
        let (pythons, program, declined, failed, late) = Default::default();
        let installed = Installed::new();
        let state =
            State { installed, pythons, program, has_run_others: false, declined, failed, late };
        Self { scope, command, state: Arc::new(Mutex::new(state)) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Whether a process that has just begun, or begun a program, is to be traced from here on.
    pub fn admits(&self, pid: u32) -> bool {
        let mut state = self.state();
        state.late.remove(&pid).inspect(|before| before.detach(Ended::Exec));
        let Some(Seen { identity, listed, .. }) = Identity::of(pid).and_then(Seen::read) else {
            return true;
        };
        let program = listed.executable.clone().unwrap_or_default();
        if pid == self.command {
            state.program = program.clone();
        }
        state.has_run_others |= program != state.program;
        let is_admitted = match &self.scope {
            Scope::All => true,
            Scope::Only(names) => is_named(names, &listed),
            Scope::Own => {
                let file = PathBuf::from(format!("/proc/{pid}/exe"));
                pid == self.command
                    || !state.has_run_others
                    || !state.installed.has(&program)
                    || *state.pythons.entry(program).or_insert_with(|| is_python(&file))
            }
        };
        if !is_admitted && matches!(self.scope, Scope::Own) {
            state.declined.insert(identity);
        }
        is_admitted
    }

    pub fn note_failure(&self, pid: u32) {
        self.state().failed.extend(Identity::of(pid));
    }

    /// The untraced processes that it knows of. They may be orphans by now.
    pub fn strays(&self) -> Vec<u32> {
        let State { declined, failed, .. } = &mut *self.state();
        declined.retain(|it| it.is_running());
        failed.retain(|it| it.is_running());
        declined.union(failed).map(|it| it.pid).collect()
    }

    /// Whether a followed process is left untraced on purpose.
    pub fn passes_over(&self, Seen { identity, listed, .. }: &Seen) -> bool {
        let mut state = self.state();
        !state.failed.contains(identity)
            && match &self.scope {
                Scope::All => false,
                Scope::Own => {
                    listed.executable.as_deref().is_some_and(|it| state.installed.has(it))
                }
                Scope::Only(names) => !is_named(names, listed),
            }
    }

    /// Traces an installed program that has lasted: it may be running the user's code.
    pub fn attach_late(&self, tracer: &Tracer, pid: u32, options: &Options) -> Result<()> {
        let Options { sampling, budget, .. } = Options::default();
        let options = Options { sampling, budget, follow_forks: false, ..options.clone() };
        // Held meanwhile, so that an exec finds the session and ends it.
        let mut state = self.state();
        state.late.retain(|_, session| session.ended().is_none());
        if matches!(self.scope, Scope::Own) && !tracer.traces(pid) {
            let attached = tracer.attach(pid, &options, None);
            state.late.insert(pid, attached?);
        }
        Ok(())
    }

    /// A command whose children run no other program is what the user wants judged, wherever it is from.
    fn may_be_tool(&self, program: Option<&str>, has_execed: bool) -> bool {
        let mut state = self.state();
        matches!(self.scope, Scope::Own)
            && (state.has_run_others || has_execed)
            && program.is_some_and(|it| state.installed.has(it))
    }

    pub fn is_worth_a_scan(&self, session: &Session) -> bool {
        let has_own_code = |process: Process| {
            let installed = &mut self.state().installed;
            !is_tool(&process, installed)
                || process.sites.iter().any(|it| installed.has_own_frame(&process, it))
        };
        !self.may_be_tool(executable(&session.process().task()).as_deref(), false)
            || has_own_code(session.report(Duration::ZERO))
    }

    /// Marks a tool as one, and takes its runner's findings out of a test run.
    pub fn sort_out(&self, process: &mut Process) {
        process.tool = self
            .may_be_tool(process.executable.as_deref(), process.ended == Some(Ended::Exec))
            && is_tool(process, &mut self.state().installed);
        if matches!(self.scope, Scope::Own) && !process.tool {
            runner::excuse(process, &mut self.state().installed);
        }
    }
}

fn is_named(names: &Regex, process: &Listed) -> bool {
    let file = process.executable.as_deref().and_then(|it| it.rsplit('/').next());
    names.is_match(&process.comm) || file.is_some_and(|it| names.is_match(it))
}

/// Whether an installed program only does its own work. A compiler also runs the user's macros.
fn is_tool(process: &Process, installed: &mut Installed) -> bool {
    let mut own = |least| {
        process.sites.iter().any(|it| it.verdict <= least && installed.has_own_frame(process, it))
    };
    let is_python = process
        .heap
        .iter()
        .flat_map(|it| &it.allocators)
        .any(|it| it.name == Family::Pymalloc.name())
        || runner::is_run_by_a_package(process);
    match process.heap.as_ref().and_then(|heap| heap.runtime.as_ref()) {
        // Their programs allocate in a heap of their own, where no stack shows whose they are.
        Some(runtime) if runtime.warms_up() => false,
        _ if is_python => runner::is_run_by_a_package(process) && !own(Verdict::Unknown),
        _ => !own(Verdict::Leaking),
    }
}
