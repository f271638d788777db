//! What the daemon costs: watching, counting heaps, being scraped, and outliving many targets.

use std::{
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use memleak_tests::{Child, Daemon, Program, Report, in_pid_namespace, wait_until};
use procfs::process::Process;

fn main() {
    let parts: [(&str, fn()); 4] =
        [("watch", watch), ("count", count), ("scrape", scrape), ("churn", churn)];
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    in_pid_namespace(|| {
        for (name, part) in parts {
            if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
                part();
            }
        }
    });
}

/// The daemon's own use of the machine.
struct Usage {
    cpu_seconds: f64,
    resident_mib: f64,
    /// Without the kernel's tables and the binary's own pages.
    anonymous_mib: f64,
    descriptors: usize,
}

impl Usage {
    fn of(daemon: &Daemon) -> Self {
        let process = Process::new(daemon.child.pid() as i32).expect("the daemon runs");
        let stat = process.stat().expect("its status");
        // A client's connection may be open at any one moment.
        let counts =
            (0..5).map(|_| process.fd_count().inspect(|_| sleep(Duration::from_millis(20))));
        Self {
            cpu_seconds: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
            resident_mib: (stat.rss * procfs::page_size()) as f64 / 1_048_576.0,
            anonymous_mib: process.status().ok().and_then(|it| it.rssanon).expect("its memory")
                as f64
                / 1024.0,
            descriptors: counts.flatten().min().expect("its descriptors"),
        }
    }
}

fn watch() {
    let mut sleeper = Command::new("sleep");
    sleeper.arg("600").stdin(Stdio::null());
    let sleepers: Vec<_> = (0..1980).map(|_| sleeper.spawn().expect("a process")).collect();
    let mut growers: Vec<_> = (0..20).map(|_| Program::new("daemon/service.c").start()).collect();
    for grower in &mut growers {
        grower.ask("drip 1000");
    }
    let daemon = Daemon::start(&[]);
    sleep(Duration::from_secs(12));
    let (before, began) = (Usage::of(&daemon), Instant::now());
    for _ in 0..2 {
        sleep(Duration::from_secs(15));
        daemon.get("/metrics");
    }
    let after = Usage::of(&daemon);
    let share = (after.cpu_seconds - before.cpu_seconds) / began.elapsed().as_secs_f64();
    println!("watching 2,000 processes, 20 of them growing, scraped every 15 s");
    println!("  {:.2}% of a core, {:.1} MiB resident", 100.0 * share, after.resident_mib);
    for mut sleeper in sleepers {
        let _ = (sleeper.kill(), sleeper.wait());
    }
}

/// The heaps' growth is their allocator's, so `--auto` goes on counting them and places no probes.
fn count() {
    const SETTLING: Duration = Duration::from_secs(10);
    const MEASURED: Duration = Duration::from_secs(60);
    println!("--auto counting heaps at --interval 1s, for {} s from the start", MEASURED.as_secs());
    for (heaps, blocks) in [(0, 0), (1, 5_000_000), (8, 500_000), (8, 1000)] {
        let mut targets: Vec<_> =
            (0..heaps).map(|_| Program::new("daemon/service.c").start()).collect();
        for target in &mut targets {
            target.ask(&format!("leak {blocks} 200"));
            target.ask("hoard 2000");
        }
        let daemon = Daemon::start(&["--auto", "--interval", "1s", "--exclude-name", "^bench"]);
        let (before, began) = (Usage::of(&daemon), Instant::now());
        // A census is paid for by the rest that follows it, so the first are left out of one figure.
        sleep(SETTLING);
        wait_until("each heap to be counted", || {
            daemon.get("/metrics").contains(&format!("memleak_counted_processes {heaps}\n"))
        });
        let (settled, settled_at) = (Usage::of(&daemon), Instant::now());
        sleep(MEASURED.saturating_sub(began.elapsed()));
        let after = Usage::of(&daemon);
        let share = |from: &Usage, at: Instant| {
            100.0 * (after.cpu_seconds - from.cpu_seconds) / at.elapsed().as_secs_f64()
        };
        let (whole, later) = (share(&before, began), share(&settled, settled_at));
        let report = Report::parse(&daemon.get("/api/v1/report"));
        let censuses: u64 =
            report.processes.iter().filter_map(|it| it["heap"]["censuses"].as_u64()).sum();
        assert!(!daemon.child.stderr().contains("attached to"), "{}", daemon.child.stderr());
        println!(
            "  {heaps} heaps of {blocks:>7} blocks: {whole:.2}% of a core ({later:.2}% after the first \
             censuses), {censuses} censuses, {:.1} MiB resident",
            after.resident_mib
        );
    }
}

fn scrape() {
    let mut targets: Vec<_> = (0..50).map(|_| Program::new("daemon/service.c").start()).collect();
    let pids: Vec<_> = targets.iter().map(|target| target.pid().to_string()).collect();
    let daemon = Daemon::start(&["--pid", &pids.join(","), "--exact"]);
    for target in &mut targets {
        target.ask("sites 200");
        target.ask("drip 100");
    }
    let drips = || daemon.get("/metrics").matches("function=\"drip_blocks\"").count();
    wait_until("every target's series", || drips() == 3 * targets.len());
    let (before, began) = (Usage::of(&daemon), Instant::now());
    let time = |_| {
        sleep(Duration::from_millis(10));
        let began = Instant::now();
        daemon.get("/metrics");
        began.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<_> = (0..1000).map(time).collect();
    times.sort_by(f64::total_cmp);
    let (after, text) = (Usage::of(&daemon), daemon.get("/metrics"));
    let series = text.lines().filter(|line| !line.starts_with('#')).count();
    let share = (after.cpu_seconds - before.cpu_seconds) / began.elapsed().as_secs_f64();
    println!("1,000 scrapes of 50 traced processes with 200 sites each ({series} series)");
    println!(
        "  median {:.1} ms, p99 {:.1} ms, longest {:.1} ms",
        times[499], times[989], times[999]
    );
    println!("  {:.0}% of a core, {:.1} MiB resident", 100.0 * share, after.resident_mib);
}

fn churn() {
    const WARM_UP: usize = 200;
    const TARGETS: usize = 5000;
    const AT_ONCE: usize = 4;
    let (daemon, program) = (Daemon::start(&["--exact"]), Program::new("daemon/service.c").build());
    let live_and_die = |count: usize| {
        std::thread::scope(|scope| {
            let lives = || {
                for _ in 0..count / AT_ONCE {
                    let mut target = Child::ready(&mut Command::new(&program));
                    daemon.client(&["attach", &target.pid().to_string()]);
                    target.ask("sites 10");
                    target.finish();
                }
            };
            (0..AT_ONCE).for_each(|_| drop(scope.spawn(lives)));
        });
        wait_until("the last trace to end", || {
            daemon.get("/metrics").contains("memleak_traced_processes 0")
        });
        sleep(Duration::from_secs(1));
        Usage::of(&daemon)
    };
    println!("short-lived targets, each attached to and then exiting");
    let row = |when: &str, usage: Usage| {
        let Usage { resident_mib, anonymous_mib, descriptors, .. } = usage;
        println!(
            "  {when:<18} {resident_mib:5.1} MiB resident, {anonymous_mib:4.1} anonymous, {descriptors} descriptors"
        );
    };
    row("before the first", Usage::of(&daemon));
    row(&format!("after {WARM_UP}"), live_and_die(WARM_UP));
    for half in 1..=2 {
        row(&format!("after {} more", half * TARGETS / 2), live_and_die(TARGETS / 2));
    }
    // By then the kernel programs are unloaded, and the parsed debug files closed.
    sleep(Duration::from_secs(25));
    row("25 s later", Usage::of(&daemon));
}
