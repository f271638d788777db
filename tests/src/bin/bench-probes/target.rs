//! `pairs.c`, on an allocator of its own.

use std::process::Command;

use memleak_tests::{Child, Program, bench::Private};

/// The least depth of the target's stack.
pub const SHALLOW: u32 = 6;
pub const DEEP: u32 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    /// Calls malloc and free, in libc or in this library.
    C(Option<&'static str>),
    /// Calls operator new and sized delete.
    Cpp(Option<&'static str>),
    StaticMusl,
}

pub const GLIBC: Build = Build::C(None);

pub struct Target {
    pub child: Child,
    pub files: Private,
}

/// What the target did for one command.
#[derive(Clone, Copy)]
pub struct Done {
    pub count: f64,
    pub nanoseconds: f64,
}

impl Done {
    pub fn each(self) -> f64 {
        self.nanoseconds / self.count
    }
}

impl Target {
    pub fn start(build: Build) -> Self {
        let program = Program::new("bench/pairs.c");
        let (files, mut command) = match build {
            Build::C(library) => (Private::libraries(library), program.command()),
            Build::Cpp(library) => {
                let program = program.flags(&["-DOPERATOR_NEW", "-lstdc++"]);
                (Private::libraries(library), program.command())
            }
            Build::StaticMusl => {
                let files = Private::program(&program.musl().flags(&["-static"]).build());
                let command = Command::new(files.allocator());
                (files, command)
            }
        };
        Self { child: Child::ready(files.apply(&mut command)), files }
    }

    /// Another process on the same files. For [`GLIBC`] only.
    pub fn sibling(&self) -> Child {
        Child::ready(self.files.apply(&mut Program::new("bench/pairs.c").command()))
    }

    pub fn ask(&mut self, command: &str) -> Done {
        let answer = self.child.ask(command);
        let numbers: Vec<f64> = answer.split(' ').filter_map(|word| word.parse().ok()).collect();
        let [count, nanoseconds] = numbers[..] else { panic!("{command}: {answer}") };
        Done { count, nanoseconds }
    }

    /// Nanoseconds for a pair, over a twentieth of a second.
    pub fn time_pair(&mut self, frames: u32) -> f64 {
        self.ask(&format!("run 50 {frames}")).each()
    }
}
