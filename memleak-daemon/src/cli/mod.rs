//! The command line: a file or a folder per command.

mod args;
mod attach;
mod baseline;
mod completions;
mod daemon;
mod detach;
mod diff;
mod doctor;
mod exit;
mod heap;
mod inspect;
mod instead;
mod interrupts;
mod interval;
mod list;
mod man;
mod map;
mod progress;
mod report;
mod scan;
mod service;
mod show;
mod stack;
mod top;
mod trace;

use std::{io::Write, process::ExitCode};

use clap::{CommandFactory, Parser};

use crate::units::printable;

/// Finds native memory leaks in running Linux processes.
#[derive(Parser)]
#[command(name = "memleak", version, arg_required_else_help = true, max_term_width = 100)]
#[command(after_help = "\
Examples:
  memleak heap 4242                       Say what its heap holds, without probes
  memleak trace 4242 --duration 2m        Name the call stacks that leak
  memleak trace --unit nginx              The same for all of a service's processes
  memleak trace --scan -- ./server        Trace from the start, and say who holds the memory
  memleak map 4242                        Show where its memory is, without probes
  memleak daemon --auto                   Watch the machine and serve metrics")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show what a process's heap holds, by type, without probes
    Heap(heap::Args),
    Trace(Box<trace::Args>),
    /// Show where a process's memory is, by category, without probes
    Map(map::Args),
    /// Render a saved JSON report in any format
    Show(show::Args),
    /// Show what grew between two saved reports or maps
    Diff(diff::Args),
    /// Check what this kernel, these privileges and a process allow
    ///
    /// Places no probe in the process. Exits with 1 if anything would stop a trace.
    Doctor(doctor::Args),
    /// Watch the machine, trace chosen processes, and serve metrics
    Daemon(Box<daemon::Args>),
    /// List the processes that the daemon watches and traces
    List(list::Args),
    /// Have the daemon trace a process
    Attach(attach::Args),
    /// Have the daemon stop tracing a process, and keep its report
    Detach(detach::Args),
    /// Print the daemon's current report
    Report(report::Args),
    /// Print one site's whole stack and its evidence
    Stack(stack::Args),
    /// Mark the present, for `report --since-baseline`
    Baseline(baseline::Args),
    /// Open, drop or erase a traced process's age intervals
    Interval(interval::Args),
    /// Find who holds a traced process's live blocks, and which are lost
    Scan(scan::Args),
    /// Show one block: its site, what it points to, and what points to it
    Inspect(inspect::Args),
    /// Watch and steer the daemon in the terminal
    Top(top::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page
    #[command(after_help = "Examples:\n  memleak man | man -l -     Read it without installing it")]
    Man,
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        let done = |()| ExitCode::SUCCESS;
        match self {
            Self::Heap(args) => args.run(),
            Self::Trace(args) => args.run(),
            Self::Map(args) => args.run(),
            Self::Show(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Daemon(args) => args.run().map(done),
            Self::List(args) => args.run().map(done),
            Self::Attach(args) => args.run().map(done),
            Self::Detach(args) => args.run().map(done),
            Self::Report(args) => args.run(),
            Self::Stack(args) => args.run().map(done),
            Self::Baseline(args) => args.run().map(done),
            Self::Interval(args) => args.run().map(done),
            Self::Scan(args) => args.run(),
            Self::Inspect(args) => args.run().map(done),
            Self::Top(args) => args.run().map(done),
            Self::Completions(args) => args.run(Cli::command()).map(done),
            Self::Man => man::run(Cli::command()).map(done),
        }
    }
}

/// Runs the `memleak` command on this process's arguments.
pub fn run() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(code) => code,
        Err(error) if exit::reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = format!("{error:#}");
            let lines: Vec<_> = message.lines().map(printable).collect();
            let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n  "));
            ExitCode::FAILURE
        }
    }
}
