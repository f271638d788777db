//! What 45 seconds of censuses make of a service at 20,000 requests a second.

use std::thread;

use memleak_tests::{
    Allocator, Child, Process, Report, Service,
    bench::{Table, goal},
    memleak, run,
};

const AT_ONCE: usize = 10;
const RUNS: usize = 20;

/// Side by side, as the services leave most of a core idle.
fn watch(targets: Vec<Child>) -> Vec<Process> {
    let watch = |pid: u32| {
        let mut heap = memleak(&["heap", &pid.to_string(), "--duration=45s", "--format=json"]);
        Report::parse(&run(&mut heap).success().stdout).process().clone()
    };
    thread::scope(|scope| {
        let pids = targets.iter().map(Child::pid);
        let watches: Vec<_> = pids.map(|pid| scope.spawn(move || watch(pid))).collect();
        watches.into_iter().map(|watch| watch.join().expect("a report")).collect()
    })
}

pub fn leak() {
    let table = Table::start(
        "A class that leaks ten blocks a second. Goal: `leaking` at 45 s, its rate within 10%, and \
         no other type accused.",
        &["Allocator", "The blocks are", "Verdict", "Blocks a second", "Others accused", "Goal"],
    );
    let cases = Allocator::ALL.map(|allocator| ["held", "lost"].map(|fate| (allocator, fate)));
    let cases = cases.as_flattened();
    let targets = cases.iter().map(|&(allocator, fate)| Service::new(allocator, fate).start());
    for ((allocator, fate), process) in cases.iter().zip(watch(targets.collect())) {
        let types = process["heap"]["types"].as_array().expect("types").iter();
        let (own, others): (Vec<_>, Vec<_>) = types.partition(|kind| kind["name"] == "Session");
        let others = others.iter().filter(|kind| kind["verdict"] == "leaking").count();
        let verdict = own[0]["verdict"].as_str().expect("a verdict");
        let rate = own[0]["growth_objects_per_second"].as_f64().expect("a rate");
        let met = verdict == "leaking" && (rate - 10.0).abs() <= 1.0 && others == 0;
        let [rate, others] = [format!("{rate:.1}"), others.to_string()];
        table.row(&[&*allocator.name(), fate, verdict, &rate, &others, goal(met)]);
    }
}

pub fn twin() {
    const VERDICTS: [&str; 4] = ["leaking", "suspect", "stable", "unknown"];
    let table = Table::start(
        "The healthy twin, in 20 runs of 45 s. Goal: never `leaking`.",
        &[&["Allocator"], &VERDICTS[..], &["Goal"]].concat(),
    );
    for allocator in Allocator::ALL {
        let batch =
            |_| watch((0..AT_ONCE).map(|_| Service::new(allocator, "healthy").start()).collect());
        let runs: Vec<_> = (0..RUNS / AT_ONCE).flat_map(batch).collect();
        for run in runs.iter().filter(|run| run["verdict"] != "stable") {
            eprintln!("{}: {}", allocator.name(), run["reason"]);
        }
        let counts = VERDICTS.map(|word| runs.iter().filter(|run| run["verdict"] == word).count());
        let (name, met) = (allocator.name(), goal(counts[0] == 0).to_owned());
        table.row(&[&[name], &counts.map(|count| count.to_string())[..], &[met]].concat());
    }
}
