//! One leak is one finding, at the line that makes it.

use memleak_tests::{Daemon, Process, Trace, memleak, run, wait_for};

use crate::{hunt, only_finding, start};

#[track_caller]
fn assert_names(shape: &str, function: &str) {
    let target = start(shape);
    let process = hunt(&target).stop().process().clone();
    let finding = only_finding(&process);
    assert!(finding.frame.is(function), "{finding:?}");
    assert!(process["overhead"]["aim"]["cold_calls"].as_u64() > Some(0), "it was not aimed");
}

/// The first report of a daemon that passes the check.
fn report_when(pid: u32, what: &str, check: impl Fn(&Process) -> bool) -> Process {
    let daemon = Daemon::start(&["--interval=250ms"]);
    daemon.client(&["attach", &pid.to_string()]).success();
    wait_for(what, || Some(daemon.report(pid).process().clone()).filter(&check))
}

#[test]
fn a_call_through_a_pointer_is_met_by_the_sieve() {
    assert_names("pointer", "pointer");
}

#[test]
fn a_call_that_another_path_joins_is_told_from_that_path() {
    assert_names("joined", "joined");
}

#[test]
fn a_caller_that_frees_is_not_blamed_for_sharing_a_wrapper() {
    assert_names("shared", "careless");
}

#[test]
fn nor_is_it_if_it_is_the_busier_and_its_blocks_look_the_same() {
    let target = start("twins");
    let process = report_when(target.pid(), "a long hunt", |process| {
        let accused = process.findings("leaking");
        assert!(accused.iter().all(|finding| finding.frame.is("careless")), "{accused:?}");
        let since = process["overhead"]["aim"]["since_seconds"].as_f64().unwrap_or(f64::MAX);
        process["duration_seconds"].as_f64().unwrap() > since + 30.0
    });
    assert_eq!(process["verdict"], "leaking");
}

#[test]
fn a_structure_is_one_finding_in_windows_and_when_traced_throughout() {
    for mode in ["windowed", "exact"] {
        let mut target = start("structure");
        target.ask(if mode == "exact" { "calm" } else { "" });
        let process = report_when(target.pid(), "five lines in one", |process| {
            let findings = process.findings("leaking");
            findings.iter().any(|it| it["parts"].as_array().unwrap().len() == 4)
        });
        let finding = only_finding(&process);
        assert_eq!((&*process.mode, finding.frame.is("structure")), (mode, true));
        assert!((1.5e5..2.5e5).contains(&finding.growth_bytes_per_second), "{finding:?}");
    }
}

#[test]
fn answers_come_one_by_one_and_the_report_joins_them() {
    let target = start("rare");
    let mut trace = Trace::attach(target.pid(), &["--interval=250ms", "--scan"]);
    trace.child.wait_for_stderr("where:");
    let said = trace.child.stderr();
    let places = ["growing, at", "what: 208-byte blocks", "where: rare (shapes.c:"];
    let places = places.map(|text| said.find(text).unwrap_or_else(|| panic!("{text}: {said}")));
    assert!(places.is_sorted(), "{said}");

    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let text = run(memleak(&["show", "--full"]).arg(trace.report_path())).success().stdout;
    let answer = text.split("Traced:").next().unwrap();
    for part in ["208-byte blocks", "from rare", "unreachable", "that is an estimate"] {
        assert!(answer.contains(part), "no {part:?} in {answer}");
    }
    assert_eq!(answer.matches("\n  leaking  ").count(), 1, "{answer}");
}
