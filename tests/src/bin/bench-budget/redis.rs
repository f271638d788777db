//! redis-server under redis-benchmark, over a Unix socket in the server's folder.

use std::{io::Write, os::unix::net::UnixStream, path::Path, process::Command};

use regex::Regex;

use crate::slice::Slice;

const SOCKET: &str = "redis.sock";

pub fn command_line() -> Vec<String> {
    ["redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", ""].map(String::from).into()
}

/// SET from 50 clients, on few enough keys that the data set is full after the warm-up.
pub fn run(folder: &Path, requests: f64) -> Slice {
    let mut command = Command::new("redis-benchmark");
    command.args(["-s", SOCKET, "-t", "set", "-r", "1000", "-d", "100", "--precision", "3"]);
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

pub fn shut_down(folder: &Path) {
    if let Ok(mut server) = UnixStream::connect(folder.join(SOCKET)) {
        let _ = server.write_all(b"SHUTDOWN NOSAVE\r\n");
    }
}
