//! The command line: a file per command.

mod analysis;
mod checks;
mod extras;
pub mod filter_args;
pub mod output_args;
mod remote;
pub mod scan_args;
pub mod symbol_args;
mod trace;
pub mod tracing_args;

use std::{io::Write, process::ExitCode};

use clap::Parser;

use crate::units::printable;

/// Ends the program as clap does on options that do not go together.
fn misuse(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

/// Finds native memory leaks in running Linux processes.
#[derive(Parser)]
#[command(name = "memleak", version, arg_required_else_help = true, max_term_width = 100)]
#[command(after_help = "\
Examples:
  memleak trace -p 4242 --duration 2m     Name the call stacks that leak
  memleak trace --scan -- ./server        Trace from the start, and say who holds the memory
  memleak map 4242                        Show where its memory is, without probes
  memleak daemon --auto                   Watch the machine and serve metrics")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Trace(Box<trace::Args>),
    #[command(flatten)]
    Analysis(analysis::Command),
    #[command(flatten)]
    Checks(checks::Command),
    #[command(flatten)]
    Remote(remote::Command),
    #[command(flatten)]
    Extras(extras::Command),
}

/// Runs the `memleak` command on this process's arguments.
pub fn run() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Trace(args) => args.run(),
        Command::Analysis(command) => command.run(),
        Command::Checks(command) => command.run(),
        Command::Remote(command) => command.run(),
        Command::Extras(command) => command.run(),
    };
    match result {
        Ok(code) => code,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = format!("{error:#}");
            let lines: Vec<_> = message.lines().map(printable).collect();
            let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n  "));
            ExitCode::FAILURE
        }
    }
}

/// Only a bare I/O error counts: a broken socket comes with context, and is a real failure.
fn reader_left(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|cause| cause.downcast_ref::<std::io::Error>());
    outermost.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}
