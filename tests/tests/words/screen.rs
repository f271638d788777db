//! A report with one leak fits 40 lines of 100 columns, in each language.

use memleak_tests::{Child, Program, Runtime, Trace, memleak, python, run, wait_for};

/// Traces until it has `told` an answer. The report must then have the `parts`.
#[track_caller]
fn check(target: Child, options: &[&str], told: &str, parts: &[&str]) {
    // This tests the text. So soon, a verdict may still waver as the trace stops.
    let text = wait_for("a trace that ends with the leak's finding", || {
        let mut trace = Trace::attach(target.pid(), options);
        trace.child.wait_for_stderr(told);
        trace.child.signal(libc::SIGINT);
        let said = trace.child.finish().success().stderr;
        eprint!("{said}");
        let text = run(memleak(&["show"]).arg(trace.report_path())).success().stdout;
        let leaks = said.contains(&format!("(pid {}): leaking", target.pid()));
        (leaks && text.contains(parts[0])).then_some(text)
    });
    let width = text.lines().map(|line| line.chars().count()).max().unwrap();
    eprintln!("{text}{} lines, {width} columns", text.lines().count());
    // A cache that is still filling may be a further finding, which takes a dozen lines at most.
    let further = text.matches("\n  leaking  ").count().saturating_sub(1);
    assert!(text.lines().count() <= 40 + 12 * further && width <= 100);
    for part in parts.iter().chain(&["\n  growth ", "\nNext: ", "\n           memleak "]) {
        assert!(text.contains(part), "no {part:?}");
    }
}

fn service(source: &str, fate: &str) -> Child {
    Child::ready(Program::new(source).command().args(["200", fate, "50"]))
}

#[test]
fn c() {
    let parts = ["  stack    parse_headers (server.c:30)\n", "  lost  "];
    check(Program::new("demo/server.c").start(), &["--scan"], "where:", &parts);
}

#[test]
fn cpp() {
    let parts = ["  stack    open_session (service.cpp:", "  held by  the global `retained"];
    check(service("census/service.cpp", "held"), &["--exact", "--scan"], "where:", &parts);
}

#[test]
fn rust() {
    let parts = ["  stack    service::", " (service.rs:44)\n           service::"];
    check(service("census/service.rs", "rare"), &["--exact", "--scan"], "where:", &parts);
}

#[test]
fn python() {
    let target = Child::ready(&mut python::script(python::interpreter(), "service.py instance"));
    check(
        target,
        &[],
        "where:",
        &["  stack    instance (billing.py:", "  held by  `billing.UNSENT"],
    );
}

#[test]
fn go() {
    check(Runtime::Go.start(&[], "map"), &[], "where:", &["  stack    main.open (service.go:"]);
}

#[test]
fn java() {
    check(
        Runtime::Java.start(&[], "map"),
        &[],
        "Session, held by",
        &["  held by  `Service.SESSIONS"],
    );
}

#[test]
fn node() {
    check(Runtime::Node.start(&[], "map"), &[], "Session, held by", &["  held by  `sessions"]);
}
