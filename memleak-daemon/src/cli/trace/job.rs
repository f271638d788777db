//! Which of a command's processes are traced, and which of those the gate judges.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use regex::Regex;

use super::{
    installed::{Installed, is_python},
    runner,
};
use crate::{
    locks::lock,
    model::{Ended, Process},
    session::{Options, Session, Tracer},
    target::{Stat, executable},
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
    pub scope: Scope,
    pub command: u32,
    state: Arc<Mutex<State>>,
}

struct State {
    installed: Installed,
    pythons: HashMap<String, bool>,
    /// The first two that it has run.
    programs: HashSet<String>,
    /// The sessions of installed programs, which the thread that holds the command knows nothing of.
    late: HashMap<u32, Arc<Session>>,
}

impl Job {
    pub fn new(scope: Scope, command: u32) -> Self {
        let (pythons, programs, late) = Default::default();
        let state = State { installed: Installed::new(), pythons, programs, late };
        Self { scope, command, state: Arc::new(Mutex::new(state)) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Whether a process that has just begun, or begun a program, is to be traced from here on.
    pub fn admits(&self, pid: u32) -> bool {
        let mut state = self.state();
        state.late.remove(&pid).inspect(|before| before.detach(Ended::Exec));
        let task = PathBuf::from(format!("/proc/{pid}"));
        let program = executable(&task).unwrap_or_default();
        if state.programs.len() < 2 {
            state.programs.insert(program.clone());
        }
        match &self.scope {
            Scope::All => true,
            Scope::Only(names) => {
                let name = program.rsplit('/').next().unwrap_or_default();
                names.is_match(name)
                    || Stat::of_thread(pid).is_some_and(|it| names.is_match(&it.comm))
            }
            Scope::Own => {
                pid == self.command
                    || !state.installed.has(&program)
                    || *state.pythons.entry(program).or_insert_with(|| is_python(&task.join("exe")))
            }
        }
    }

    /// Whether a program is left untraced on purpose, when its process is followed.
    pub fn passes_over(&self, program: &str) -> bool {
        match self.scope {
            Scope::All => false,
            Scope::Own => self.state().installed.has(program),
            Scope::Only(_) => true,
        }
    }

    /// Traces an installed program that has lasted: it may be running the user's code.
    pub fn attach_late(&self, tracer: &Tracer, pid: u32, options: &Options) {
        let Options { sampling, budget, .. } = Options::default();
        let options = Options { sampling, budget, follow_forks: false, ..options.clone() };
        let mut state = self.state();
        state.late.retain(|_, session| session.ended().is_none());
        if matches!(self.scope, Scope::Own)
            && let Ok(session) = tracer.attach(pid, &options, None)
        {
            state.late.insert(pid, session);
        }
    }

    /// A command that runs no other program is what the user wants judged, wherever it is from.
    fn is_tool(&self, process: &Process) -> bool {
        let mut state = self.state();
        matches!(self.scope, Scope::Own)
            && state.programs.len() > 1
            && state.installed.is_tool(process)
    }

    pub fn is_worth_a_scan(&self, session: &Session) -> bool {
        let program = executable(&session.process().task()).unwrap_or_default();
        !matches!(self.scope, Scope::Own)
            || !self.passes_over(&program)
            || !self.is_tool(&session.report(Duration::ZERO))
    }

    /// Marks a tool as one, and takes its runner's findings out of a test run.
    pub fn sort_out(&self, process: &mut Process) {
        process.tool = self.is_tool(process);
        if matches!(self.scope, Scope::Own) && !process.tool {
            runner::excuse(process, &mut self.state().installed);
        }
    }
}
