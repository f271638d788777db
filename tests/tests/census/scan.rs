//! `memleak heap --scan`.

use std::fs;

use memleak_tests::{Allocator, Child, Program, memleak, run};
use serde_json::Value;

use crate::{
    census,
    hoard::{self, class},
};

fn finds_what_leaked_before(allocator: Allocator) {
    let target = hoard::leaked(&mut hoard::command(allocator));
    hoard::assert_explained(&census(target.pid(), &["--scan"]), allocator, false);
    hoard::assert_explained(&census(target.pid(), &["--scan", "--pause"]), allocator, true);
}

fn loses_nothing_of_a_busy_heap(allocator: Allocator) {
    let mut target = Child::ready(&mut hoard::command(allocator));
    target.ask("churn 4 5000");
    for options in [&["--scan"][..], &["--scan"], &["--scan", "--pause"]] {
        let process = census(target.pid(), options);
        assert_eq!(hoard::lost_types(&process), 0, "{options:?}: {}", process["heap"]["types"]);
        assert_ne!(process["verdict"], "leaking");
        assert!(class(&process, "Parcel")["scan"]["held_bytes"].as_u64() > Some(0));
    }
    // Nor does all that change hide a loss.
    target.ask("lose 5000 40");
    let process = census(target.pid(), &["--scan"]);
    let lost = class(&process, "Orphan")["scan"]["unreachable_objects"].as_u64().unwrap();
    assert!((4700..=5000).contains(&lost), "{lost}");
}

/// An allocator's record of a large block has its address, and must not count as its holder.
fn finds_lost_blocks_that_have_a_record_each(allocator: Allocator) {
    let mut target = Child::ready(&mut hoard::command(allocator));
    target.ask("lose 100 300000");
    let process = census(target.pid(), &["--scan", "--pause"]);
    let lost = class(&process, "Orphan")["scan"]["unreachable_objects"].as_u64().unwrap();
    assert!(lost >= 95, "{}", class(&process, "Orphan"));
}

under_each_allocator!(finds_lost_blocks_that_have_a_record_each);
under_each_allocator!(finds_what_leaked_before);
under_each_allocator!(loses_nothing_of_a_busy_heap);

#[test]
fn finds_what_a_program_on_musl_has_lost() {
    let mut target = Program::new("holders/large.c").musl().start();
    target.ask("build 50000 215 500");
    let process = census(target.pid(), &["--scan", "--pause"]);
    let kind = &process["heap"]["types"][0];
    assert_eq!(
        (&kind["allocator"], &kind["held_by"][0]["root"]),
        (&"musl".into(), &"table".into())
    );
    hoard::assert_near(&kind["scan"]["unreachable_objects"], 500);
}

#[test]
fn the_text_the_gate_and_the_exports_go_by_type() {
    let mut target = Child::ready(&mut hoard::command(Allocator::Glibc));
    let (pid, folder) = (target.pid().to_string(), tempfile::tempdir().unwrap());
    let heap = |options: &[&str]| {
        run(memleak(&["heap", &pid, "--scan", "--pause"]).args(options).current_dir(&folder))
    };
    target.ask("hold 1000");
    heap(&["--fail-on", "unreachable", "--fail-on", "leaking"]).success();
    let weak = census(target.pid(), &["--scan", "--pause", "--weak", "server"]);
    let sessions = class(&weak, "Session");
    assert_eq!(sessions["scan"]["weakly_held_bytes"], sessions["live_bytes"]);
    assert_ne!(weak["verdict"], "leaking");
    assert!(heap(&["--weak", "nobody"]).code(1).stderr.contains("no global"));

    target.ask("lose 100 40");
    let failed =
        heap(&["--full", "--fail-on=unreachable", "--graph=types.dot", "--heap-dump=blocks"])
            .code(3);
    assert!(failed.stderr.contains("unreachable in Orphan"), "{}", failed.stderr);
    for expected in [
        "leaking; 4.7 KiB is unreachable, in Orphan",
        "100 single blocks",
        "held by 1000 blocks of Session, held by 1 block of 8.0 KiB, held by the global `server`",
        "server.sessions[...].body",
    ] {
        assert!(failed.stdout.contains(expected), "no {expected:?} in\n{}", failed.stdout);
    }
    assert!(fs::read_to_string(folder.path().join("types.dot")).unwrap().contains("Session"));
    let blocks = fs::read_to_string(folder.path().join("blocks")).unwrap();
    let blocks = blocks.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let lost: Vec<_> = blocks.filter(|block| block["unreachable"] == true).collect();
    assert!(lost.len() == 100 && lost.iter().all(|block| block["class"] == "Orphan"));

    std::fs::write(folder.path().join("known"), "leak:Orphan").unwrap();
    heap(&["--fail-on=unreachable", "--fail-on=leaking", "--suppressions=known"]).success();
}
