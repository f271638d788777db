//! The programs that are measured.

use std::process::Command;

use memleak_tests::{
    Child, Program,
    bench::{Private, Slice, pin, redis},
    programs_dir,
};

use crate::sqlite;

/// The operations in a unit of work of `loop.c`, and of `job.py`.
const PAIRS: f64 = 16384.0;
const RECORDS: f64 = 20.0;

#[derive(Clone, Copy)]
pub enum Workload {
    /// With this many threads.
    Loop(u32),
    Redis,
    Python,
    Sqlite,
}

pub struct Running {
    workload: Workload,
    child: Child,
    pub files: Private,
    /// In the last slice.
    rate: f64,
}

impl Workload {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Loop(_) => "pairs",
            Self::Redis => "requests",
            Self::Python => "records",
            Self::Sqlite => "rows",
        }
    }

    /// Starts the program, and warms it up.
    pub fn start(self, under_heaptrack: bool) -> Running {
        let files = Private::libraries(matches!(self, Self::Redis).then_some("libjemalloc.so.2"));
        let text = |path: std::path::PathBuf| path.display().to_string();
        let mut words = match self {
            Self::Loop(threads) => {
                vec![text(Program::new("bench/loop.c").build()), threads.to_string()]
            }
            Self::Redis => redis::command_line(),
            Self::Python => {
                vec!["/usr/bin/python3".into(), text(programs_dir().join("bench/job.py"))]
            }
            Self::Sqlite => sqlite::prepare(files.folder()),
        };
        if under_heaptrack {
            words.splice(..0, ["heaptrack", "-o", "profile"].map(String::from));
        }
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(files.folder());
        let mut child = Child::spawn(files.apply(&mut command));
        // heaptrack and redis-server have other things to say first.
        while !child.read_line().contains("ready") {}
        let mut running = Running { workload: self, child, files, rate: 10_000.0 };
        running.run(250);
        running
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Moves it to the first core. The loop's threads each have a core already.
    pub fn pinned(self) -> Self {
        pin(self.pid(), 0);
        self
    }

    /// Operations a second, over just this long.
    pub fn rate_over(&mut self, milliseconds: u64) -> f64 {
        match self.workload {
            Workload::Redis => redis::rate_over(self.files.folder(), milliseconds),
            _ => self.run(milliseconds).rate,
        }
    }

    /// Works for about this long.
    pub fn run(&mut self, milliseconds: u64) -> Slice {
        let slice = match self.workload {
            Workload::Loop(_) => self.ticks(milliseconds, PAIRS),
            Workload::Python => self.ticks(milliseconds, RECORDS),
            Workload::Sqlite => sqlite::run(&mut self.child, milliseconds),
            Workload::Redis => {
                redis::run(self.files.folder(), self.rate * milliseconds as f64 / 1e3)
            }
        };
        self.rate = slice.rate;
        slice
    }

    fn ticks(&mut self, milliseconds: u64, operations: f64) -> Slice {
        let answer = self.child.ask(&format!("run {milliseconds}"));
        let parse = |thread: &str| {
            thread.split_whitespace().map(|tick| tick.parse().expect("a time")).collect()
        };
        Slice::from_ticks(&answer.split(',').map(parse).collect::<Vec<_>>(), operations)
    }
}

/// A kill would reach only heaptrack's script, and leave the program under it running.
impl Drop for Running {
    fn drop(&mut self) {
        if let Workload::Redis = self.workload {
            redis::shut_down(self.files.folder());
        }
        if !std::thread::panicking() {
            self.child.finish();
        }
    }
}
