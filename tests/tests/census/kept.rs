//! Free memory that an allocator keeps, and the remedies that memleak gives for it.

use std::process::Command;

use memleak_tests::{Allocator, Child, Process, Program, run, wait_until};

use crate::{census, series::shapes};

fn anonymous_bytes(target: &Child) -> u64 {
    let process = procfs::process::Process::new(target.pid() as i32).unwrap();
    process.status().unwrap().rssanon.unwrap() << 10
}

#[track_caller]
fn blames_the_allocator(target: &Child) -> Process {
    let process = census(target.pid(), &["--duration=1s"]);
    assert_eq!(process["cause"], "allocator", "{}", process["reason"]);
    assert_ne!(process["verdict"], "leaking");
    assert!(process["reason"].as_str().unwrap().contains("because the allocator keeps"));
    process
}

under_each_allocator!(survivors_that_pin_free_pages_are_named);

fn survivors_that_pin_free_pages_are_named(allocator: Allocator) {
    let process = blames_the_allocator(&shapes(allocator, "scatter 300000"));
    assert_eq!(process["heap"]["pinned_by"][0]["name"], "Entry");
    assert!(process["heap"]["remedy"].as_str().unwrap().contains("Trimming will not help"));
}

#[test]
fn whole_free_pages_in_a_slab_that_is_in_use_are_not_returnable() {
    let process = blames_the_allocator(&shapes(Allocator::Mimalloc, "pin 20000 4000"));
    assert!(process["heap"]["remedy"].as_str().unwrap().contains("Trimming will not help"));
}

under_each_allocator!(each_remedy_gives_memory_back);

fn each_remedy_gives_memory_back(allocator: Allocator) {
    const ORDER: &str = "pin 10000 8000";
    let target = shapes(allocator, ORDER);
    let process = blames_the_allocator(&target);
    let (kept, remedy) = (anonymous_bytes(&target), process["heap"]["remedy"].as_str().unwrap());
    let quoted: Vec<_> = remedy.split('`').skip(1).step_by(2).collect();
    let (later, calls) = quoted.split_last().expect(remedy);
    for call in calls {
        run(Command::new("sh").args(["-c", call])).success();
        let left = anonymous_bytes(&target);
        assert!(left < kept / 2, "{call}: {left} of {kept}");
    }

    let mut command = allocator.shared(&Program::new("census/shapes.cpp"));
    command.envs(later.split(' ').map(|setting| setting.split_once('=').unwrap()));
    let mut target = Child::ready(&mut command);
    target.ask(ORDER);
    wait_until(later, || anonymous_bytes(&target) < kept / 2);
}
