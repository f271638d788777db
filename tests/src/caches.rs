//! Caches with a cap of 20 MB, which take half a minute to fill and then keep turning over.

use std::{
    io::{self, Write},
    os::unix::net::UnixStream,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{Child, wait_for};

const VALUE_BYTES: usize = 3000;
const PACE: Duration = Duration::from_millis(5);

pub struct Cache {
    pub server: Child,
    _folder: TempDir,
}

impl Cache {
    pub fn redis() -> Self {
        let line = "redis-server --port 0 --unixsocket socket --maxmemory 20mb \
                    --maxmemory-policy allkeys-lru --save 999999 999999";
        Self::start(line, |key, value| format!("SET {key} {value}\r\n"))
    }

    pub fn memcached() -> Self {
        let line = "memcached -u root -m 20 -s socket";
        Self::start(line, |key, value| format!("set {key} 0 0 {VALUE_BYTES}\r\n{value}\r\n"))
    }

    fn start(line: &str, request: fn(u64, &str) -> String) -> Self {
        let (folder, mut words) = (tempfile::tempdir().expect("a folder"), line.split_whitespace());
        let mut command = Command::new(words.next().expect("a program"));
        let server = Child::spawn(command.args(words).current_dir(&folder));
        let mut stream = wait_for(line, || UnixStream::connect(folder.path().join("socket")).ok());
        let mut answers = stream.try_clone().expect("a descriptor");
        thread::spawn(move || io::copy(&mut answers, &mut io::sink()));
        thread::spawn(move || {
            let (value, start) = ("x".repeat(VALUE_BYTES), Instant::now());
            (1..u32::MAX).try_for_each(|key| {
                thread::sleep((start + PACE * key).saturating_duration_since(Instant::now()));
                stream.write_all(request(key.into(), &value).as_bytes())
            })
        });
        Self { server, _folder: folder }
    }
}
