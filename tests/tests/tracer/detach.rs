//! However memleak ends, it leaves nothing behind.

use std::{collections::BTreeSet, fs};

use memleak_tests::{Program, Trace, wait_until};

use crate::support::{code, exact, link_kinds, proc_entry, program, start_apart};

/// The field of `fdinfo` that has each kind of BPF object's ID, and the command that lists them.
const KINDS: [(&str, i32); 3] = [("prog_id:", 11), ("map_id:", 12), ("link_id:", 31)];

/// The BPF objects that a process holds, each as its kind's command and its ID.
fn bpf_objects(pid: u32) -> BTreeSet<(i32, u32)> {
    let entries = fs::read_dir(format!("/proc/{pid}/fdinfo")).unwrap().flatten();
    let text: String = entries.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect();
    let object = |line: &str| {
        KINDS.iter().find_map(|&(field, command)| {
            Some((command, line.strip_prefix(field)?.trim().parse().ok()?))
        })
    };
    text.lines().filter_map(object).collect()
}

fn exists(&(get_next_id, id): &(i32, u32)) -> bool {
    let mut start_and_next = [id - 1, 0, 0];
    // SAFETY: the kernel reads and writes no more than the 12 bytes that it is given.
    let result =
        unsafe { libc::syscall(libc::SYS_bpf, get_next_id, start_and_next.as_mut_ptr(), 12) };
    result == 0 && start_and_next[1] == id
}

/// Under emulation, eight busy threads would otherwise leave memleak almost no time.
fn lower_priority(pid: u32) {
    for task in proc_entry(pid).tasks().unwrap() {
        // SAFETY: the call takes no pointer.
        let result = unsafe { libc::setpriority(libc::PRIO_PROCESS, task.unwrap().tid as u32, 15) };
        assert_eq!(result, 0);
    }
}

fn check(signal: i32) {
    for kind in link_kinds() {
        let mut target = program("threads.c").start();
        lower_priority(target.pid());
        target.ask("spin");
        let before = code(target.pid());
        let mut trace = Trace::attach_with(target.pid(), &["--exact"], &[("MEMLEAK_LINKS", kind)]);
        assert!(code(target.pid()) != before, "no probe was placed");
        let objects = bpf_objects(trace.child.pid());
        assert!(
            KINDS[..2].iter().all(|kind| objects.iter().any(|each| each.0 == kind.1)),
            "{objects:?}"
        );
        assert!(objects.iter().any(exists));

        trace.child.signal(signal);
        if signal == libc::SIGKILL {
            trace.child.finish();
        } else {
            assert_eq!(trace.finish().process().ended.as_deref(), Some("signal"));
        }
        wait_until("the code to be restored", || code(target.pid()) == before);
        wait_until("the BPF objects to go", || !objects.iter().any(exists));
        assert_eq!(target.ask("stop"), "0", "wrong results, with {kind} links");
        assert_eq!(target.ask("run 100"), "0");
        target.finish().success();
    }
}

#[test]
fn after_ctrl_c() {
    check(libc::SIGINT);
}

#[test]
fn after_sigterm() {
    check(libc::SIGTERM);
}

#[test]
fn after_sigkill() {
    check(libc::SIGKILL);
}

#[test]
fn other_users_of_the_same_libc_are_never_probed() {
    let leak = Program::new("example/leak.c");
    let (target, older) = (leak.start(), leak.start());
    let before = code(older.pid());
    let _trace = exact(&target);
    let newer = leak.start();
    assert!(code(target.pid()) != before, "no probe was placed");
    assert!(code(older.pid()) == before && code(newer.pid()) == before);
}

#[test]
fn a_child_forked_while_tracing_keeps_no_probe() {
    let (mut target, _libc) = start_apart("life.c");
    let before = code(target.pid());
    let _trace = exact(&target);
    assert!(code(target.pid()) != before, "no probe was placed");
    let child = target.ask_number("fork") as u32;
    assert_eq!(target.ask("leak 10"), "0");
    wait_until("the child's code to be restored", || code(child) == before);
}

#[test]
fn an_orphan_of_a_double_fork_loses_its_probes_while_tracing_goes_on() {
    let (mut target, _libc) = start_apart("life.c");
    let before = code(target.pid());
    let _trace = exact(&target);
    // The second child is gone before memleak may look again.
    for orphan in [(); 2].map(|()| target.ask_number("orphan") as u32) {
        wait_until("the orphan's code to be restored", || code(orphan) == before);
    }
    assert!(code(target.pid()) != before, "the target lost its probes");
}
