//! Debug information that lies in other files, which the target names and memleak must not trust.

use std::{fs, path::Path, process::Command};

use memleak_tests::{Child, Report, Trace, memleak, run};

use crate::{
    support::{program, shell, split, traced},
    symbols::assert_source_lines,
};

#[test]
fn a_separate_debug_file_is_used() {
    let folder = tempfile::tempdir().unwrap();
    assert_source_lines(&split(&program("stacks.c"), folder.path()));
}

/// Splits `stacks` in a folder, and has dwz move most of its DWARF to `common`.
fn with_dwz(folder: &Path, options: &str) {
    split(&program("stacks.c"), folder);
    shell(
        folder,
        &format!("cp stacks.debug twin; dwz -m common {options} stacks.debug twin; rm twin"),
    );
}

#[test]
fn what_dwz_has_moved_to_another_file_is_found() {
    for options in ["-M $PWD/common", "--relative", "--relative --dwarf-5"] {
        let folder = tempfile::tempdir().unwrap();
        with_dwz(folder.path(), options);
        assert_source_lines(&folder.path().join("stacks"));
    }
}

#[test]
fn what_dwz_has_moved_is_found_in_a_debug_dir() {
    let folder = tempfile::tempdir().unwrap();
    with_dwz(folder.path(), "-M /nowhere/common");
    shell(folder.path(), "mkdir away; mv common stacks.debug away");
    let mut target = Child::ready(&mut Command::new(folder.path().join("stacks")));
    let mut trace = Trace::attach(target.pid(), &["--exact"]);
    target.ask("run");
    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let mut show = memleak(&["show", "--format", "json", "--debug-dir"]);
    let shown = run(show.arg(folder.path().join("away")).arg(trace.report_path())).success();
    let report = Report::parse(&shown.stdout);
    assert_eq!(report.process().site("inlining").functions()[..2], ["inlined", "inlining"]);
}

#[test]
fn a_link_to_a_pipe_costs_only_what_was_behind_it() {
    let folder = tempfile::tempdir().unwrap();
    with_dwz(folder.path(), "-M $PWD/common");
    let trace = |pipe: &str| {
        fs::remove_file(folder.path().join(pipe)).unwrap();
        run(Command::new("mkfifo").arg(folder.path().join(pipe))).success();
        traced(&mut Child::ready(&mut Command::new(folder.path().join("stacks"))), &["run"])
    };
    let without_common = trace("common");
    let frames = &without_common.site("inlining").frames;
    assert!(frames[0].line.is_some(), "{frames:?}");
    let without_any = trace("stacks.debug");
    assert_eq!(without_any.live_bytes, without_common.live_bytes);
    assert!(without_any.sites_in("inlining").is_empty());
}

#[test]
fn split_dwarf_that_is_a_pipe_is_not_opened() {
    let folder = tempfile::tempdir().unwrap();
    let source = memleak_tests::programs_dir().display().to_string();
    let build =
        format!("gcc -O2 -g -gsplit-dwarf -pthread -I {source} -c {source}/tracer/stacks.c");
    let script = "gcc stacks.o -o stacks; rm stacks.dwo; mkfifo stacks.dwo stacks.dwp";
    shell(folder.path(), &format!("{build}; {script}"));
    let process =
        traced(&mut Child::ready(&mut Command::new(folder.path().join("stacks"))), &["run"]);
    assert!(process.site("inlining").frames[0].line.is_some());
}
