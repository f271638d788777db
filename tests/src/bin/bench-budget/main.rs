//! Throughput lost to memleak's defaults, beside `--exact` and two other tools.

mod pairs;
mod shared_core;
mod sqlite;
mod workload;

use memleak_tests::{
    Trace,
    bench::{EXACT, Mean, Slice, Table, Tool, median, run_sections},
};
use pairs::{Pair, Peer};
use workload::Workload;

const BUDGET_PERCENT: f64 = 2.0;

fn main() {
    run_sections(
        &[
            ("loop", || compare("malloc loop, one thread", Workload::Loop(1))),
            ("threads", || compare("malloc loop, two threads", Workload::Loop(2))),
            ("redis", || compare("redis-server", Workload::Redis)),
            ("python", || compare("python3", Workload::Python)),
            ("sqlite", || compare("sqlite3", Workload::Sqlite)),
            ("pool", pool),
            ("links", links),
            ("stalls", stalls),
        ],
        &[],
    );
}

fn compare(name: &str, workload: Workload) {
    let defaults = pairs::alternate(workload, &[], 6, 2000);
    let rate = median(defaults.iter().map(|pair| pair.untraced.rate));
    let details = match workload {
        Workload::Redis => ["p99, ms", "p99.9, ms"],
        _ => ["Lost in stalls, %", "Longest stall, ms"],
    };
    let table = Table::start(
        &format!("{name}: {rate:.0} {} a second untraced.", workload.unit()),
        &[
            "",
            "Throughput lost, %",
            details[0],
            details[1],
            "memleak reports, % (probes in, %)",
            "Goal ≤ 2%",
        ],
    );
    let row = |name: &str, lost: &str, slices: Vec<&Slice>, stalled: &str, last: [&str; 2]| {
        let [first, second] = match workload {
            Workload::Redis => [0, 1].map(|which| {
                format!("{:.2}", median(slices.iter().map(|slice| slice.latencies[which])))
            }),
            _ if stalled.is_empty() => Default::default(),
            _ => [stalled.to_owned(), longest_stall(slices)],
        };
        table.row(&[name, lost, &first, &second, last[0], last[1]]);
    };
    let traced = |pairs| <[Pair]>::iter(pairs).map(|pair| &pair.traced).collect();
    row("untraced", "", defaults.iter().map(|pair| &pair.untraced).collect(), "0", ["", ""]);
    let (lost, stalled) = (shared_core::lost(workload, &[], 8, 6000), stalled(&defaults));
    let last = [reported(&defaults), lost.against(BUDGET_PERCENT).to_owned()];
    row(
        "memleak",
        &lost.to_string(),
        traced(&defaults),
        &stalled.to_string(),
        [&last[0], &last[1]],
    );

    let peers = [
        ("memleak `--exact`", Peer::Attached(EXACT)),
        ("memleak-bpfcc", Peer::Attached(Tool::Bpfcc)),
        ("heaptrack", Peer::Heaptrack),
    ];
    for (name, peer) in peers {
        let Some(pairs) = pairs::twins(workload, peer) else {
            table.row(&[name, "can't attach", "", "", "", ""]);
            continue;
        };
        let slowdown = median(pairs.iter().map(|pair| pair.untraced.rate / pair.traced.rate));
        let lost = format!("{} ({slowdown:.1} times as slow)", self::lost(&pairs));
        row(name, &lost, pairs.iter().map(|pair| &pair.traced).collect(), "", ["", ""]);
    }
}

/// More busy threads than cores.
fn pool() {
    let lost = shared_core::lost(Workload::Loop(16), &[], 8, 6000);
    Table::start("malloc loop, sixteen threads.", &["Throughput lost, %", "Goal ≤ 2%"])
        .row(&[&lost.to_string(), lost.against(BUDGET_PERCENT)]);
}

/// What older kernels get. Perf-event links make rare windows, so their traces are long.
fn links() {
    let columns = ["Links", "Throughput lost, %", "Goal ≤ 2%"];
    let table = Table::start("The malloc loop with defaults, by kind of link.", &columns);
    for (links, count, milliseconds) in [("multi", 6, 6000), ("perf", 4, 60_000)] {
        let env = [("MEMLEAK_LINKS", links)];
        let lost = shared_core::lost(Workload::Loop(1), &env, count, milliseconds);
        table.row(&[links, &lost.to_string(), lost.against(BUDGET_PERCENT)]);
    }
}

/// The loop is idle as memleak attaches, so this is the longest that a sudden burst is slowed.
fn stalls() {
    let columns = ["Links", "Median, ms", "Longest of five"];
    let table = Table::start("The malloc loop's stall in its first window.", &columns);
    let mut target = Workload::Loop(1).start(false);
    for links in ["session", "multi", "perf"] {
        let stalls = [(); 5].map(|()| {
            let trace = Trace::attach_with(target.pid(), &[], &[("MEMLEAK_LINKS", links)]);
            let stall = target.run(1500).longest_stall;
            trace.stop();
            stall
        });
        let [usual, longest] = [median(stalls), stalls.into_iter().fold(0.0, f64::max)];
        table.row(&[links, &format!("{usual:.0}"), &format!("{longest:.0}")]);
    }
}

fn lost(pairs: &[Pair]) -> Mean {
    Mean::of(pairs.iter().map(|pair| 100.0 * (1.0 - pair.traced.rate / pair.untraced.rate)))
}

fn stalled(pairs: &[Pair]) -> Mean {
    Mean::of(pairs.iter().map(|pair| 100.0 * (pair.traced.stalled - pair.untraced.stalled)))
}

fn longest_stall(slices: Vec<&Slice>) -> String {
    format!("{:.0}", slices.iter().map(|slice| slice.longest_stall).fold(0.0, f64::max))
}

fn reported(pairs: &[Pair]) -> String {
    let [overhead, observed] = [0, 1]
        .map(|which| Mean::of(pairs.iter().filter_map(|pair| Some(100.0 * pair.reported?[which]))));
    format!("{overhead} ({:.1})", observed.value)
}
