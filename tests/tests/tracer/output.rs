//! What `trace` prints, and where.

use std::{process::Command, time::Duration};

use memleak_tests::{Child, Finished, Process, Trace, memleak, memleak_path, wait_until};

use crate::support::program;

/// Leaks 9000 bytes at one site, then 5000 at another.
fn leak_twice(target: &mut Child) {
    target.ask("leak 9000");
    target.ask("hold");
}

fn text_report() -> Finished {
    let mut target = program("life.c").start();
    let pid = target.pid().to_string();
    let mut trace = Child::spawn(&mut memleak(&["trace", "--exact", "--full", "-p", &pid]));
    trace.wait_for_stderr(&format!("attached to {pid}"));
    leak_twice(&mut target);
    trace.signal(libc::SIGINT);
    trace.finish().success()
}

#[test]
fn the_full_report_ranks_sites_and_then_shows_their_stacks() {
    let Finished { stdout, stderr, .. } = text_report();
    for (rank, function, own, cumulative) in [(1, "leak_block", 64, 64), (2, "hold_block", 3, 100)]
    {
        let row = format!(r"(?m)^ *{rank} .*\b{own}[\d.]*% +{cumulative}[\d.]*% .*{function}");
        assert!(regex::Regex::new(&row).unwrap().is_match(&stdout), "no {row} in:\n{stdout}");
    }
    let stacks = &stdout[stdout.find("hold_block").unwrap()..];
    assert!(["leak_block", "serve", "main", "life.c:"].iter().all(|each| stacks.contains(each)));
    assert!(!stdout.contains("attached to"), "{stdout}");
    assert!(!stderr.contains(['\r', '\x1b']), "progress belongs on terminals: {stderr:?}");
}

fn filtered(options: &[&str]) -> Process {
    let mut target = program("life.c").start();
    let trace = Trace::attach(target.pid(), &[&["--exact"], options].concat());
    leak_twice(&mut target);
    trace.stop().process().clone()
}

#[test]
fn top_and_cutoff_drop_sites_but_keep_the_totals() {
    for options in [["--top", "1"], ["--cutoff", "0.5"]] {
        let process = filtered(&options);
        assert_eq!((process.sites.len(), process.live_bytes), (1, 14_000), "{options:?}");
        assert_eq!(process.site("leak_block").live_bytes, 9000);
    }
}

#[test]
fn min_age_counts_only_blocks_that_are_old_enough() {
    assert_eq!(filtered(&["--min-age", "1h"]).live_bytes_in("leak_block"), 0);

    let mut target = program("life.c").start();
    let trace = Trace::attach(target.pid(), &["--exact", "--min-age", "200ms"]);
    target.ask("leak 9000");
    std::thread::sleep(Duration::from_millis(400));
    assert_eq!(trace.stop().process().live_bytes_in("leak_block"), 9000);
}

#[test]
fn a_terminal_shows_live_progress() {
    let mut target = program("life.c").start();
    let trace = format!("exec '{}' trace --exact -p {}", memleak_path().display(), target.pid());
    let mut script = Command::new("script");
    let mut terminal =
        Child::spawn(script.args(["-qefc", &trace, "/dev/null"]).env("TERM", "xterm"));
    wait_until("attaching", || terminal.stdout().contains("attached to"));
    target.ask("leak 777");
    wait_until("the progress line", || terminal.stdout().contains("777 B"));
    terminal.send("\x03");
    assert!(terminal.finish().success().stdout.contains("leak_block"));
}
