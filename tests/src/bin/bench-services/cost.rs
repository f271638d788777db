//! What a service loses, flat out, against an untraced twin on the same core.

use std::{fs, process::Command};

use memleak_tests::{
    Child, Report, Trace,
    bench::{Table, lost_to},
    servers::Prefork,
};
use procfs::{Current, Uptime, process::Process};

const BUDGET_PERCENT: f64 = 2.0;

fn twins(prefork: Prefork) -> [Child; 2] {
    let server = prefork.command();
    let mut pinned = Command::new("taskset");
    pinned.arg("1").arg(server.get_program()).args(server.get_args());
    [(); 2].map(|()| Child::ready(&mut pinned))
}

fn workers_of(pid: u32) -> Vec<String> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).expect("procfs");
    children.split_whitespace().map(String::from).collect()
}

/// With memleak's own share of a core so far, in per cent, and its peak in MiB.
fn stop(trace: Trace) -> (Report, [String; 2]) {
    let own = Process::new(trace.child.pid() as i32).expect("memleak runs");
    let (stat, status) = (own.stat().expect("procfs"), own.status().expect("procfs"));
    let now = Uptime::current().expect("procfs").uptime * procfs::ticks_per_second() as f64;
    let share = (stat.utime + stat.stime) as f64 / (now - stat.starttime as f64);
    (trace.stop(), [format!("{:.0}", 100.0 * share), (status.vmhwm.unwrap_or(0) >> 10).to_string()])
}

pub fn workers() {
    let columns = [
        "Workers",
        "Life",
        "Throughput lost, %",
        "Verdict",
        "memleak, % of a core",
        "MiB",
        "Goal ≤ 2%",
    ];
    let table = Table::start("A prefork server that leaks, under `trace --tree`.", &columns);
    for (workers, life_ms) in [(4, 0), (4, 8000), (200, 0), (200, 8000)] {
        let mut both = twins(Prefork { workers, life_ms, rate: 0, ..Prefork::default() });
        let start = |pid: u32| Trace::start(|it| _ = it.args(["--tree", &pid.to_string()]));
        let (lost, (report, [share, peak])) = lost_to(&mut both, start, stop);
        table.row(&[
            &*workers.to_string(),
            if life_ms == 0 { "endless" } else { "8 s" },
            &lost.to_string(),
            report.service()["verdict"].as_str().expect("a verdict"),
            &share,
            &peak,
            lost.against(BUDGET_PERCENT),
        ]);
    }
}

pub fn crowd() {
    let columns = ["Processes traced", "Throughput lost, %", "Its line", "Goal ≤ 2%"];
    let title = "One busy process that leaks, while quiet ones on the same libc are traced too.";
    let table = Table::start(title, &columns);
    let busy = Prefork { workers: 1, life_ms: 0, rate: 0, ..Prefork::default() };
    for count in [1, 16, 64] {
        let quiet = Prefork { workers: count - 1, rate: 1, leaks: 0, ..busy }.start();
        let mut both = twins(busy);
        let pids = [workers_of(quiet.pid()), workers_of(both[0].pid())].concat();
        let start = |_| {
            let mut trace = Trace::start(|it| _ = it.args(["-p", &pids.join(",")]));
            pids.iter()
                .for_each(|pid| _ = trace.child.wait_for_stderr(&format!("attached to {pid}")));
            trace
        };
        let (lost, report) = lost_to(&mut both, start, Trace::stop);
        let process = report.process_with(pids[pids.len() - 1].parse().expect("a PID"));
        let is_named = process.findings("leaking").iter().any(|it| it.frame.is("audit"));
        let line = if is_named { "named" } else { "not named" };
        table.row(&[&count.to_string(), &lost.to_string(), line, lost.against(BUDGET_PERCENT)]);
    }
}
