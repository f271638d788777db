//! Services that do not leak, traced while they warm up.

use std::{thread::sleep, time::Duration};

use memleak_tests::{Runtime, Trace};

use crate::wait_for_requests;

#[track_caller]
fn check(runtime: Runtime, allocator: &str) {
    let mut target = runtime.start(&[], "healthy");
    // Its cache is full by then.
    wait_for_requests(&mut target, 600);
    let trace = Trace::attach(target.pid(), &[]);
    sleep(Duration::from_secs(25));
    let report = trace.stop();
    let process = report.process();
    assert_ne!(process["verdict"], "leaking", "{}\n{}", process["reason"], process.summary());
    // Both the probes and the census have seen it.
    assert!(
        process
            .sites
            .iter()
            .flat_map(|site| &site.frames)
            .any(|it| it.language.as_deref() != Some("native"))
    );
    let heap = &process["heap"];
    assert!(
        heap["censuses"].as_u64() >= Some(8) && heap["runtime"]["not_counted"].is_null(),
        "{:?}",
        process.warnings
    );
    assert!(heap["allocators"].as_array().unwrap().iter().any(|it| it["name"] == allocator));
}

#[test]
fn java() {
    check(Runtime::Java, "hotspot");
}

#[test]
fn go() {
    check(Runtime::Go, "go");
}

#[test]
fn node() {
    check(Runtime::Node, "v8");
}

/// The options put off the collections that would free them.
#[track_caller]
fn check_dropped(runtime: Runtime, options: &[&str]) {
    let mut target = runtime.start(options, "dropped");
    wait_for_requests(&mut target, 600);
    let trace = Trace::attach(target.pid(), &[]);
    sleep(Duration::from_secs(20));
    let report = trace.stop();
    let process = report.process();
    assert_ne!(process["verdict"], "leaking", "{}", process["reason"]);
    let mut types = process["heap"]["types"].as_array().unwrap().iter();
    let buffers = types.find(|it| (30_000..30_100).contains(&it["block_bytes"].as_u64().unwrap()));
    let holders = buffers.expect("their type")["held_by"].as_array().expect("holders");
    assert!(holders.iter().any(|it| it["root_kind"] == "garbage"), "{holders:?}");
}

#[test]
fn java_buffers_that_wait_for_a_collection() {
    check_dropped(Runtime::Java, &["-XX:+UseSerialGC", "-Xmn1g"]);
}

#[test]
fn node_buffers_that_wait_for_a_collection() {
    check_dropped(Runtime::Node, &["--no-memory-reducer", "--initial-old-space-size=512"]);
}
