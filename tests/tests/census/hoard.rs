//! A program that leaked before anyone looked, and what a scan must say of it.

use std::process::Command;

use memleak_tests::{Allocator, Child, Process, Program};
use serde_json::Value;

pub const MANY: u64 = 200_000;

pub fn command(allocator: Allocator) -> Command {
    allocator.shared(&Program::new("census/hoard.cpp"))
}

pub fn leaked(command: &mut Command) -> Child {
    let mut target = Child::ready(command);
    for line in [&format!("hold {MANY}"), &format!("lose {MANY} 40"), "ring 1000", "ghost 5000"] {
        assert_eq!(target.ask(line), "ok");
    }
    target
}

#[track_caller]
pub fn class<'a>(process: &'a Process, name: &str) -> &'a Value {
    let types = process["heap"]["types"].as_array();
    let found = types.into_iter().flatten().find(|kind| kind["name"] == name);
    found.unwrap_or_else(|| panic!("no type {name}: {:?}", process.warnings))
}

#[track_caller]
pub fn assert_near(figure: &Value, expected: u64) {
    let figure = figure.as_u64().expect("a number");
    assert!(figure <= expected && figure * 100 >= expected * 99, "{figure} is not {expected}");
}

/// `still` says that the scan saw the registers, and so can call a single structure lost.
#[track_caller]
pub fn assert_explained(process: &Process, allocator: Allocator, still: bool) {
    let [sessions, orphans, links, haunts] =
        ["Session", "Orphan", "Link", "Haunt"].map(|name| class(process, name));
    assert_eq!(sessions["allocator"], allocator.name());
    assert_eq!((&sessions["live_objects"], &orphans["live_objects"]), (&MANY.into(), &MANY.into()));
    let holder = &sessions["held_by"][0];
    assert_eq!((&holder["root"], &holder["root_kind"]), (&"server".into(), &"global".into()));
    assert_near(&holder["bytes"], sessions["live_bytes"].as_u64().unwrap());
    assert_eq!(sessions["unreachable_bytes"], 0);

    let types = process["heap"]["types"].as_array().unwrap();
    let bodies =
        types.iter().find(|it| it["name"].is_null() && it["live_objects"].as_u64() >= Some(MANY));
    let holder = &bodies.unwrap()["held_by"][0];
    assert_eq!(holder["path"], "server.sessions[...].body");
    assert_eq!(holder["via"][1], sessions["id"]);

    assert_near(&orphans["scan"]["unreachable_objects"], MANY);
    assert_near(&orphans["unreachable_bytes"], orphans["live_bytes"].as_u64().unwrap());
    // Stale values hold a few, but the freed blocks that point to them all must hold none.
    let lost = haunts["scan"]["unreachable_objects"].as_u64().unwrap();
    assert!((4900..=5000).contains(&lost), "{lost}");
    if still {
        assert_eq!(
            (&links["unreachable_bytes"], &links["scan"]["lost"]["cycles"]),
            (&links["live_bytes"], &1.into())
        );
    } else {
        assert_eq!(
            (&links["unreachable_bytes"], &links["scan"]["unconfirmed_bytes"]),
            (&0.into(), &links["live_bytes"])
        );
    }
    assert_eq!(orphans["verdict"], "leaking");
    assert!(sessions["verdict"] == "unknown" || sessions["verdict"] == "stable", "{sessions}");
    assert_eq!(process["verdict"], "leaking");
    assert_eq!(lost_types(process), 2 + usize::from(still));
}

/// Not counting the one object that tcmalloc itself replaces, and loses, as it starts.
/// A rare type may have had no block while the scan ran, and then has no figure.
pub fn lost_types(process: &Process) -> usize {
    let types = process["heap"]["types"].as_array().unwrap().iter();
    types
        .filter(|it| it["unreachable_bytes"].as_u64() > Some(0) && it["name"] != "MallocExtension")
        .count()
}
