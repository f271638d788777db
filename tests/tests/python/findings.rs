//! Fifty leaks a second, at 200 requests a second.

use memleak_tests::{Child, Daemon, Finding, Process, Program, python, wait_for};

use crate::{class, start};

/// Returns the one finding, once it is at the marked line and has a type.
#[track_caller]
fn find(target: &Child, mark: &str) -> (Process, Finding) {
    let daemon = Daemon::start(&["--interval=500ms"]);
    daemon.client(&["attach", &target.pid().to_string()]).success();
    let is_right = |it: &Finding| {
        python::is_marked(&it.frame, "billing.py", mark) && it["types"][0].is_object()
    };
    let process = wait_for("the line", || {
        let process = daemon.report(target.pid()).process().clone();
        process.findings("leaking").iter().any(is_right).then_some(process)
    });
    let mut findings = process.findings("leaking");
    assert_eq!(findings.len(), 1, "{}", process.summary());
    assert!(process.sites.iter().all(|site| site.kind == "heap" || site.verdict != "leaking"));
    (process, findings.remove(0))
}

#[track_caller]
fn check(way: &str, host: &str, name: &str, path: &str) -> (Process, Finding) {
    let (process, finding) = find(&start(&format!("service.py {way} {host}")), way);
    let class = class(&process, name);
    assert_eq!(
        (&class["verdict"], &class["held_by"][0]["path"]),
        (&"leaking".into(), &path.into())
    );
    assert!(
        (45.0..55.0).contains(&class["growth_objects_per_second"].as_f64().unwrap()),
        "{class}"
    );
    (process, finding)
}

#[test]
fn instances_in_a_modules_dict() {
    check("instance", "plain", "billing.Invoice", "billing.UNSENT[...]");
}

#[test]
fn small_bytes_from_a_pool_of_threads() {
    let (_, finding) = check("small", "threads", "bytes", "billing.KEPT[...]");
    // Each is 153 bytes, in a block of 160, and has a place in the list.
    assert!((7200.0..9600.0).contains(&finding.growth_bytes_per_second), "{finding:?}");
}

#[test]
fn large_bytes_are_counted_once() {
    let (_, finding) = check("large", "plain", "bytes", "billing.KEPT[...]");
    assert!((225e3..280e3).contains(&finding.growth_bytes_per_second), "{finding:?}");
}

#[test]
fn dicts_from_the_free_list_under_asyncio() {
    check("record", "asyncio", "dict", "billing.LEDGER.entries[...]");
}

#[test]
fn a_reference_that_is_never_given_up() {
    let (process, _) = check("reference", "plain", "billing.Invoice", "billing.Invoice");
    assert_eq!(class(&process, "billing.Invoice")["held_by"][0]["root_kind"], "reference_leak");
}

#[test]
fn numpy_arrays_with_their_package() {
    let (_, finding) = check("array", "plain", "numpy.ndarray", "billing.KEPT[...]");
    assert_eq!(finding["extension"]["package"], "numpy");
    assert!((180e3..230e3).contains(&finding.growth_bytes_per_second), "{finding:?}");
}

#[test]
fn a_block_that_was_shrunk_counts_as_the_page_that_it_keeps() {
    let (_, finding) = find(&with_extension("shrunk"), "shrunk");
    assert!((180e3..230e3).contains(&finding.growth_bytes_per_second), "{finding:?}");
}

fn with_extension(way: &str) -> Child {
    let mut command = python::script(python::interpreter(), &format!("service.py {way}"));
    Child::ready(command.env("EXTENSION", Program::new("python/extension.c").shared().build()))
}

#[test]
fn small_blocks_that_an_extension_takes_from_pymalloc() {
    let (_, finding) = find(&with_extension("pooled"), "pooled");
    assert_eq!(finding["extension"]["function"], "remember");
}
