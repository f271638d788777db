//! What a scan calls lost.

use std::process::Command;

use memleak_tests::{
    Daemon, Process, Program, Report, Trace, memleak, memleak_path, run, wait_until,
};

use crate::{scan_after, unreachable};

/// Scans `shapes.c` as it exits, and checks that exactly its `lost_*` sites are lost.
fn check_shapes(command: &Command) -> Process {
    let process = Trace::launch(&["--scan"], command).finish().process().clone();
    let mut lost = 0;
    for site in &process.sites {
        let is_lost = site.functions().iter().any(|name| name.starts_with("lost_"));
        let expected = if is_lost { site.live_bytes } else { 0 };
        let (stack, held_by) = (site.functions(), &site["held_by"]);
        assert_eq!(site["unreachable_bytes"], expected, "{command:?}: {stack:?} {held_by}");
        assert_eq!(site.verdict == "leaking", expected > 0, "{stack:?}");
        lost += expected;
    }
    assert_eq!(process["unreachable_bytes"], lost);
    assert_eq!(lost, 326_184);
    process
}

#[test]
fn agrees_with_valgrind() {
    let program = Program::new("holders/shapes.c");
    let process = check_shapes(&program.command());
    let verdict = run(Command::new("valgrind").arg(program.build())).success().stderr;
    let lost = regex::Regex::new(r"(?:definitely|indirectly) lost: ([\d,]+)").unwrap();
    let bytes = lost.captures_iter(&verdict).map(|found| found[1].replace(',', "").parse::<u64>());
    assert_eq!(process["unreachable_bytes"], bytes.map(Result::unwrap).sum::<u64>(), "{verdict}");

    // A burst that outruns memleak has some stacks cut short, so a function may have several sites.
    let finding = |function| {
        let sites = process.sites_in(function);
        let findings = sites.iter().map(|site| &site["scan"]["lost"]);
        let heads: Vec<_> = findings.filter(|lost| lost["objects"].is_u64()).collect();
        assert_eq!(heads.len(), 1, "{function}: {}", process.summary());
        heads[0].clone()
    };
    let (list, cycle) = (finding("lost_list"), finding("lost_cycle"));
    assert_eq!([&list["structures"], &list["cycles"], &list["objects"]], [1, 0, 1000]);
    assert_eq!([&cycle["structures"], &cycle["cycles"], &cycle["objects"]], [1, 1, 700]);
    assert_eq!(finding("lost_tree")["objects"], 511 + 256);
    for (function, kind) in [("global", "global"), ("stack", "stack"), ("other_tls", "tls")] {
        assert_eq!(crate::holder(&process, &format!("held_by_{function}"))["root_kind"], kind);
    }
}

#[test]
fn however_the_program_is_built_and_ends() {
    let program = Program::new("holders/shapes.c");
    check_shapes(program.command().arg("call exit").env("USE_SBRK", "1"));
    check_shapes(&program.clone().flags(&["-O0"]).command());
    // At a fixed address the heap lies low, where some size in libc may point into it by chance.
    check_shapes(&program.clone().flags(&["-static-pie"]).command());
    check_shapes(&program.musl().command());
}

#[test]
fn under_each_allocator() {
    for library in ["-l:libjemalloc.so.2", "-l:libtcmalloc_minimal.so.4", "-l:libmimalloc.so.2"] {
        check_shapes(&Program::new("holders/shapes.c").flags(&[library]).command());
    }
}

#[test]
fn a_main_thread_that_leads_the_others_out_leaves_no_gap() {
    let program = Program::new("holders/crowd.c").build();
    // On one processor the others wait their turn. These links end with the main thread.
    let mut command = Command::new("taskset");
    let allowed = procfs::process::Process::myself().unwrap().status().unwrap().cpus_allowed_list;
    command.args(["--cpu-list", &allowed.unwrap()[0].0.to_string()]);
    command.arg(memleak_path()).env("MEMLEAK_LINKS", "perf");
    command.args(["trace", "--exact", "--scan", "--format=json", "--"]).arg(program);
    let report = Report::parse(&run(&mut command).success().stdout);
    let process = report.process();
    assert_eq!(process.mode, "exact", "{}", process.summary());
    let saw_its_block = process.sites_in("main").iter().any(|site| site.live_bytes == 64);
    assert!(saw_its_block, "{}", process.summary());
}

#[test]
fn fail_on_unreachable_gates_a_command() {
    let gate = |program: &str| {
        let mut trace = memleak(&["trace", "--full", "--scan", "--fail-on", "unreachable", "--"]);
        run(trace.arg(Program::new(program).build()))
    };
    let text = gate("holders/shapes.c").code(3).stdout;
    assert!(text.contains("1 cycle starting here: 16.4 KiB in 700 blocks"), "{text}");
    gate("holders/list.c").success();
}

#[test]
fn a_live_process_loses_only_what_it_forgot() {
    for options in [&[][..], &["--pause"]] {
        let mut target = Program::new("holders/list.c").start();
        let process = scan_after(&mut target, options, &["lose 200", "subscribe 50", "cache 50"]);
        // A stale copy of a pointer may keep the last one or two.
        assert!(unreachable(&process, "lose") >= 198_000, "{}", process.summary());
        assert_eq!(process["unreachable_bytes"], unreachable(&process, "lose"));
        assert_eq!(process.site("lose").verdict, "leaking");
        let scan = &process["scan"];
        assert_eq!(scan["paused_seconds"].is_f64(), !options.is_empty());
        assert_eq!(scan["passes"].as_u64() > Some(1), options.is_empty());
    }
}

#[test]
fn under_sampling_nothing_reachable_is_lost() {
    let mut target = Program::new("holders/list.c").start();
    let sampled = ["--scan", "--sample-interval", "8KiB", "--overhead-budget", "off"];
    let trace = Trace::attach(target.pid(), &sampled);
    for command in ["subscribe 3000", "cache 3000", "lose 1000"] {
        target.ask(command);
    }
    let process = trace.stop().process().clone();
    assert_eq!(process.mode, "sampled");
    assert!(unreachable(&process, "lose") > 500_000);
    assert_eq!(process["unreachable_bytes"], unreachable(&process, "lose"));
    assert_eq!(crate::holder(&process, "make_body")["root"], "subscribers");
    assert!(process["scan"]["limits"].to_string().contains("Only sampled blocks have a site"));
}

#[test]
fn in_windows_nothing_reachable_or_freed_is_lost() {
    let mut target = Program::new("holders/list.c").start();
    target.ask("grow");
    target.ask("churn");
    let report = Trace::attach(target.pid(), &["--scan", "--duration", "3s"]).finish();
    assert_eq!(report.process().mode, "windowed");
    assert_eq!(report.process()["unreachable_bytes"], 0, "{}", report.process().summary());
}

#[test]
fn a_gap_does_not_weaken_the_scan_of_what_is_lost_after_it() {
    let mut target = Program::new("holders/list.c").start();
    let daemon = Daemon::start(&[]);
    let pid = target.pid().to_string();
    daemon.client(&["attach", &pid]).success();
    target.ask("subscribe 100000");
    let id = target.pid();
    let report = || daemon.report(id).process().clone();
    wait_until("windows", || report().mode == "windowed");
    wait_until("calm", || report()["overhead"]["current_mode"] != "windowed");
    target.ask("lose 200");
    daemon.client(&["scan", &pid]).success();
    let process = report();
    assert!(unreachable(&process, "lose") >= 198_000, "{}", process.summary());
    assert_eq!(process["unreachable_bytes"], unreachable(&process, "lose"));
}
