//! What `memleak trace`, with defaults, makes of Java, Go and Node services, and what that costs them.

use std::{process::Command, thread::sleep, time::Duration};

use memleak_tests::{
    Child, Program, Report,
    Runtime::{self, Go, Java, Node},
    bench::{Outcome, Table, in_parallel, lost_to_a_trace, percent, pin, run_sections},
    memleak, programs_dir, run, tool,
};

const ALL: [Runtime; 3] = [Java, Go, Node];

/// Each way to leak, with its bytes for each request and, if it has no line, its class.
const WAYS: [(Runtime, &str, f64, Option<&str>); 10] = [
    (Java, "deflater", 26_800.0, None),
    (Java, "direct", 2000.0, None),
    (Java, "map", 1104.0, Some("Service$Session")),
    (Go, "cstring", 301.0, None),
    (Go, "slice", 3000.0, None),
    (Go, "map", 4096.0, None),
    (Go, "goroutine", 246.0, None),
    (Node, "buffer", 1000.0, None),
    (Node, "addon", 300.0, None),
    (Node, "map", 440.0, Some("Session")),
];

fn main() {
    run_sections(&[("leaks", leaks), ("healthy", healthy), ("cost", cost), ("size", size)], &[]);
}

fn leaks() {
    let table = Table::start(
        "At 200 requests a second. Goal: one finding within 45 s, at its line or with its class.",
        &["Runtime", "Leak", "Named after, s", "Rate error", "Others accused", "Goal"],
    );
    in_parallel(WAYS.into(), |(runtime, way, bytes, class), _| {
        let outcome = Outcome::of(runtime.command(&[], way), 45);
        let (own, mut when, others) =
            outcome.finding(|it| class.is_none() && runtime.is_marked(it, way));
        let mut is_named = own.is_some();
        if let Some(class) = class {
            is_named = outcome.process["reason"]
                .as_str()
                .is_some_and(|it| it.contains(&format!(": {class}, held by")));
            when = outcome.told(&format!("what: {class},")).to_owned();
        }
        let rate = outcome.process["growth_bytes_per_second"].as_f64();
        let bound =
            if outcome.process["growth_is_lower_bound"] == true { ", a lower bound" } else { "" };
        let error = percent(rate.map(|rate| rate / (200.0 * bytes) - 1.0)) + bound;
        let goal = outcome.judge(is_named && others == 0 && outcome.verdict() == "leaking");
        table.row(&[&format!("{runtime:?}"), way, &when, &error, &others.to_string(), &goal]);
    });
}

fn healthy() {
    let table = Table::start(
        "With no leak, for five minutes from the start. Goal: no growth is ever told.",
        &["Runtime", "Requests a second", "Verdict", "Goal"],
    );
    let cases = ALL.into_iter().flat_map(|runtime| ["200", "0"].map(|pace| (runtime, pace)));
    in_parallel(cases.collect(), |(runtime, pace), _| {
        let outcome = Outcome::of(runtime.command(&[], &format!("healthy {pace}")), 300);
        let is_clear = !["leaking", "suspect"].contains(&outcome.verdict())
            && !outcome.said.contains(" after ");
        let pace = if pace == "0" { "flat out" } else { pace };
        table.row(&[&format!("{runtime:?}"), pace, outcome.verdict(), &outcome.judge(is_clear)]);
    });
}

fn cost() {
    let table = Table::start(
        "Requests lost by a healthy service that is flat out. Goal: at most 2%.",
        &["Runtime", "Mode", "Lost, %", "Goal"],
    );
    for runtime in ALL {
        let mut both = [runtime; 2].map(|it| it.start(&[], "healthy 0"));
        // Until it has been compiled, neither twin has a steady pace.
        sleep(Duration::from_secs(20));
        both.iter().for_each(|it| pin(it.pid(), 0));
        let (lost, process) = lost_to_a_trace(&mut both);
        table.row(&[&format!("{runtime:?}"), &process.mode, &lost.to_string(), lost.against(2.0)]);
    }
}

fn size() {
    let table = Table::start(
        "One census of a map with so many entries.",
        &["Runtime", "Entries", "Objects", "Live, MiB", "Seconds"],
    );
    for entries in ["500000", "5000000"] {
        let mut node = Command::new(tool("node"));
        node.arg(programs_dir().join("runtimes/hoard.js"));
        let java = Program::new("runtimes/Hoard.java").command();
        for (runtime, mut command) in [("Java", java), ("Node", node)] {
            let target = Child::ready(command.arg(entries));
            let census = run(&mut memleak(&["heap", &target.pid().to_string(), "--format=json"]));
            let report = Report::parse(&census.success().stdout);
            let process = report.process();
            assert!(process["heap"]["runtime"]["not_counted"].is_null(), "{:?}", process.warnings);
            let (objects, live) = (process.live_objects, process.live_bytes >> 20);
            let seconds = process["heap"]["census_seconds"].as_f64().expect("a time");
            let seconds = format!("{seconds:.1}");
            table.row(&[runtime, entries, &objects.to_string(), &live.to_string(), &seconds]);
        }
    }
}
