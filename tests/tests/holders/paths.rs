//! Which root a scan names.

use std::process::Command;

use memleak_tests::{Child, Program, Trace, run, wait_until};
use serde_json::json;

use crate::{holder, scan_after, unreachable};

#[test]
fn a_c_list_and_a_cache_from_before_attaching() {
    for flags in [&[][..], &["-l:libjemalloc.so.2"]] {
        let mut target = Program::new("holders/list.c").flags(flags).start();
        let process = scan_after(&mut target, &[], &["subscribe 600", "cache 2000"]);
        let listed = holder(&process, "make_body");
        assert_eq!([&listed["root"], &listed["root_kind"]], ["subscribers", "global"]);
        assert_eq!(listed["steps"], json!([{"function": "subscribe", "objects": 600}]));
        assert_eq!((&listed["bytes"], &listed["inferred"]), (&json!(600 * 512), &json!(false)));
        let cached = holder(&process, "make_value");
        assert_eq!((&cached["root"], &cached["root_offset"]), (&json!("state"), &json!(24)));
        assert_eq!((&cached["bytes"], &cached["inferred"]), (&json!(2000 * 256), &json!(true)));
        let largest = process["scan"]["largest_holders"].as_array().unwrap();
        let state = largest.iter().find(|holder| holder["name"] == "state").unwrap();
        assert_eq!(state["retained_bytes"], 2000 * (256 + 16), "{flags:?}");
    }
}

#[test]
fn a_list_that_grows_during_the_scan() {
    let mut target = Program::new("holders/list.c").start();
    target.ask("subscribe 1");
    target.ask("grow");
    let trace = Trace::attach(target.pid(), &["--exact", "--scan"]);
    let mut seen = std::collections::HashSet::new();
    wait_until("more subscribers", || seen.insert(target.ask("address")) && seen.len() > 60);
    let process = trace.stop().process().clone();
    assert_eq!(process["unreachable_bytes"], 0);
    assert_eq!(holder(&process, "make_body")["root"], "subscribers");
}

#[test]
fn cpp_containers_and_classes() {
    let mut target = Program::new("holders/registry.cpp").start();
    let process = scan_after(&mut target, &[], &["connect 500", "listen 100"]);
    assert_eq!(holder(&process, "make_codec")["root"], "app::sessions");
    assert_eq!(holder(&process, "make_backlog")["root"], "app::registry");
    assert_eq!(process["unreachable_bytes"], 0);
    let gzip = json!({"name": "app::Gzip", "live_bytes": 500 * 128, "live_objects": 500});
    assert_eq!(process["scan"]["classes"][0], gzip);
}

#[test]
fn a_stripped_program_has_classes_and_offsets() {
    let mut target = Program::new("holders/registry.cpp").flags(&["-s"]).start();
    let process = scan_after(&mut target, &[], &["connect 500"]);
    let site = process.sites.iter().find(|site| site["scan"]["class"] == "app::Gzip").unwrap();
    assert!(site["held_by"][0]["root"].as_str().unwrap().starts_with("registry+0x"));
}

#[test]
fn a_weak_registry_releases_its_cycles() {
    let mut target = Program::new("holders/registry.cpp").start();
    let process = scan_after(&mut target, &["--weak", "registry"], &["listen 100", "connect 50"]);
    let site = process.site("make_backlog");
    assert!(site["scan"]["weakly_held_bytes"].as_u64() >= Some(98 * 2000), "{}", site["held_by"]);
    assert_eq!(site["unreachable_bytes"], site["scan"]["weakly_held_bytes"]);
    assert_eq!(unreachable(&process, "make_codec"), 0);
}

#[test]
fn a_rust_static_hash_map() {
    let mut target = Program::new("holders/table.rs").start();
    // The table is then large enough to have its own pages, and to stay where it is.
    target.ask("8000");
    for more in ["500", "8000"] {
        let process = scan_after(&mut target, &[], &[more]);
        assert_eq!(holder(&process, "table::make_value")["root"], "table::CACHE");
    }
}

#[test]
fn redis_keys_are_held_by_server() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("redis.sock");
    let mut redis = Command::new("redis-server");
    redis.args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket).current_dir(&folder);
    let redis = Child::spawn(&mut redis);
    wait_until("redis to listen", || std::os::unix::net::UnixStream::connect(&socket).is_ok());
    let set = |count| {
        let options = ["-t", "set", "-r", "100000000", "-d", "200", "-P", "16", "-n", count, "-s"];
        run(Command::new("redis-benchmark").args(options).arg(&socket)).success();
    };
    set("9000");
    let trace = Trace::attach(redis.pid(), &["--exact", "--scan"]);
    set("3000");
    let process = trace.stop().process().clone();
    let values = process.sites.iter().max_by_key(|site| site.live_bytes).unwrap();
    let held = &values["held_by"][0];
    assert_eq!([&held["root"], &held["root_kind"]], ["server", "global"]);
    assert!(held["bytes"].as_u64() > Some(values.live_bytes / 10 * 9), "{}", values["held_by"]);
    assert_eq!(process["unreachable_bytes"], 0);
}
