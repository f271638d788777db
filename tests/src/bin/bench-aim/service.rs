//! The service of `drive.h`, in three languages.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use memleak_tests::{
    Allocator, Child, Service,
    bench::{Slice, Table, goal, in_parallel, pin},
};

use crate::outcome::{COLUMNS, GOAL, SECONDS, Watch};

const UNTRACED_SECONDS: u64 = 6;

fn cases(rate: u32, fates: &[&'static str]) -> Vec<Service> {
    let mut cases = Vec::new();
    for language in ["c", "cpp", "rs"] {
        for allocator in [Allocator::Glibc, Allocator::Jemalloc] {
            cases.extend(fates.iter().map(|&fate| Service { language, allocator, rate, fate }));
        }
    }
    cases
}

fn labels(case: Service) -> Vec<String> {
    let language = match case.language {
        "c" => "C",
        "cpp" => "C++",
        _ => "Rust",
    };
    vec![language.into(), case.allocator.name()]
}

/// `lost` measures the target against its twin, over so many seconds.
fn leaks(title: &str, rate: u32, lost: fn(&mut [Child; 2], u64) -> f64) {
    let columns = [&["Language", "Allocator", "Leak"], &COLUMNS[..]].concat();
    let table = Table::start(&format!("{title} {GOAL}"), &columns);
    in_parallel(cases(rate, &["rare", "hot"]), |case, core| {
        let mut both = [case.start(), case.start()];
        both.iter().for_each(|it| pin(it.pid(), core));
        let before = lost(&mut both, UNTRACED_SECONDS);
        let watch = Watch::start(both[0].pid(), both[0].ask_number("leaked") as f64);
        let traced = lost(&mut both, SECONDS);
        let outcome = watch.stop(both[0].ask_number("leaked") as f64);
        // Twins differ a little by where their memory lies.
        let lost = 100.0 * (traced - (before + lost(&mut both, UNTRACED_SECONDS)) / 2.0);
        let cells = outcome.cells(|frame| case.is_culprit(frame), lost);
        table.row(&[labels(case), vec![case.fate.into()], cells].concat());
    });
}

/// It keeps its pace, so what it loses is processor time, as a share of the clock's.
pub fn paced() {
    leaks("At 20,000 requests a second.", 20_000, |both, seconds| {
        let used = |it: &Child| {
            let tasks = procfs::process::Process::new(it.pid() as i32).and_then(|it| it.tasks());
            let tasks = tasks.expect("a running target").flatten();
            tasks.map(|task| task.schedstat().expect("its times").sum_exec_runtime).sum::<u64>()
        };
        let lead = || (used(&both[0]) as f64 - used(&both[1]) as f64) / 1e9;
        let (first, start) = (lead(), Instant::now());
        sleep(Duration::from_secs(seconds));
        (lead() - first) / start.elapsed().as_secs_f64()
    });
}

pub fn flat_out() {
    leaks("Flat out, ten blocks a second.", 0, |both, seconds| {
        let mut served = || both.each_mut().map(|it| it.ask_number("served") as f64);
        let first = served();
        sleep(Duration::from_secs(seconds));
        let last = served();
        1.0 - (last[0] - first[0]) / (last[1] - first[1])
    });
}

pub fn healthy() {
    let table = Table::start(
        "With no leak, for 60 s. Goal: nothing is `leaking`.",
        &["Language", "Allocator", "Requests a second", "Verdict", "Goal"],
    );
    in_parallel([20_000, 0].map(|rate| cases(rate, &["healthy"])).concat(), |case, _| {
        let target = case.start();
        let watch = Watch::start(target.pid(), 0.0);
        sleep(Duration::from_secs(SECONDS));
        let process = watch.stop(0.0).process;
        let verdict = process["verdict"].as_str().expect("a verdict");
        let pace = if case.rate == 0 { "flat out" } else { "20,000" };
        let cells = [pace, verdict, goal(verdict != "leaking")].map(String::from);
        table.row(&[labels(case), cells.into()].concat());
    });
}

/// The target has a core to itself.
pub fn stalls() {
    let table = Table::start(
        "Stalls of the C++ service, flat out, in 60 s. Goal: none over 1 ms.",
        &["Leak", "", "Stalls over 1 ms", "Longest, ms"],
    );
    for fate in ["rare", "hot"] {
        let mut target = Service { rate: 0, ..Service::new(Allocator::Glibc, fate) }.start();
        let pid = target.pid();
        pin(pid, 0);
        let mut row = |name: &str| {
            let ticks = target.ask(&format!("ticks {}", SECONDS * 1000));
            let ticks = ticks.split_whitespace().map(|tick| tick.parse().expect("a time"));
            let slice = Slice::from_ticks(&[ticks.collect()], 1.0);
            let figures = [slice.long_stalls.to_string(), format!("{:.1}", slice.longest_stall)];
            table.row(&[fate, name, &figures[0], &figures[1]]);
        };
        row("untraced");
        let watch = Watch::start(pid, 0.0);
        pin(watch.trace.child.pid(), 1);
        row("traced");
    }
}
