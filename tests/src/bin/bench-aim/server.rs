//! Debian's redis-server under redis-benchmark, with a leak planted in a module.

use std::{process::Command, thread};

use memleak_tests::{
    Child, Program,
    bench::{Private, Table, median, pin, redis},
    is_marked,
};

use crate::outcome::{COLUMNS, GOAL, SECONDS, Watch};

const MODULE: &str = "bench/module.c";
const UNTRACED_SECONDS: u64 = 10;
/// About ten blocks a second, at the pace of a server that has a core to itself.
const EVERY: u32 = 10_000;

struct Server {
    child: Child,
    files: Private,
}

impl Server {
    fn start(fate: &str, every: u32) -> Self {
        let (files, words) = (Private::libraries(Some("libjemalloc.so.2")), redis::command_line());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg("--loadmodule").arg(Program::new(MODULE).shared().build());
        command.args([fate, &every.to_string()]).current_dir(files.folder());
        let mut child = Child::spawn(files.apply(&mut command));
        while !child.read_line().contains("ready") {}
        pin(child.pid(), 0);
        redis::run(files.folder(), 50_000.0);
        Self { child, files }
    }

    fn leaked(&self) -> f64 {
        redis::statistic(self.files.folder(), "sessions", "sessions_leaked")
    }
}

pub fn throughput() {
    let table = Table::start(&format!("redis-server. {GOAL}"), &[&["Leak"], &COLUMNS[..]].concat());
    for fate in ["rare", "hot"] {
        let [target, twin] = [(); 2].map(|()| Server::start(fate, EVERY / 2));
        let share = |seconds: u64| {
            let rate = |it: &Server| redis::rate_over(it.files.folder(), seconds * 1000);
            thread::scope(|scope| {
                let other = scope.spawn(|| rate(&twin));
                rate(&target) / other.join().expect("the twin runs")
            })
        };
        let before = share(UNTRACED_SECONDS);
        let watch = Watch::start(target.child.pid(), target.leaked());
        let traced = share(SECONDS);
        let outcome = watch.stop(target.leaked());
        let lost = 100.0 * (1.0 - 2.0 * traced / (before + share(UNTRACED_SECONDS)));
        let cells = outcome.cells(|frame| is_marked(MODULE, fate == "rare", frame), lost);
        table.row(&[vec![fate.into()], cells].concat());
    }
}

/// One server, in slices of about five seconds.
pub fn latency() {
    let table = Table::start(
        "redis-server's latency over 60 s, in ms: the median of the slices, and the worst.",
        &["Leak", "", "p99", "p99.9"],
    );
    for fate in ["rare", "hot"] {
        let server = Server::start(fate, EVERY);
        let requests = 5.0 * redis::run(server.files.folder(), 100_000.0).rate;
        let row = |name: &str| {
            let slices = [(); 12].map(|()| redis::run(server.files.folder(), requests).latencies);
            let [p99, p999] = [0, 1].map(|which| {
                let all = slices.map(|slice| slice[which]);
                format!("{:.2}, {:.2}", median(all), all.into_iter().fold(0.0, f64::max))
            });
            table.row(&[fate, name, &p99, &p999]);
        };
        row("untraced");
        let _watch = Watch::start(server.child.pid(), 0.0);
        row("traced");
    }
}
