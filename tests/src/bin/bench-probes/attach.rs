//! From starting memleak until it says that the probes are live.

use std::{process::Command, time::Instant};

use memleak_tests::{
    Child, Program, Trace,
    bench::{Table, goal, median},
    programs_dir,
};

use crate::target::{Build, GLIBC, Target};

pub fn run() {
    let table = Table::start(
        "Milliseconds to attach with defaults, over five runs. Goal: under 1,000.",
        &["Target", "Median", "Slowest", "Goal"],
    );
    let row = |name: &str, target: &Child, env: &[(&str, &str)]| {
        let times = [(); 5].map(|()| {
            let start = Instant::now();
            let trace = Trace::attach_with(target.pid(), &[], env);
            let time = 1e3 * start.elapsed().as_secs_f64();
            trace.stop();
            time
        });
        let slowest = times.into_iter().fold(0.0, f64::max);
        let [median, slowest_text] = [median(times), slowest].map(|time| format!("{time:.0}"));
        table.row(&[name, &median, &slowest_text, goal(slowest < 1000.0)]);
    };
    row("C on glibc", &Target::start(GLIBC).child, &[]);
    row("the same, by perf-event links", &Target::start(GLIBC).child, &[("MEMLEAK_LINKS", "perf")]);
    row("C++ on jemalloc", &Target::start(Build::Cpp(Some("libjemalloc.so.2"))).child, &[]);
    let job = programs_dir().join("bench/job.py");
    row("python3", &Child::ready(Command::new("/usr/bin/python3").arg(job)), &[]);
    let mut leaky = Program::new("bench/leaky.c").command();
    row("C, allocating flat out", &Child::ready(leaky.arg("1000")), &[]);
}
