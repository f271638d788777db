//! Debian's redis-server, set against its own count of its memory.

use std::{
    io::{BufRead, BufReader, Write},
    ops::Range,
    os::unix::net::UnixStream,
    process::Command,
    time::{Duration, Instant},
};

use memleak_tests::{Child, Report, Site, Trace, wait_for};

const KEYS_PER_STEP: usize = 20;

struct Redis {
    server: Child,
    socket: BufReader<UnixStream>,
    value_bytes: usize,
    _folder: tempfile::TempDir,
}

impl Redis {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let mut command = Command::new("redis-server");
        command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(&path).current_dir(&folder);
        // On a loaded machine the log of slow commands would fill, and that is real growth.
        command.args(["--slowlog-max-len", "0"]);
        let server = Child::spawn(&mut command);
        let socket = BufReader::new(wait_for("redis", || UnixStream::connect(&path).ok()));
        socket.get_ref().set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        Self { server, socket, value_bytes: 500, _folder: folder }
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.socket.read_line(&mut line).unwrap() > 0, "redis hung up");
        line.trim_end().to_owned()
    }

    fn set(&mut self, keys: Range<usize>) {
        let value = "v".repeat(self.value_bytes);
        let commands: String =
            keys.clone().map(|key| format!("SET key:{key} {value}\r\n")).collect();
        self.socket.get_mut().write_all(commands.as_bytes()).unwrap();
        keys.for_each(|_| assert_eq!(self.line(), "+OK"));
    }

    fn used_memory(&mut self) -> f64 {
        self.socket.get_mut().write_all(b"INFO memory\r\nPING\r\n").unwrap();
        let lines: Vec<_> =
            std::iter::repeat_with(|| self.line()).take_while(|line| line != "+PONG").collect();
        lines.iter().find_map(|line| line.strip_prefix("used_memory:")?.parse().ok()).unwrap()
    }

    /// Traces 40 intervals of steps. Returns the report, and the growth in `used_memory`.
    fn trace(&mut self, first_key: impl Fn(usize) -> usize) -> (Report, f64) {
        let trace = Trace::attach(self.server.pid(), &["--exact", "--interval", "400ms"]);
        let (before, began) = (self.used_memory(), Instant::now());
        for step in 0..800 {
            std::thread::sleep(
                Duration::from_millis(20 * step as u64).saturating_sub(began.elapsed()),
            );
            self.set(first_key(step)..first_key(step) + KEYS_PER_STEP);
        }
        let growth = self.used_memory() - before;
        (trace.stop(), growth)
    }
}

#[test]
fn rewriting_the_same_keys_is_no_leak() {
    let mut redis = Redis::start();
    (0..100).for_each(|step| redis.set(step * KEYS_PER_STEP..(step + 1) * KEYS_PER_STEP));
    let (report, _) = redis.trace(|step| step % 100 * KEYS_PER_STEP);
    let process = report.process();
    assert!(process.live_bytes > 2000 * 500, "{}", process.summary());
    assert!(process.sites.iter().all(|site| site.verdict != "leaking"), "{}", process.summary());
}

#[test]
fn keys_rewritten_only_once_are_no_leak_since_the_process_does_not_grow() {
    let mut redis = Redis::start();
    (0..800).for_each(|step| redis.set(step * KEYS_PER_STEP..(step + 1) * KEYS_PER_STEP));
    let (report, _) = redis.trace(|step| step * KEYS_PER_STEP);
    let process = report.process();
    assert_eq!(process.sites[0].verdict, "suspect", "{}", process.summary());
}

/// A figure of the leaking sites, as a share of the growth in `used_memory`.
fn share_found(value_bytes: usize, figure: fn(&Site) -> u64) -> f64 {
    let (report, growth) =
        Redis { value_bytes, ..Redis::start() }.trace(|step| step * KEYS_PER_STEP);
    let process = report.process();
    let leaking = process.sites.iter().filter(|site| site.verdict == "leaking");
    let found = leaking.map(figure).sum::<u64>() as f64;
    eprintln!("found {found}; used_memory grew by {growth}\n{}", process.summary());
    found / growth
}

#[test]
fn added_keys_are_found_and_sized() {
    assert!((0.85..1.15).contains(&share_found(500, |site| site.live_bytes)));
}

#[test]
fn small_keys_are_sized_with_the_allocators_rounding() {
    let footprint = |site: &Site| site["live_footprint_bytes"].as_u64().unwrap();
    assert!((0.85..1.15).contains(&share_found(3, footprint)));
}
