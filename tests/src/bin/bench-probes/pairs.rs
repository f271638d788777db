//! The cost of one allocation and its free, under each tool.

use std::thread;

use memleak_tests::{
    Trace,
    bench::{EMPTY, EMPTY_RETURN, EXACT, SAMPLED, Table, Tool, goal, median},
};

use crate::target::{Build, DEEP, GLIBC, SHALLOW, Target};

const ROUNDS: usize = 15;
const TOOLS: [Tool; 6] = [Tool::Untraced, EMPTY, EMPTY_RETURN, SAMPLED, EXACT, Tool::Bpfcc];

pub fn glibc() {
    compare(&[
        ("glibc", GLIBC, SHALLOW),
        ("glibc, 20 frames", GLIBC, DEEP),
        ("glibc, 60 frames", GLIBC, 3 * DEEP),
    ]);
}

pub fn allocators() {
    let [jemalloc, tcmalloc, mimalloc] =
        ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"].map(Some);
    // Over glibc, operator new only calls malloc. The others implement it themselves.
    compare(&[
        ("musl", Build::StaticMusl, SHALLOW),
        ("jemalloc", Build::C(jemalloc), SHALLOW),
        ("jemalloc, `new`", Build::Cpp(jemalloc), SHALLOW),
        ("tcmalloc", Build::C(tcmalloc), SHALLOW),
        ("tcmalloc, `new`", Build::Cpp(tcmalloc), SHALLOW),
        ("mimalloc", Build::C(mimalloc), SHALLOW),
        ("mimalloc, `new`", Build::Cpp(mimalloc), SHALLOW),
    ]);
}

/// By tool, the time of a pair in each round. Every tool has its own target, and they take turns.
fn measure(build: Build, frames: u32) -> [Vec<f64>; 6] {
    let mut traced = TOOLS.map(|tool| {
        // It takes seconds to start, and then fails on most other allocators.
        if matches!(tool, Tool::Bpfcc) && !matches!(build, GLIBC) {
            return None;
        }
        let mut target = Target::start(build);
        let attached = tool.attach(target.child.pid(), &target.files)?;
        target.time_pair(frames);
        Some((attached, target))
    });
    let mut times = TOOLS.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (traced, times) in traced.iter_mut().zip(&mut times) {
            times.extend(traced.as_mut().map(|(_, target)| target.time_pair(frames)));
        }
    }
    // Closing links is slow, and mostly waiting.
    thread::scope(|scope| traced.map(|traced| _ = scope.spawn(|| drop(traced))));
    times
}

fn compare(rows: &[(&str, Build, u32)]) {
    let table = Table::start(
        "Nanoseconds for a pair: the median, and half the range of the middle half.",
        &["", "Untraced", "Empty", "Empty, with return", "Sampled", "Exact", "memleak-bpfcc"],
    );
    let measured: Vec<_> = rows
        .iter()
        .map(|&(name, build, frames)| {
            let times = measure(build, frames);
            table.row(&[&[name.to_owned()], &times.clone().map(summary)[..]].concat());
            (name, times)
        })
        .collect();
    let table = Table::start(
        "Ratios: the median over rounds.",
        &[
            "",
            "Sampled / empty (goal ≤ 1.15)",
            "Exact / empty with return (goal ≤ 1.6)",
            "Exact / empty",
            "memleak-bpfcc / exact (goal ≥ 5)",
        ],
    );
    let ratio = |over: &[f64], under: &[f64]| median(over.iter().zip(under).map(|(a, b)| a / b));
    let judged = |ratio: f64, met: fn(f64) -> bool| format!("{ratio:.2}, {}", goal(met(ratio)));
    for (name, [_, empty, empty_return, sampled, exact, bpfcc]) in &measured {
        table.row(&[
            name.to_string(),
            judged(ratio(sampled, empty), |ratio| ratio <= 1.15),
            judged(ratio(exact, empty_return), |ratio| ratio <= 1.6),
            format!("{:.2}", ratio(exact, empty)),
            if bpfcc.is_empty() { "-".into() } else { judged(ratio(bpfcc, exact), |r| r >= 5.0) },
        ]);
    }
}

fn summary(mut times: Vec<f64>) -> String {
    if times.is_empty() {
        return "-".into();
    }
    times.sort_by(f64::total_cmp);
    let [low, middle, high] = [1, 2, 3].map(|quarter| times[quarter * times.len() / 4]);
    format!("{middle:.0} ± {:.0}", (high - low) / 2.0)
}

/// The kernel keeps one list of tracers for each probed instruction of a file.
pub fn crowd() {
    let table = Table::start(
        "Nanoseconds in one busy process, while idle ones on the same libc are traced too.",
        &[
            "Processes traced",
            "Sampled, a pair",
            "Sampled, a call",
            "Exact, a pair",
            "Exact, a call",
        ],
    );
    for count in [1, 4, 16, 64] {
        let mut target = Target::start(GLIBC);
        let others: Vec<_> = (1..count).map(|_| target.sibling()).collect();
        let pids: Vec<_> =
            others.iter().chain([&target.child]).map(|child| child.pid().to_string()).collect();
        let mut cells = vec![count.to_string()];
        for tool in [SAMPLED, EXACT] {
            let Tool::Memleak(options, _) = tool else { unreachable!() };
            let mut trace = Trace::start(|run| _ = run.args(["-p", &pids.join(",")]).args(options));
            for pid in &pids {
                trace.child.wait_for_stderr(&format!("attached to {pid}"));
            }
            let times: Vec<_> = (0..ROUNDS).map(|_| target.time_pair(SHALLOW)).collect();
            cells.extend([summary(times.clone()), format!("{:.0}", median(times) / 2.0)]);
            trace.stop();
        }
        table.row(&cells);
    }
}
