//! A census of a runtime whose memory is ever more damaged ends, and does not crash.

use std::{fs::File, os::unix::fs::FileExt};

use fastrand::Rng;
use memleak_daemon::target::space::{AddressSpace, Live};
use memleak_tests::{Runtime, memleak, run};

use crate::wait_for_requests;

/// One word in so many is changed in each round.
const ROUNDS: [u64; 6] = [100_000, 20_000, 5000, 1000, 200, 20];

fn damage(pid: u32, one_in: u64, random: &mut Rng) {
    let live = Live::open(pid, None).unwrap();
    let memory = File::options().write(true).open(format!("/proc/{pid}/mem")).unwrap();
    let mut spoil = |address: u64, words: &[u64]| {
        for place in (0..words.len()).filter(|&place| words[place] != 0) {
            if random.u64(..one_in) == 0 {
                let (own, other) = (words[place], words[random.usize(..words.len())]);
                let flipped = own ^ 1 << random.u32(..64);
                let word = [0, u64::MAX, random.u64(..), flipped, other][random.usize(..5)];
                memory.write_all_at(&word.to_le_bytes(), address + 8 * place as u64)?;
            }
        }
        Ok(())
    };
    // What is shared is left alone, since that is a file.
    for mapping in live.mappings().unwrap().iter().filter(|it| it.writable && !it.shared) {
        live.sweep(mapping.range.clone(), &mut spoil).unwrap();
    }
}

#[track_caller]
fn check(runtime: Runtime) {
    let mut target = runtime.start(&[], "map 2000");
    wait_for_requests(&mut target, 1000);
    // It never runs again.
    target.signal(libc::SIGSTOP);
    let mut random = Rng::with_seed(runtime as u64);
    for one_in in ROUNDS {
        damage(target.pid(), one_in, &mut random);
        let ended = run(&mut memleak(&["heap", "--full", &target.pid().to_string()]));
        assert!(!ended.stderr.contains("panicked"), "one in {one_in}: {}", ended.stderr);
        assert!(ended.stdout.contains("Census:") || ended.stderr.starts_with("error: "));
    }
}

#[test]
fn java() {
    check(Runtime::Java);
}

#[test]
fn go() {
    check(Runtime::Go);
}

#[test]
fn node() {
    check(Runtime::Node);
}
