//! How a scan's time and memory grow with the heap. Arguments are the block counts to try.

use std::time::Instant;

use memleak_tests::{Daemon, Program, Report};
use procfs::process::Process;

/// Five million of them make 1 GiB.
const BLOCK_BYTES: u64 = 215;

fn main() {
    println!(
        "| Heap | Blocks | Census | Scan | Passes | Seconds | Paused | Memory | Progress lines |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    let chosen: Vec<_> = std::env::args().skip(1).map(|n| n.parse().expect("a count")).collect();
    for blocks in if chosen.is_empty() { vec![500_000, 5_000_000] } else { chosen } {
        measure(blocks, true);
        measure(blocks, false);
    }
}

fn measure(blocks: u64, census: bool) {
    let mut target = Program::new("holders/large.c").start();
    let (daemon, pid) = (Daemon::start(&[]), target.pid().to_string());
    let without: &[_] = if census { &[] } else { &["--no-census"] };
    daemon.client(&[&["attach", &pid, "--exact"], without].concat());
    let lost = blocks / 100;
    target.ask(&format!("build {blocks} {BLOCK_BYTES} {lost}"));
    daemon.client(&["report", &pid]);
    let status = || Process::new(daemon.child.pid() as i32).and_then(|own| own.status());
    let before = status().expect("the daemon runs").vmrss.unwrap_or(0);
    for (name, options) in [("paused", &["--pause"][..]), ("running", &[])] {
        // Resets the peak resident size.
        std::fs::write(format!("/proc/{}/clear_refs", daemon.child.pid()), "5").expect("procfs");
        let began = Instant::now();
        let scanned = daemon.client(&[&["scan", &pid, "--format=json"], options].concat());
        let seconds = began.elapsed().as_secs_f64();
        let peak = status().expect("the daemon runs").vmhwm.unwrap_or(0);
        let process = Report::parse(&scanned.stdout).process().clone();
        let (scan, found) = (&process["scan"], process["unreachable_bytes"].as_u64());
        assert!(found > Some(lost * BLOCK_BYTES / 100 * 99), "{}", process.summary());
        assert_eq!(process.site("make_entry")["held_by"][0]["root"], "table");
        println!(
            "| {} MiB | {} | {} | {name} | {} | {seconds:.2} | {} | {} MiB | {} |",
            process.live_bytes >> 20,
            process.live_objects,
            if census { "yes" } else { "no" },
            scan["passes"],
            scan["paused_seconds"].as_f64().map_or("-".into(), |paused| format!("{paused:.2} s")),
            peak.saturating_sub(before) >> 10,
            scanned.stderr.lines().count(),
        );
    }
}
