//! redis-server under redis-benchmark, over a Unix socket in the server's folder.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use memleak_tests::Child;
use regex::Regex;

use crate::slice::Slice;

const SOCKET: &str = "redis.sock";
/// SET from 50 clients, on few enough keys that the data set is full after the warm-up.
const LOAD: [&str; 8] = ["-s", SOCKET, "-t", "set", "-r", "1000", "-d", "100"];

pub fn command_line() -> Vec<String> {
    ["redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", ""].map(String::from).into()
}

pub fn run(folder: &Path, requests: f64) -> Slice {
    let mut command = Command::new("redis-benchmark");
    command.args(LOAD).args(["--precision", "3"]);
    command.args(["-n", &format!("{:.0}", requests.max(1000.0))]).current_dir(folder);
    let output = memleak_tests::run(&mut command).success().stdout;
    let pattern = |text| Regex::new(text).expect("a valid pattern");
    let number = |text: &str| text.parse::<f64>().expect("a number");
    let rate = pattern(r"throughput summary: ([\d.]+)").captures(&output).expect("a summary");
    let steps = pattern(r"([\d.]+)% <= ([\d.]+) milliseconds");
    let latency = |percent| {
        let beyond = steps.captures_iter(&output).filter(|step| number(&step[1]) >= percent);
        beyond.map(|step| number(&step[2])).fold(f64::NAN, f64::min)
    };
    Slice { rate: number(&rate[1]), latencies: [99.0, 99.9].map(latency), ..Slice::default() }
}

/// Commands a second by the server's own count, under clients on the second core.
pub fn rate_over(folder: &Path, milliseconds: u64) -> f64 {
    let mut command = Command::new("taskset");
    command.args(["2", "redis-benchmark", "-q", "-n", "1000000000"]).args(LOAD);
    let _clients = Child::spawn(command.current_dir(folder));
    let count = || {
        let mut server = UnixStream::connect(folder.join(SOCKET)).expect("a running server");
        server.write_all(b"INFO stats\r\n").expect("a running server");
        let total = |line: String| line.strip_prefix("total_commands_processed:")?.parse().ok();
        let total: Option<f64> =
            BufReader::new(server).lines().map_while(Result::ok).find_map(total);
        (total.expect("a count"), Instant::now())
    };
    sleep(Duration::from_millis(100));
    let first = count();
    sleep(Duration::from_millis(milliseconds));
    let last = count();
    // The twin's clients must not finish their count with the cores to themselves.
    sleep(Duration::from_millis(50));
    (last.0 - first.0) / (last.1 - first.1).as_secs_f64()
}

pub fn shut_down(folder: &Path) {
    if let Ok(mut server) = UnixStream::connect(folder.join(SOCKET)) {
        let _ = server.write_all(b"SHUTDOWN NOSAVE\r\n");
    }
}
