//! Whole stacks, in programs without frame pointers.

use memleak_tests::{Daemon, Process, Program, Report, Site, Trace};

use crate::support::{freeze, program, traced};

/// The one site with live blocks under `function`, whose stack must be whole and reach `root`.
#[track_caller]
fn whole<'a>(process: &'a Process, function: &str, bytes: u64, root: &str) -> &'a Site {
    let mut sites = process.sites_in(function);
    sites.retain(|site| site.live_bytes > 0);
    let right = |site: &Site| site.live_bytes == bytes && site.stack_complete && site.has(root);
    assert!(sites.len() == 1 && right(sites[0]), "{function}: {sites:?}\n{}", process.summary());
    sites[0]
}

fn count(site: &Site, function: &str) -> usize {
    site.frames.iter().filter(|frame| frame.is(function)).count()
}

#[test]
fn c_stacks_reach_main() {
    let process = traced(&mut program("stacks.c").start(), &["run"]);
    let sorting = whole(&process, "compare", 3 * 101, "main");
    assert_eq!(sorting.functions()[0], "compare");
    assert_eq!(sorting.frames[1].module.as_deref(), Some("libc.so.6"));
    assert!(sorting.has("sorting"));
    assert_eq!(count(whole(&process, "descend", 3 * 102, "main"), "descend"), 100);
    whole(&process, "inlining", 3 * 103, "main");
    assert!(whole(&process, "below_alloca", 3 * 104, "main").has("with_alloca"));
    whole(&process, "with_large_frame", 3 * 105, "main");
    whole(&process, "with_realigned_stack", 3 * 106, "main");
    assert!(whole(&process, "on_signal", 3 * 107, "main").has("raising"));
    whole(&process, "older_thread", 3 * 108, "older_thread");
    whole(&process, "newer_thread", 3 * 109, "newer_thread");
}

#[test]
fn cpp_stacks_reach_main() {
    let process = traced(&mut program("stacks.cpp").start(), &["run"]);
    whole(&process, "shop::compare", 101, "main");
    let descend = "shop::Basket<char>::descend";
    assert_eq!(count(whole(&process, descend, 102, "main"), descend), 100);
    whole(&process, "shop::older_thread", 108, "shop::older_thread");
    whole(&process, "shop::newer_thread", 109, "shop::newer_thread");
}

#[track_caller]
pub fn assert_rust_stacks(process: &Process) {
    whole(process, "stacks::compare", 101, "stacks::main");
    assert_eq!(count(whole(process, "stacks::descend", 102, "main"), "stacks::descend"), 100);
    whole(process, "stacks::older_thread", 108, "stacks::older_thread");
    whole(process, "stacks::newer_thread", 109, "stacks::newer_thread");
}

#[test]
fn rust_stacks_reach_main() {
    assert_rust_stacks(&traced(&mut program("stacks.rs").start(), &["run"]));
}

#[test]
fn a_stack_that_is_cut_short_is_marked() {
    for (options, kept) in [(&["--exact"][..], 128), (&["--exact", "--depth", "5"], 5)] {
        let mut target = program("stacks.c").start();
        let trace = Trace::attach(target.pid(), options);
        target.ask("deep 200");
        target.ask("deep 300");
        let report = trace.stop();
        let site = report.process().site("descend");
        assert_eq!(site.functions(), vec!["descend"; kept]);
        assert_eq!((site.live_bytes, site.stack_complete), (2 * 102, false));
    }
}

#[test]
fn code_without_unwind_tables_is_walked_by_its_instructions() {
    let flags = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"];
    let process = traced(&mut program("stacks.c").flags(&flags).start(), &["deep 10"]);
    assert_eq!(count(whole(&process, "descend", 102, "main"), "descend"), 10);
}

/// More allocations than the ring has room to copy the stacks of, made while memleak can't run.
fn burst_unattended(warm: bool) -> Process {
    let mut target = Program::new("example/leak.c").start();
    let mut daemon = Daemon::start(&["--exact", "--no-census", "--pid", &target.pid().to_string()]);
    daemon.child.wait_for_stderr("attached to");
    let report =
        |daemon: &Daemon| Report::parse(&daemon.client(&["report", "--format=json"]).stdout);
    if warm {
        target.ask("leak 1 0");
        report(&daemon);
    }
    freeze(&mut daemon.child);
    target.ask("leak 10000 10");
    daemon.child.signal(libc::SIGCONT);
    let process = report(&daemon).process().clone();
    let site = process.site("leak_blocks");
    assert_eq!((site.live_bytes, site.stack_complete), (100_000, true), "{}", process.summary());
    process
}

#[test]
fn a_known_stack_is_walked_by_the_kernel_alone() {
    assert_eq!(burst_unattended(true).warnings, [""; 0]);
}

#[test]
fn stacks_that_could_not_be_copied_are_inferred_and_said_to_be() {
    assert!(burst_unattended(false).warnings.concat().contains("inferred"));
}

#[test]
fn a_small_depth_does_not_show_the_allocators_mappings() {
    let mut target = Program::new("example/leak.c").start();
    let trace = Trace::attach(target.pid(), &["--exact", "--depth", "1"]);
    target.ask("leak 3 1000000");
    let report = trace.stop();
    assert_eq!(report.process().live_bytes, 3_000_000, "{}", report.process().summary());
}
