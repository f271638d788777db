//! What the page says of a census, and of growth that no site explains.

use std::process::Command;

use memleak_tests::{
    Child, Daemon, Program, Trace, in_pid_namespace, memleak, python, run, wait_until,
};
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    saved::{MARKUP, process, save, site},
};

fn kind(name: Option<&str>, verdict: &str, live_bytes: u64, growth: f64) -> Value {
    json!({
        "id": format!("{live_bytes:016x}"), "name": name, "verdict": verdict, "reason": "as it was counted",
        "block_bytes": 48, "live_bytes": live_bytes, "live_objects": live_bytes / 48,
        "growth_bytes_per_second": growth, "live_bytes_series": [live_bytes / 2, live_bytes],
    })
}

fn counted(verdict: &str, cause: &str, types: Vec<Value>) -> Value {
    let heap = json!({
        "used_bytes": 21 << 20, "free_resident_bytes": 229 << 20, "exact": true, "censuses": 2,
        "series_seconds": [0, 30], "verdict": verdict, "types": types,
    });
    with(
        process(1, "server", vec![]),
        json!({"census_only": true, "verdict": verdict, "cause": cause, "heap": heap}),
    )
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

#[test]
fn one_real_census_is_no_verdict() {
    let target = Child::spawn(Program::new("daemon/server.cpp").command().arg("40000"));
    let heap = || memleak(&["heap", &target.pid().to_string()]);
    let has_sessions = |mut command: Command| run(&mut command).stdout.contains("Session");
    wait_until("a session", || has_sessions(heap()));
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    run(heap().arg("--output").arg(&page)).success();
    let mut browser = Browser::open(&format!("file://{}", page.display()));
    assert!(browser.see("#findings", "of heap is in use").contains("cannot tell a leak"));
    browser.see("#process", "no probes");
    for key in "/session".chars() {
        browser.press(&key.to_string());
    }
    browser.click("#types tbody tr:first-child", "Session");
    browser.see("#type h2", "Session");
    assert_eq!(browser.eval("document.getElementById('traced').hidden"), true);
}

#[test]
fn a_real_census_has_tiles_to_scale_and_a_path_from_the_root() {
    let target = Child::spawn(Program::new("daemon/server.cpp").command().arg("40000"));
    let folder = tempfile::tempdir().unwrap();
    let [report, page] = ["report.json", "page.html"].map(|name| folder.path().join(name));
    let pid = target.pid().to_string();
    wait_until("a session", || run(&mut memleak(&["heap", &pid])).stdout.contains("Session"));
    run(memleak(&["heap", &pid, "--scan", "--duration=3s", "--output"]).arg(&report)).success();
    run(memleak(&["show", "--output"]).arg(&page).arg(&report)).success();
    let mut browser = Browser::open(&format!("file://{}", page.display()));
    assert!(browser.see("#heap .chart .legend", "in use").contains("free, but resident"));

    let report: Value = serde_json::from_slice(&std::fs::read(report).unwrap()).unwrap();
    let heap = &report["processes"][0]["heap"];
    let sessions = heap["types"].as_array().unwrap().iter().find(|it| it["name"] == "Session");
    let share =
        sessions.unwrap()["live_bytes"].as_f64().unwrap() / heap["used_bytes"].as_f64().unwrap();
    let mut area = |selector| {
        browser
            .eval(&format!(
                "(e => e.offsetWidth * e.offsetHeight)(document.querySelector('{selector}'))"
            ))
            .as_f64()
            .unwrap()
    };
    let drawn = area(".treemap [title^=Session]") / area(".treemap");
    assert!((drawn - share).abs() < 0.02, "{drawn} for {share}");

    browser.click(".treemap button", "Session");
    let path = browser.see("#type .path", "Session");
    let steps = Vec::from_iter(path.lines().map(|line| line.split(' ').next().unwrap()));
    assert!(
        path.starts_with("the global sessions\n") && steps[1..] == ["64-byte", "Session"],
        "{path}"
    );
    browser.click("#type .path button", "64-byte");
    browser.see("#type h2", "64-byte blocks");
}

#[test]
fn a_python_leak_is_one_finding_with_its_line_and_its_holder() {
    let target = Child::ready(&mut python::script(python::interpreter(), "service.py instance"));
    let mut trace = Trace::attach(target.pid(), &["--interval=500ms"]);
    let line = python::marked_line("billing.py", "instance");
    trace.child.wait_for_stderr(&format!("(billing.py:{line})"));
    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let page = trace.report_path().with_extension("html");
    run(memleak(&["show", "--output"]).arg(&page).arg(trace.report_path())).success();
    let mut browser = Browser::open(&format!("file://{}", page.display()));
    let text = browser.see("#findings", "It makes billing.Invoice. ");
    assert!(text.contains("Held by billing.UNSENT[...]."), "{text}");
    assert!(text.contains(&format!("billing.py:{line}")), "{text}");
    assert_eq!(browser.eval("document.querySelectorAll('.finding').length"), 1, "{text}");
}

#[test]
fn the_served_page_shows_a_process_that_is_only_counted() {
    in_pid_namespace(|| {
        let mut target = Program::new("daemon/service.c").start();
        target.ask("hoard 20000");
        // The browser and the test grow too.
        let others = "^([^s]|s[^e])";
        let daemon = Daemon::start(&["--auto", "--interval", "200ms", "--exclude-name", others]);
        let mut browser = Browser::open(&format!("http://{}/", daemon.address));
        browser.see("h1", "has free memory that its allocator keeps");
        browser.click("#processes tbody tr", "no probes, being counted");
        browser.see("#heap .notice", "malloc_trim");
        browser.see("#types tbody tr", "blocks");
    });
}

#[test]
fn a_finding_leads_to_its_type_or_to_the_remedy() {
    let held = json!({"held_by": [{"root": "sessions", "root_kind": "global", "bytes": 4800}]});
    let referrer =
        json!({"pointed_from": [{"name": MARKUP, "type": "1", "offset": 16, "share": 1}]});
    let types = vec![
        with(kind(Some("Session"), "leaking", 4800, 2048.0), held),
        with(kind(None, "suspect", 960, 48.0), referrer),
    ];
    let folder = tempfile::tempdir().unwrap();
    let mut browser = Browser::open(&save(&folder, &[counted("leaking", "leak", types)]));
    browser.see("h1", "server (1) is leaking in Session");
    browser.see(".finding", "grows by 2.0\u{a0}KiB/s");
    browser.see("#type .holders", "held by the global sessions");
    assert!(browser.see(".finding", "48-byte blocks").contains(&format!("{MARKUP}+16")));
    browser.click(".finding", "48-byte blocks");
    browser.see("#type h2", "48-byte blocks");
    assert_eq!(browser.eval("document.images.length"), 0);

    let mut pinned = counted("stable", "allocator", vec![kind(Some("Entry"), "stable", 4800, 0.0)]);
    pinned["heap"]["remedy"] = json!("Call malloc_trim(0).");
    pinned["heap"]["pinned_by"] = json!([{"name": "Entry", "objects": 100}]);
    let folder = tempfile::tempdir().unwrap();
    browser.go(&save(&folder, &[pinned.clone()]));
    browser.see("h1", "has free memory that its allocator keeps");
    assert!(browser.see(".finding", "keeps 229.0\u{a0}MiB").contains("malloc_trim"));
    browser.see("#heap", "survivors of Entry (100 blocks");

    pinned["heap"]["remedy"] = json!("Run `gdb -p 1 -batch`. From the next start, use jemalloc.");
    browser.go(&save(&folder, &[with(pinned, json!({"ended": "exit"}))]));
    browser.see("h1", "had free memory that its allocator kept");
    let text = browser.see("main", "use jemalloc");
    assert!(text.contains("server (1) ended.") && !text.contains("gdb"), "{text}");
}

#[test]
fn what_a_trace_could_not_see_or_explain_is_in_the_findings() {
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let unexplained = json!({"unexplained_growth": {"resident_bytes_per_second": 8192, "bytes_per_second": 6144}});
    let traced = |site| with(process(1, "server", vec![site]), unexplained.clone());

    let quiet = traced(site("stable", 9000, 0.0, &["fill_cache", "main"]));
    let mut browser = Browser::open(&save(&folders[0], &[quiet]));
    browser.see("h1", "server (1) may be leaking");
    assert!(browser.see(".finding", "grows by 8.0\u{a0}KiB/s").contains("no site explains it"));

    let slow = site("leaking", 3000, 2048.0, &["accept_client", "main"]);
    browser.go(&save(&folders[1], &[traced(with(slow, json!({"growth_is_lower_bound": true})))]));
    browser.see(".finding", "grows by at least 2.0\u{a0}KiB/s");
    browser.see(".finding", "leave 6.0\u{a0}KiB/s of that unexplained");
    browser.see("#sites tbody tr", "≥2.0\u{a0}KiB/s");
    browser.see("#site .figures", "at least 2.0\u{a0}KiB/s");

    let blind = json!({"blind_spot": "its probes cannot fire", "ended": "error"});
    let quiet = process(1, "server", vec![site("stable", 9000, 0.0, &["fill_cache", "main"])]);
    browser.go(&save(&folders[2], &[with(quiet, blind)]));
    assert!(browser.see("#findings", "could not be judged").contains("its probes cannot fire"));
    browser.see("#processes", "stopped by an error");
}

#[test]
fn a_finding_that_censuses_keep_up_after_the_probes_is_in_the_present() {
    let folder = tempfile::tempdir().unwrap();
    let traced =
        process(1, "server", vec![site("leaking", 3000, 512.0, &["accept_client", "main"])]);
    let later =
        json!({"ended": "duration", "started_at": 1_800_000_000, "counted_until": 1_800_000_600});
    let mut browser = Browser::open(&save(&folder, &[with(traced, later)]));
    browser.see("h1", "server (1) is leaking");
    assert!(browser.see("#process", "from the census of 2027-01-15").contains("then counted"));
}
