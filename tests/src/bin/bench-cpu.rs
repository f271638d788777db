//! What `trace --cpu` costs, and how near its shares come.

use memleak_tests::{
    Allocator, Child, Program, Service, Trace,
    bench::{Table, goal, lost_to, pin, run_sections},
    python,
};

fn main() {
    run_sections(&[("shares", shares), ("cost", cost)], &[]);
}

fn shares() {
    let table = Table::start(
        "A program that spends 70% and 30% in two functions, for 10 s. Goal: within 5 points.",
        &["Threads", "Samples", "First, %", "Second, %", "Goal"],
    );
    for (command, threads) in [("split", "one"), ("threads", "short-lived")].repeat(2) {
        let mut target = Program::new("tracer/busy.c").start();
        let trace = Trace::attach(target.pid(), &["--cpu"]);
        target.ask(&format!("{command} 10000"));
        let process = trace.stop().process().clone();
        let [first, second] = ["major", "minor"].map(|it| 100.0 * process.cpu_share(&[it]));
        let met = goal((first - 70.0).abs() <= 5.0 && (second - 30.0).abs() <= 5.0);
        let taken = process["cpu_sampling"]["taken"].to_string();
        table.row(&[threads, &taken, &format!("{first:.1}"), &format!("{second:.1}"), met]);
    }
}

fn cost() {
    let table = Table::start(
        "Requests lost to probes and samples by a service that is flat out. Goal: at most 2%.",
        &["Service", "Lost, %", "Goal", "Reading stacks, %"],
    );
    let native = || Service { rate: 0, ..Service::new(Allocator::Glibc, "healthy") }.start();
    let script = "service.py instance plain 0 200";
    let interpreted = || Child::ready(&mut python::script(python::interpreter(), script));
    for (name, start) in [("C++", &native as &dyn Fn() -> Child), ("Python", &interpreted)] {
        let mut both = [start(), start()];
        both.iter().for_each(|it| pin(it.pid(), 0));
        let attach = |pid| Trace::attach(pid, &["--cpu"]);
        let (lost, process) = lost_to(&mut both, attach, |trace| trace.stop().process().clone());
        let own = 100.0 * process["cpu_sampling"]["overhead_ratio"].as_f64().expect("a share");
        table.row(&[name, &lost.to_string(), lost.against(2.0), &format!("{own:.2}")]);
    }
}
