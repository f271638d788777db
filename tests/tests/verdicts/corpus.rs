use memleak_tests::{Child, Process, Program, Trace};

const INTERVAL_MS: f64 = 500.0;

/// Each program, its verdict and, for steady leaks, the bytes that it leaks in an interval.
const CORPUS: [(&str, &str, Option<f64>); 13] = [
    ("steady", "leaking", Some(20_000.0)),
    ("trickle", "leaking", Some(24.0 * 20.0 / 7.0)),
    ("bursts", "leaking", None),
    ("hot_path", "leaking", None),
    ("growing_buffer", "leaking", Some(10_000.0)),
    ("mappings", "leaking", Some(4.0 * 8192.0)),
    ("starts_late", "leaking", Some(6000.0)),
    ("many_stacks", "leaking", Some(4000.0)),
    ("warm_up", "stable", None),
    ("bounded_cache", "stable", None),
    ("batch", "stable", None),
    ("requests", "stable", None),
    ("late_large", "stable", None),
];

#[test]
fn every_program_gets_its_verdict_and_steady_leaks_their_rate() {
    assert!(check(CORPUS)[7].sites.len() > 500);
}

/// An emulated processor can keep up with these.
#[test]
fn a_leak_is_told_from_a_warm_up() {
    check([CORPUS[0], CORPUS[8]]);
}

fn check<const N: usize>(corpus: [(&str, &str, Option<f64>); N]) -> [Process; N] {
    let program = Program::new("trend/corpus.c");
    let mut targets = corpus.map(|(name, ..)| Child::ready(program.command().arg(name)));
    let pids = targets.each_ref().map(|target| target.pid().to_string());
    let mut trace = Trace::start(|command| {
        command.args(["--exact", "--interval", &format!("{INTERVAL_MS}ms"), "-p", &pids.join(",")]);
    });
    for pid in &pids {
        trace.child.wait_for_stderr(&format!("attached to {pid}"));
    }
    targets.iter_mut().for_each(|target| target.send(&format!("run {INTERVAL_MS}")));
    targets.iter_mut().for_each(|target| assert_eq!(target.read_line(), "done"));
    let report = trace.stop();

    for ((name, verdict, per_interval), target) in corpus.into_iter().zip(&targets) {
        let process = report.process_with(target.pid());
        let groups = process["groups"].as_array().unwrap();
        let context = format!("{name}: {}\n{}", groups[0]["reason"], process["live_bytes_series"]);
        assert_eq!((groups.len(), &groups[0]["verdict"]), (1, &verdict.into()), "{context}");
        assert_eq!(process.sites[0].verdict, verdict, "{context}");
        if let Some(truth) = per_interval.map(|bytes| bytes * 1000.0 / INTERVAL_MS) {
            let rate = process["growth_bytes_per_second"].as_f64().unwrap();
            eprintln!("{name}: {rate:.0} B/s, against {truth:.0}");
            assert!((rate / truth - 1.0).abs() < 0.1, "{rate} against {truth}; {context}");
        }
    }
    targets.map(|target| report.process_with(target.pid()).clone())
}
