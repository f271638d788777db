//! `--fail-on`, as a build uses it.

mod children;
mod command;
mod diff;
mod runners;

use memleak_tests::{Program, Trace};

fn suite_path() -> String {
    Program::new("trend/suite.c").build().to_str().unwrap().to_owned()
}

/// Starts `memleak trace OPTIONS -- COMMAND`, with both split at spaces.
fn gate(options: &str, command: &str) -> Trace {
    Trace::start(|memleak| _ = memleak.args(options.split(' ')).arg("--").args(command.split(' ')))
}
