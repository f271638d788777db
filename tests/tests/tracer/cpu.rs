//! `trace --cpu`.

use std::{path::Path, process::Command};

use memleak_tests::{Child, Process, Trace, in_pid_namespace, memleak, run};

use crate::support::{assert_mentions, program};

fn sampled(options: &[&str], env: &[(&str, &str)], command: &str) -> (Trace, Process) {
    let mut target = program("busy.c").start();
    let mut trace = Trace::attach_with(target.pid(), &[&["--cpu"], options].concat(), env);
    assert_eq!(target.ask(command), "ok");
    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let process = trace.report().process().clone();
    (trace, process)
}

#[track_caller]
fn assert_split(process: &Process, root: &str) {
    let shares = ["major", "minor"].map(|function| process.cpu_share(&[function, "turn", root]));
    eprintln!("{shares:?} from {}", process["cpu_sampling"]);
    assert!((shares[0] - 0.7).abs() < 0.05 && (shares[1] - 0.3).abs() < 0.05, "{shares:?}");
}

fn show(report: &Path, options: &[&str]) -> String {
    run(memleak(&["show"]).arg(report).args(options)).success().stdout
}

/// Chance alone leaves 1,500 samples five points out once in some 50,000 runs.
#[test]
fn seventy_and_thirty_percent_are_told_so() {
    let (trace, process) = sampled(&[], &[], "split 15000");
    assert_split(&process, "main");
    assert_eq!(process["cpu_sampling"]["lost_samples"], 0);
    assert!(process.cpu.iter().filter(|it| it.has("turn")).all(|it| it.stack_complete));

    let text = show(&trace.report_path(), &[]);
    assert_mentions(&text, &["CPU time of busy", "Estimated to within", "%  major", "%  minor"]);
    assert!(text.find("%  major") < text.find("%  minor"), "{text}");
    let folded = show(&trace.report_path(), &["--format=folded"]);
    let counts =
        folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(counts.sum::<u64>(), process.cpu.iter().map(|it| it.samples).sum::<u64>());
    assert_mentions(&folded, &["[CPU samples at 99 Hz]", ";main;turn;major"]);
    assert!(!show(&trace.report_path(), &["--format=folded", "--no-cpu"]).contains("major"));
}

#[test]
fn threads_that_live_for_a_tick_or_two_count_as_much_in_a_pid_namespace() {
    in_pid_namespace(|| assert_split(&sampled(&[], &[], "threads 15000").1, "turn"));
}

#[test]
fn pprof_reads_the_profile() {
    let (trace, _) = sampled(&[], &[], "split 2000");
    let profile = trace.report_path().with_file_name("cpu.pb.gz");
    show(&trace.report_path(), &["--output", profile.to_str().unwrap()]);
    let top = run(Command::new("go").args(["tool", "pprof", "-top"]).arg(profile)).success().stdout;
    assert_mentions(&top, &["Type: cpu", "Duration:", " major", " minor", "CPU samples at 99 Hz"]);
}

#[test]
fn a_walk_goes_on_through_the_allocator() {
    let (_, process) = sampled(&[], &[], "allocate 3000");
    let inside = process.cpu.iter().filter(|it| {
        it.frames.first().is_some_and(|leaf| leaf.module.as_deref() == Some("libc.so.6"))
    });
    let (whole, cut): (Vec<_>, Vec<_>) =
        inside.partition(|it| it.has("allocate") && it.has("main"));
    let [whole, cut] = [whole, cut].map(|stacks| stacks.iter().map(|it| it.samples).sum::<u64>());
    assert!(whole > 100 && cut * 5 < whole, "{whole} and {cut}");
}

#[test]
fn time_in_the_kernel_goes_to_its_caller_or_else_is_named_so() {
    let (_, process) = sampled(&[], &[("MEMLEAK_LINKS", "relay")], "kernel 1000");
    assert!(process.cpu_share(&["[kernel]"]) > 0.8, "{:#?}", process.cpu);
    if crate::support::link_kinds().any(|kind| kind == "perf") {
        let (_, process) = sampled(&[], &[], "kernel 1000");
        assert!(process.cpu_share(&["call_kernel", "main"]) > 0.8, "{:#?}", process.cpu);
    }
}

#[test]
fn a_small_budget_takes_fewer_samples_and_the_same_time_is_told() {
    let (_, process) = sampled(&["--overhead-budget=0.1%"], &[], "split 5000");
    let (sampling, all) = (&process["cpu_sampling"], process.cpu.iter().map(|it| it.samples));
    let seconds = all.sum::<u64>() as f64 / sampling["hertz"].as_f64().unwrap();
    assert!(sampling["taken"].as_u64() < Some(100) && (1.5..12.0).contains(&seconds), "{sampling}");
}

#[test]
fn python_has_its_lines() {
    let script = "import sys, time
def work(end):
    while time.process_time() < end:
        sum(n * n for n in range(20000))
print('ready')
for line in sys.stdin:
    work(time.process_time() + 2), print('ok')";
    let mut python = Child::ready(Command::new("/usr/bin/python3").args(["-Suc", script]));
    let trace = Trace::attach(python.pid(), &["--cpu"]);
    python.ask("go");
    let process = trace.stop().process().clone();
    assert!(process.cpu_share(&["work", "<module>"]) > 0.8, "{:#?}", &process.cpu[..3]);
    let mut frames = process.cpu.iter().flat_map(|stack| &stack.frames);
    assert!(frames.any(|frame| frame.is("work") && frame.line == Some(4)));
}
