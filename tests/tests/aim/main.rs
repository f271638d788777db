//! Aimed probes on real processes. They need multi links, which came with Linux 6.6.

mod findings;
mod harm;
mod services;

use memleak_tests::{Child, Finding, Process, Program, Trace};

fn start(shape: &str) -> Child {
    Child::ready(Program::new("aim/shapes.c").command().arg(shape))
}

/// A trace with defaults, but for quicker censuses.
fn attach(target: &Child) -> Trace {
    Trace::attach(target.pid(), &["--interval=250ms"])
}

/// Returns once it has named a line.
#[track_caller]
fn hunt(target: &Child) -> Trace {
    let mut trace = attach(target);
    trace.child.wait_for_stderr("where:");
    trace
}

#[track_caller]
fn only_finding(process: &Process) -> Finding {
    let mut findings = process.findings("leaking");
    assert_eq!(findings.len(), 1, "{}\n{}", process["reason"], process.summary());
    findings.remove(0)
}
