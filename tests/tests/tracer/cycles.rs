//! Attaching and detaching over and over wears out neither side.

use memleak_tests::{Daemon, in_pid_namespace, wait_until};

use crate::support::{proc_entry, program};

/// The allocator keeps some freed memory. A leak of 4 KiB a cycle would still exceed this.
const SLACK_KIB: u64 = 4000;

/// The daemon's open descriptors, and its resident anonymous memory in KiB.
fn holdings(daemon: &Daemon) -> (usize, u64) {
    let entry = proc_entry(daemon.child.pid());
    (entry.fd_count().unwrap(), entry.status().unwrap().rssanon.unwrap())
}

#[test]
fn a_thousand_cycles_on_a_busy_target() {
    in_pid_namespace(cycles);
}

fn cycles() {
    let mut target = program("threads.c").start();
    target.ask("spin");
    let pid = target.pid().to_string();
    // With nothing else traced, the daemon would unload, and drop whatever it had leaked.
    let bystander = program("life.c").start();
    let daemon = Daemon::start(&["--pid", &bystander.pid().to_string()]);
    let cycle = |count| {
        for _ in 0..count {
            daemon.client(&["attach", &pid, "--exact"]);
            daemon.client(&["detach", &pid]);
        }
    };
    cycle(10);
    let early = holdings(&daemon);
    cycle(990);
    eprintln!("descriptors and KiB: {early:?} after 10 cycles, {:?} after 1000", holdings(&daemon));
    wait_until("the daemon to hold no more than after ten cycles", || {
        let late = holdings(&daemon);
        late.0 <= early.0 && late.1 <= early.1 + SLACK_KIB
    });
    assert_eq!(target.ask("stop"), "0", "rounds with a wrong result");
    target.finish().success();
}
