//! A census agrees with what the allocator and the program itself count.

use std::{fs, os::unix::net::UnixStream, process::Command};

use memleak_tests::{Allocator, Child, Process, Program, run, wait_for};

use crate::census;

/// Threads that stay and threads that exit, blocks of all sizes, and frees by another thread.
const MIXED: [&str; 8] = [
    "fill 4 20000",
    "hand 2 10000",
    "leave 2 10000",
    "keep 40 300000",
    "keep 4 3000000",
    "keep 2 40000000",
    "keep 100 256 256",
    "drop",
];

/// What a program says of its heap.
struct Counted {
    blocks: f64,
    usable_bytes: f64,
    /// By the allocator's statistics. musl and mimalloc's release builds keep none.
    allocated_bytes: Option<f64>,
}

impl Counted {
    fn parse(line: &str) -> Self {
        let figures: Vec<f64> = line.split(' ').map(|word| word.parse().expect(line)).collect();
        let allocated_bytes = Some(figures[2]).filter(|&bytes| bytes > 0.0);
        Self { blocks: figures[0], usable_bytes: figures[1], allocated_bytes }
    }

    /// With the headers.
    fn bytes(&self, allocator: Allocator) -> f64 {
        match allocator {
            Allocator::Glibc => self.usable_bytes + 8.0 * self.blocks,
            Allocator::Musl => self.usable_bytes * (1.0 + rounding(allocator)),
            _ => self.usable_bytes,
        }
    }
}

/// musl tells a program only the size that it asked for, and rounds that up by about this share.
fn rounding(allocator: Allocator) -> f64 {
    if allocator == Allocator::Musl { 0.07 } else { 0.0 }
}

fn mixed() -> Program {
    Program::new("census/mixed.c")
}

#[track_caller]
fn figure(process: &Process, allocator: Allocator, name: &str) -> f64 {
    let mut heaps = process["heap"]["allocators"].as_array().into_iter().flatten();
    let heap = heaps.find(|heap| heap["name"] == allocator.name());
    heap.unwrap_or_else(|| panic!("no heap: {:?}", process.warnings))[name].as_f64().unwrap()
}

fn objects(process: &Process) -> f64 {
    process["heap"]["used_objects"].as_f64().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected, "{found}, expected {expected}");
}

fn assert_agrees(allocator: Allocator, pid: u32, counted: &Counted) -> Process {
    let process = census(pid, &[]);
    assert!(process["heap"]["unread_bytes"] == 0, "{:?}", process.warnings);
    let used = figure(&process, allocator, "used_bytes");
    assert_near(used, counted.bytes(allocator), 0.01 + rounding(allocator));
    assert_near(objects(&process), counted.blocks, 0.001);
    match (allocator, counted.allocated_bytes) {
        (Allocator::Mimalloc | Allocator::Musl, None) => {}
        // It counts what waits in threads' caches as allocated.
        (Allocator::Jemalloc, Some(bytes)) => {
            assert_eq!(used + figure(&process, allocator, "cached_bytes"), bytes);
        }
        // Of what is cached, it counts the threads' caches but not the fast bins.
        (Allocator::Glibc, Some(bytes)) => {
            let most = used + figure(&process, allocator, "cached_bytes");
            assert_near(bytes.clamp(used, most), bytes, 0.01);
        }
        (_, bytes) => assert_near(used, bytes.expect("statistics"), 0.01),
    }
    process
}

fn at_rest(allocator: Allocator, mut command: Command) {
    // A thread with no cache looks like one whose cache can't be read.
    let has_caches = command.get_envs().all(|(_, value)| value != Some("tcache:false".as_ref()));
    let mut target = Child::ready(&mut command);
    MIXED.iter().for_each(|command| assert_eq!(target.ask(command), "ok"));
    let counted = Counted::parse(&target.ask("count"));
    let process = assert_agrees(allocator, target.pid(), &counted);
    assert!(process["heap"]["exact"] == true || !has_caches, "{:?}", process.warnings);
}

/// Every block is replaced many times during one census, so each part of the heap is seen at
/// another moment. The number of blocks stays the same, while their sizes drift.
fn busy(allocator: Allocator) {
    let mut target = Child::ready(&mut allocator.shared(&mixed()));
    assert_eq!(target.ask("churn 3 20000"), "ok");
    let mut whole = 0;
    for _ in 0..10 {
        let process = census(target.pid(), &[]);
        let counted = Counted::parse(&target.ask("count"));
        let warned = |words| process.warnings.iter().any(|warning| warning.contains(words));
        assert!(!warned("not understood"), "{:?}", process.warnings);
        if process["heap"]["unread_bytes"] == 0 {
            let doubt = if process["heap"]["exact"] == true { 1.0 } else { 2.0 };
            let used = figure(&process, allocator, "used_bytes");
            assert_near(objects(&process), counted.blocks, 0.1 * doubt);
            assert_near(used, counted.bytes(allocator), 0.15 * doubt);
            whole += 1;
        }
    }
    assert!(whole >= 5, "only {whole} were whole");
}

macro_rules! allocator {
    ($module:ident, $allocator:ident $(, $linked:ident)?) => {
        mod $module {
            use super::{Allocator::$allocator, *};

            #[test]
            fn shared() {
                at_rest($allocator, $allocator.shared(&mixed()));
            }

            #[test]
            fn shared_and_busy() {
                busy($allocator);
            }

            $(#[test]
            fn $linked() {
                at_rest($allocator, $allocator.linked(&mixed()));
            })?
        }
    };
}

allocator!(glibc, Glibc, static_and_stripped);
allocator!(jemalloc, Jemalloc, static_and_stripped);
allocator!(mimalloc, Mimalloc);
allocator!(musl, Musl, static_and_stripped);
allocator!(tcmalloc, Tcmalloc, static_and_stripped);

#[test]
fn jemalloc_in_each_of_its_modes() {
    for options in ["prof:true,lg_prof_sample:24", "tcache:false", "retain:false", "dss:primary"] {
        let mut command = Allocator::Jemalloc.shared(&mixed());
        command.env("MALLOC_CONF", options);
        at_rest(Allocator::Jemalloc, command);
    }
}

#[test]
fn mimalloc_in_a_stripped_rust_program() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("stripped");
    run(Command::new("strip").arg("-o").arg(&program).arg(env!("CARGO_BIN_EXE_on-mimalloc")))
        .success();
    let mut target = Child::ready(&mut Command::new(&program));
    fs::remove_file(program).unwrap();
    let counted = Counted::parse(&target.ask("fill"));
    assert_agrees(Allocator::Mimalloc, target.pid(), &counted);
}

#[test]
fn redis() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let mut command = Command::new("redis-server");
    command.args(["--port", "0", "--save", "", "--enable-debug-command", "yes", "--unixsocket"]);
    let server = Child::spawn(command.arg(&socket).current_dir(&folder));
    wait_for("redis", || UnixStream::connect(&socket).ok());
    let ask = |words: &str| {
        run(Command::new("redis-cli").arg("-s").arg(&socket).args(words.split(' ')))
            .success()
            .stdout
    };
    ask("debug populate 100000 small 40");
    ask("debug populate 20000 large 3000");
    let info = |name: &str| -> f64 {
        ask("info memory").lines().find_map(|line| line.strip_prefix(name)?.parse().ok()).unwrap()
    };
    // It asks jemalloc ten times a second.
    let fresh =
        || Some(info("allocator_allocated:")).filter(|&bytes| bytes >= info("used_memory:"));
    let allocated = wait_for("redis's statistics", fresh);
    let process = census(server.pid(), &[]);
    let [used, cached] =
        ["used_bytes", "cached_bytes"].map(|it| figure(&process, Allocator::Jemalloc, it));
    assert_near(used + cached, allocated, 0.01);
    assert_near(used, info("used_memory:"), 0.01);
}
