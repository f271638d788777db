//! The time and memory that a census takes, and what the target loses to it.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use memleak_tests::{
    Allocator, Child, Daemon, Program, Report, Service,
    bench::{Mean, Table, goal, median, pin},
    memleak, programs_dir, run,
};
use procfs::process::Process;

/// Blocks of this size make 1 GiB.
const MANY: (u64, u64) = (5_000_000, 215);

fn large(allocator: Allocator, blocks: u64) -> Child {
    let mut target = Child::ready(&mut allocator.shared(&Program::new("holders/large.c")));
    target.ask(&format!("build {blocks} {} 0", MANY.1));
    target
}

/// The median seconds and peak MiB of five runs.
fn measure(command: &mut Command) -> [f64; 2] {
    let runs = [(); 5].map(|()| {
        let began = Instant::now();
        let pid = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(|it| it.id());
        // SAFETY: zeros are a valid `rusage`, and both places outlive the call.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (-1, std::mem::zeroed::<libc::rusage>());
            libc::wait4(pid.expect("a program") as i32, &raw mut status, 0, &raw mut usage);
            (status, usage)
        };
        assert_eq!(status, 0, "{command:?}");
        [began.elapsed().as_secs_f64(), usage.ru_maxrss as f64 / 1024.0]
    });
    [0, 1].map(|figure| median(runs.map(|run| run[figure])))
}

pub fn size() {
    let table = Table::start(
        "One census of 1 GiB in five million blocks. Goals: under 1 s and 100 MiB, and at most ten \
         times what a tenth of the blocks takes.",
        &["Tool", "Allocator", "Seconds", "Peak MiB", "Against a tenth: time, memory", "Goals"],
    );
    for allocator in Allocator::ALL.into_iter().chain([Allocator::Musl]) {
        let [tenth, whole] = [MANY.0 / 10, MANY.0].map(|blocks| {
            let target = large(allocator, blocks);
            let mut heap = memleak(&["heap", &target.pid().to_string(), "--format=json"]);
            let report = Report::parse(&run(&mut heap).success().stdout);
            assert_eq!(report.process()["heap"]["types"][0]["live_objects"], blocks);
            measure(&mut heap)
        });
        let [time, memory] = [0, 1].map(|figure| whole[figure] / tenth[figure]);
        table.row(&[
            "memleak",
            &allocator.name(),
            &format!("{:.2}", whole[0]),
            &format!("{:.0}", whole[1]),
            &format!("{time:.1}, {memory:.1}"),
            goal(whole[0] < 1.0 && whole[1] < 100.0 && time.max(memory) <= 10.0),
        ]);
    }
    let target = large(Allocator::Glibc, MANY.0);
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-p", &target.pid().to_string(), "-x"]);
    gdb.arg(programs_dir().join("bench/chunks.py"));
    assert!(run(&mut gdb).success().stdout.contains(&format!("{} chunks of 224", MANY.0)));
    let [seconds, peak] = measure(&mut gdb);
    let [seconds, peak] = [format!("{seconds:.2}"), format!("{peak:.0}")];
    table.row(&["gdb, which stops the process", "glibc", &seconds, &peak, "", ""]);
}

/// Against a twin on the same core, so that the machine's drift falls on both.
pub fn throughput() {
    let table = Table::start(
        "The service flat out, under `heap --duration` from another core. Goal: at the default pace, \
         no loss beyond noise.",
        &["Allocator", "Lost at a census a second, %", "Goal", "Lost at the fastest pace, %"],
    );
    for allocator in Allocator::ALL {
        let mut twins =
            [(); 2].map(|()| Service { rate: 0, ..Service::new(allocator, "healthy") }.start());
        twins.iter().for_each(|twin| pin(twin.pid(), 0));
        let [(usual, _), (fastest, rate)] =
            ["1s", "50ms"].map(|interval| lose(&mut twins, interval));
        let fastest = format!("{fastest}, at {rate:.0} a second");
        table.row(&[&allocator.name(), &usual.to_string(), usual.against(0.0), &fastest]);
    }
}

/// The percentage that the first twin loses to censuses, and how many it gets in a second.
fn lose(twins: &mut [Child; 2], interval: &str) -> (Mean, f64) {
    let pid = twins[0].pid().to_string();
    let mut share = || {
        let before = twins.each_mut().map(|twin| twin.ask_number("served"));
        thread::sleep(Duration::from_secs(2));
        let after = twins.each_mut().map(|twin| twin.ask_number("served"));
        (after[0] - before[0]) as f64 / (after[1] - before[1]) as f64
    };
    let (mut before, mut rates) = (share(), Vec::new());
    let lost = Mean::of((0..8).map(|_| {
        let options = ["heap", &pid, "--duration=1h", "--interval", interval, "--format=json"];
        let mut watch = Child::spawn(&mut memleak(&options));
        watch.wait_for_stderr("counting the heap");
        pin(watch.pid(), 1);
        let counted = share();
        watch.signal(libc::SIGINT);
        let report = Report::parse(&watch.finish().success().stdout);
        let [censuses, seconds] =
            [&report.process()["heap"]["censuses"], &report.process()["duration_seconds"]];
        rates.extend(censuses.as_f64().zip(seconds.as_f64()).map(|(n, time)| n / time));
        let after = share();
        100.0 * (1.0 - 2.0 * counted / (std::mem::replace(&mut before, after) + after))
    }));
    (lost, median(rates))
}

/// From the end of one census to the end of another, so that each is counted with its rest. A
/// census's threads come and go, so its share is what a daemon uses beyond a twin that takes none.
pub fn pace() {
    const CENSUSES: [u64; 2] = [2, 6];
    let pairs = [&[][..], &["--no-census"]].map(|options| {
        let (target, daemon) = (large(Allocator::Glibc, MANY.0), Daemon::start(&[]));
        daemon.client(&[&["attach", &target.pid().to_string()], options].concat());
        (daemon, target)
    });
    let taken = |(daemon, target): &(Daemon, Child)| {
        daemon.report(target.pid()).process()["heap"]["censuses"].as_u64()
    };
    let used = |(daemon, _): &(Daemon, Child)| {
        let stat = Process::new(daemon.child.pid() as i32).and_then(|it| it.stat());
        let ticks = stat.map(|stat| stat.utime + stat.stime).expect("the daemon runs");
        ticks as f64 / procfs::ticks_per_second() as f64
    };
    let [before, after] = CENSUSES.map(|censuses| {
        // Both are asked, so that both pay for answering.
        while pairs.each_ref().map(taken)[0] < Some(censuses) {
            thread::sleep(Duration::from_secs(2));
        }
        (Instant::now(), pairs.each_ref().map(used))
    });
    let seconds = (after.0 - before.0).as_secs_f64();
    let [with, without] = [0, 1].map(|twin| 100.0 * (after.1[twin] - before.1[twin]) / seconds);
    let columns =
        ["Seconds between censuses", "The daemon, % of a core", "With `--no-census`", "Goal: +2"];
    Table::start("The daemon, attached to 1 GiB in five million blocks.", &columns).row(&[
        &format!("{:.0}", seconds / (CENSUSES[1] - CENSUSES[0]) as f64),
        &format!("{with:.1}"),
        &format!("{without:.1}"),
        goal(with - without <= 2.0),
    ]);
}
