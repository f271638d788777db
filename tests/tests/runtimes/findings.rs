//! Leaks at 200 requests a second, beside twins that clean up.

use std::time::Instant;

use memleak_tests::{
    Finding, Process,
    Runtime::{self, Go, Java, Node},
    Trace,
};

use crate::{class, wait_for_requests};

const STRIPPED: &[&str] = &["-ldflags=-s -w"];

/// The report, once the trace has told this; and the requests a second that were served meanwhile.
#[track_caller]
fn trace_until(
    runtime: Runtime,
    options: (&[&str], &[&str]),
    way: &str,
    told: &str,
) -> (Process, f64) {
    let mut target = runtime.start(options.0, way);
    wait_for_requests(&mut target, 400);
    let mut trace = Trace::attach(target.pid(), options.1);
    let (began, first) = (Instant::now(), target.ask_number("served"));
    trace.child.wait_for_stderr(told);
    let pace = (target.ask_number("served") - first) as f64 / began.elapsed().as_secs_f64();
    (trace.stop().process().clone(), pace)
}

/// A loaded machine makes a service's pace uneven, so only the benchmark shows how near rates are.
#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((0.6..1.6).contains(&(found / expected)), "{found}, not {expected}");
}

#[track_caller]
fn one_finding(runtime: Runtime, process: &Process, way: &str, cause: &str) -> Finding {
    let mut findings = process.findings("leaking");
    assert!(
        findings.len() == 1 && runtime.is_marked(&findings[0].frame, way),
        "{}",
        process.summary()
    );
    assert_eq!(process["cause"], cause, "{}", process["reason"]);
    findings.remove(0)
}

#[track_caller]
fn check(runtime: Runtime, options: &[&str], way: &str, cause: &str) -> (Process, Finding) {
    let (process, _) = trace_until(runtime, (options, &[]), way, "where:");
    let finding = one_finding(runtime, &process, way, cause);
    (process, finding)
}

/// What holds the blocks of a finding's first type.
fn holder<'a>(process: &'a Process, finding: &Finding) -> &'a serde_json::Value {
    let mut types = process["heap"]["types"].as_array().unwrap().iter();
    let is_made = |id| finding["types"].as_array().unwrap().iter().any(|it| it["type"] == id);
    let kind = types.find(|kind| is_made(kind["id"].clone()) && kind["name"].is_null());
    &kind.unwrap_or_else(|| panic!("{finding:?}"))["held_by"][0]["path"]
}

#[test]
fn java_deflaters_that_are_never_ended_and_no_variable_of_the_vm_as_their_holder() {
    let (process, _) = trace_until(Java, (&[], &["--scan"]), "deflater", "where:");
    let finding = one_finding(Java, &process, "deflater", "leak");
    assert!(finding.frame.is("Service.open") && finding["extension"]["module"].is_string());
    let sites = process.sites_in("Service.open");
    assert!(sites.iter().all(|site| site.stack_complete), "{}", process.summary());
    let largest = sites.iter().max_by_key(|site| site.live_bytes).unwrap();
    assert_eq!(largest["held_by"][0]["root"], "the runtime, or objects in its heap", "{largest:?}");
}

#[test]
fn java_direct_buffers_that_are_kept() {
    let (process, pace) = trace_until(Java, (&[], &[]), "direct", "what:");
    let (process, finding) = (&process, one_finding(Java, &process, "direct", "leak"));
    assert_near(finding.growth_bytes_per_second, 2000.0 * pace);
    assert_eq!(holder(process, &finding), "Service.KEPT[...]");
}

#[track_caller]
fn check_class(runtime: Runtime, options: &[&str], name: &str, path: &str) {
    let (process, pace) =
        trace_until(runtime, (options, &[]), "map", &format!("what: {name}, held by {path}"));
    assert_eq!(
        (&process["verdict"], &process["cause"]),
        (&"leaking".into(), &"runtime_heap".into()),
        "{}",
        process["reason"]
    );
    let rate = class(&process, name)["growth_objects_per_second"].as_f64().unwrap();
    assert_near(rate, pace);
    assert!(process.findings("leaking").is_empty(), "{}", process.summary());
}

#[test]
fn java_map_that_grows_under_g1() {
    check_class(Java, &["-XX:+UseG1GC", "-Xmn8m"], "Service$Session", "Service.SESSIONS[...]");
}

#[test]
fn java_map_that_grows_under_the_serial_collector() {
    check_class(Java, &["-XX:+UseSerialGC", "-Xmn8m"], "Service$Session", "Service.SESSIONS[...]");
}

#[test]
fn go_string_that_is_never_freed() {
    let (_, finding) = check(Go, STRIPPED, "cstring", "leak");
    assert!(finding.frame.is("main.passAndForget"), "{finding:?}");
}

#[test]
fn go_slice_that_only_grows() {
    let (process, _) = trace_until(Go, (STRIPPED, &[]), "slice", "where:");
    // Its verdict may waver while the next step is awaited.
    let findings = [process.findings("leaking"), process.findings("suspect")].concat();
    assert!(
        findings.len() == 1 && Go.is_marked(&findings[0].frame, "slice"),
        "{}",
        process.summary()
    );
    assert_eq!(process["cause"], "runtime_heap");
}

#[test]
fn go_goroutines_that_never_end() {
    let options = ["-buildmode=pie", "-ldflags=-s -w"];
    let (process, pace) = trace_until(Go, (&options, &[]), "goroutine", "where:");
    let finding = one_finding(Go, &process, "goroutine", "runtime_heap");
    let name = finding["types"][0]["name"].as_str().unwrap();
    assert!(name.starts_with("goroutines started by main.watch"), "{name}");
    assert_near(class(&process, name)["growth_objects_per_second"].as_f64().unwrap(), pace / 10.0);
}

#[test]
fn node_buffers_that_are_kept() {
    let (process, finding) = check(Node, &[], "buffer", "leak");
    assert!(finding.frame.is("keepBuffer"), "{finding:?}");
    if finding["types"][0].is_object() {
        assert_eq!(holder(&process, &finding), "kept[...]");
    }
}

#[test]
fn node_addon_that_forgets_its_blocks() {
    let (_, finding) = check(Node, &[], "addon", "leak");
    assert_eq!(finding["extension"]["function"], "register_caller");
}

#[test]
fn node_map_that_grows() {
    check_class(Node, &[], "Session", "sessions[...]");
}
