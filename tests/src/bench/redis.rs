//! redis-server under redis-benchmark, over a Unix socket in the server's folder.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use regex::Regex;

use super::Slice;
use crate::Child;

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
    let output = crate::run(&mut command).success().stdout;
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
    let count = || (statistic(folder, "stats", "total_commands_processed"), Instant::now());
    sleep(Duration::from_millis(100));
    let first = count();
    sleep(Duration::from_millis(milliseconds));
    let last = count();
    // The twin's clients must not finish their count with the cores to themselves.
    sleep(Duration::from_millis(50));
    (last.0 - first.0) / (last.1 - first.1).as_secs_f64()
}

/// A number from a section of `INFO`.
pub fn statistic(folder: &Path, section: &str, name: &str) -> f64 {
    let mut server = UnixStream::connect(folder.join(SOCKET)).expect("a running server");
    server.write_all(format!("INFO {section}\r\n").as_bytes()).expect("a running server");
    let value = |line: String| line.strip_prefix(name)?.strip_prefix(':')?.parse().ok();
    BufReader::new(server).lines().map_while(Result::ok).find_map(value).expect("a number")
}

pub fn shut_down(folder: &Path) {
    if let Ok(mut server) = UnixStream::connect(folder.join(SOCKET)) {
        let _ = server.write_all(b"SHUTDOWN NOSAVE\r\n");
    }
}
