//! Verdicts from windows, with default options, on a target that allocates flat out.
//!
//! As many targets run at once as there are cores, or `$MEMLEAK_BENCH_JOBS`.

mod watch;

use memleak_tests::{
    bench::{Table, goal, in_parallel, run_sections},
    in_pid_namespace,
};
use watch::{Case, Outcome};

const ALLOCATORS: [&str; 2] = ["glibc", "jemalloc"];
const GOAL_SECONDS: f64 = 45.0;
const GOAL_ERROR: f64 = 0.3;
const SLOW_SECONDS: f64 = 150.0;

fn main() {
    in_pid_namespace(|| run_sections(&[("leak", leak), ("slow", slow)], &[("matrix", matrix)]));
}

/// Each choice of `leaky.c` appears under both allocators.
fn leak() {
    let cases = [
        ("glibc", ""),
        ("jemalloc", ""),
        ("glibc", "in-loop same-size zeroed"),
        ("jemalloc", "in-loop by-work same-size zeroed"),
        ("glibc", "in-loop by-work unwritten"),
        ("jemalloc", "same-size unwritten"),
        ("glibc", "by-work same-size constant"),
        ("jemalloc", "in-loop constant"),
    ];
    against_goal(cases.map(|(allocator, words)| Case::new(allocator, 1000, words)).into());
}

/// Every combination: 64 runs.
fn matrix() {
    let choices: [&[&str]; 4] = [
        &["", "in-loop"],
        &["", "by-work"],
        &["", "same-size"],
        &["", "zeroed", "constant", "unwritten"],
    ];
    let programs = choices.iter().fold(vec![String::new()], |programs, choice| {
        let extend = |words| choice.iter().map(move |word| format!("{words} {word}"));
        programs.iter().flat_map(extend).collect()
    });
    let both = |words: &String| ALLOCATORS.map(|allocator| Case::new(allocator, 1000, words));
    against_goal(programs.iter().flat_map(both).collect());
}

fn against_goal(cases: Vec<Case>) {
    let table = Table::start(
        "A leak of 1,000 blocks a second. Goal: `leaking` at 45 s, its rate within 30%, and no \
         decoy ever `leaking`.",
        &["Allocator", "Program", "At 45 s", "Rate error", "First `leaking`", "Decoys", "Goal"],
    );
    in_parallel(cases, |case, _| {
        let outcome = case.watch(GOAL_SECONDS, |_| false);
        let right = outcome.verdict == "leaking" && outcome.rate_error.abs() <= GOAL_ERROR;
        table.row(&[
            case.allocator,
            &case.program(),
            &outcome.describe(),
            &format!("{:+.0}%", 100.0 * outcome.rate_error),
            &first_leaking(&outcome, GOAL_SECONDS),
            &outcome.describe_decoys(),
            goal(right && outcome.blamed.is_empty()),
        ]);
    });
}

fn slow() {
    let table = Table::start(
        "Slower leaks, each watched until it is `leaking`.",
        &["Allocator", "Blocks a second", "First `leaking`", "Verdict", "Rate error", "Decoys"],
    );
    let cases = [10, 100].map(|rate| ALLOCATORS.map(|allocator| Case::new(allocator, rate, "")));
    in_parallel(cases.into_iter().flatten().collect(), |case, _| {
        let outcome = case.watch(SLOW_SECONDS, |outcome| outcome.first_leaking.is_some());
        table.row(&[
            case.allocator,
            &case.rate.to_string(),
            &first_leaking(&outcome, SLOW_SECONDS),
            &outcome.describe(),
            &format!("{:+.0}%", 100.0 * outcome.rate_error),
            &outcome.describe_decoys(),
        ]);
    });
}

fn first_leaking(outcome: &Outcome, limit: f64) -> String {
    outcome.first_leaking.map_or(format!("not in {limit} s"), |seconds| format!("{seconds:.0} s"))
}
