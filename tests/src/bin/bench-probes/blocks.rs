//! Time and memory as live blocks multiply.

use std::{collections::BTreeMap, fs, thread::sleep, time::Duration};

use memleak_tests::{
    Trace,
    bench::{Table, goal, median},
};
use procfs::process::Process;

use crate::target::{GLIBC, SHALLOW, Target};

const MIB: f64 = 1_048_576.0;
const CEILING: f64 = 256.0 * MIB;
/// Blocks for each command, so that a slow machine still answers in time.
const STEP: u32 = 100_000;

pub fn run() {
    let table = Table::start(
        "Live blocks of 64 bytes. Goals: `--exact` stays under 100 MiB plus 150 bytes a block, and \
         adaptive sampling under 256 MiB.",
        &[
            "Mode",
            "Live blocks",
            "Reported",
            "Lost events",
            "ns a pair",
            "ns a kept block",
            "memleak's CPU, ns a kept block",
            "Peak MiB",
            "Bytes a block",
            "Goal",
        ],
    );
    let modes = [("exact", &["--exact"][..]), ("adaptive", &["--overhead-budget", "off"])];
    for (mode, options) in modes {
        let mut idle = None;
        for blocks in [0, 1_000_000, 10_000_000] {
            let (mut cells, peak) = measure(options, blocks);
            let per_block = (peak - *idle.get_or_insert(peak)) / f64::from(blocks);
            let limit =
                if mode == "exact" { 100.0 * MIB + 150.0 * f64::from(blocks) } else { CEILING };
            cells.insert(0, mode.to_owned());
            cells.extend([
                format!("{:.0}", peak / MIB),
                whole(per_block),
                goal(peak < limit).into(),
            ]);
            table.row(&cells);
        }
    }
}

/// The cells from "Live blocks" to memleak's CPU, and its peak bytes.
fn measure(options: &[&str], blocks: u32) -> (Vec<String>, f64) {
    let mut target = Target::start(GLIBC);
    let mut trace = Trace::attach(target.child.pid(), options);
    let memleak = Process::new(trace.child.pid() as i32).expect("memleak runs");
    let before = cpu_nanoseconds(&memleak);
    let holding: f64 =
        (0..blocks / STEP).map(|_| target.ask(&format!("hold {STEP}")).nanoseconds).sum();
    let cpu = cpu_nanoseconds(&memleak) - before;
    let pair = median((0..15).map(|_| target.time_pair(SHALLOW)));

    // The peak may come with the report, and is gone from procfs once memleak exits.
    let (maps, mapped, mut resident) = (map_bytes(trace.child.pid()), mapped_bytes(&memleak), 0);
    trace.child.signal(libc::SIGINT);
    while let Some(kib) = memleak.status().ok().and_then(|status| status.vmhwm) {
        resident = 1024 * kib;
        sleep(Duration::from_millis(1));
    }
    let report = trace.finish();
    let process = report.process();
    let counts = [blocks.into(), process.live_objects, process.lost_events];
    let times = [pair, holding / f64::from(blocks), cpu / f64::from(blocks)].map(whole);
    ([counts.map(|count| count.to_string()), times].concat(), (resident - mapped + maps) as f64)
}

fn whole(figure: f64) -> String {
    if figure.is_finite() { format!("{figure:.0}") } else { "-".into() }
}

fn cpu_nanoseconds(process: &Process) -> f64 {
    let stat = process.stat().expect("memleak runs");
    1e9 * (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
}

/// What BPF maps add to resident memory, where the ring, being mapped twice, counts twice.
fn mapped_bytes(process: &Process) -> u64 {
    let mappings = process.smaps().expect("memleak runs").into_iter();
    let of_maps = mappings.filter(|mapping| format!("{:?}", mapping.pathname).contains("bpf-map"));
    of_maps.map(|mapping| mapping.extension.map["Rss"]).sum()
}

/// The kernel's memory for a process's BPF maps.
fn map_bytes(pid: u32) -> u64 {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo")).expect("memleak runs");
    let maps = descriptors.flatten().filter_map(|entry| {
        let text = fs::read_to_string(entry.path()).ok()?;
        let field = |name| {
            text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok())
        };
        Some((field("map_id:")?, field("memlock:")?))
    });
    maps.collect::<BTreeMap<_, _>>().values().sum()
}
