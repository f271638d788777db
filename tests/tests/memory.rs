//! `memleak map`, `memleak diff`, and a trace's account of resident memory.

use std::path::Path;

use memleak_tests::{Child, Program, Trace, memleak, run};
use serde_json::Value;

const MIB: f64 = 1_048_576.0;

fn target() -> Child {
    Program::new("trend/spread.c").start()
}

fn save_map(target: &Child, path: &Path) {
    run(memleak(&["map", &target.pid().to_string(), "--format", "json", "--output"]).arg(path))
        .success();
}

/// The only process of the diff as JSON, and the diff as text.
fn diff(old: &Path, new: &Path) -> (Value, String) {
    let output =
        |format| run(memleak(&["diff", "--format", format]).args([old, new])).success().stdout;
    let json: Value = serde_json::from_str(&output("json")).unwrap();
    (json["processes"][0].clone(), output("text"))
}

fn category<'a>(holder: &'a Value, name: &str) -> &'a Value {
    holder["categories"].as_array().unwrap().iter().find(|row| row["category"] == name).unwrap()
}

fn mib(bytes: &Value) -> f64 {
    (bytes.as_f64().unwrap() / MIB).round()
}

#[test]
fn each_kind_of_memory_shows_under_its_category() {
    let (mut target, folder) = (target(), tempfile::tempdir().unwrap());
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    save_map(&target, &old);
    for command in ["parked 20", "unjoined 12", "heap 10", "map 6", "shared 4", "reserve 100"] {
        target.ask(command);
    }
    save_map(&target, &new);

    let (change, text) = diff(&old, &new);
    let figures = |name| {
        let row = category(&change, name);
        ["reserved", "committed", "resident"]
            .map(|figure| mib(&row[format!("{figure}_bytes_change")]))
    };
    assert_eq!(category(&change, "thread_stacks")["count_change"], 32, "{text}");
    assert_eq!(figures("thread_stacks")[..2], [32.0, 32.0], "{text}");
    // The stack of a thread that has ended stays mapped, but glibc gives its pages back.
    assert!(figures("thread_stacks")[2] >= 5.0, "{text}");
    assert_eq!(figures("heap"), [10.0; 3], "{text}");
    assert_eq!(figures("other_anonymous"), [106.0, 6.0, 6.0], "{text}");
    assert_eq!(figures("shared"), [4.0; 3], "{text}");
    assert!(text.contains("thread stacks (+32, now 33)"), "{text}");

    let text = run(&mut memleak(&["map", &target.pid().to_string()])).success().stdout;
    assert!(text.contains("thread stacks (33)") && text.contains("Limit: "), "{text}");
}

#[test]
fn a_trace_explains_resident_growth_and_diffs_by_site_and_category() {
    let mut target = target();
    let pid = target.pid();
    let mut traced = |commands: &[&str]| {
        let mut trace = Trace::attach(pid, &["--exact"]);
        commands.iter().for_each(|command| assert_eq!(target.ask(command), "ok"));
        trace.child.signal(libc::SIGINT);
        trace.child.finish().success();
        trace
    };
    let (old, new) = (traced(&["heap 1"]), traced(&["heap 10", "map 6", "parked 40"]));

    let report = new.report();
    let parts = &report.process()["reconciliation"];
    assert_eq!(mib(&parts["traced_heap_bytes"]), 10.0, "{parts}");
    assert!((26.0..29.0).contains(&mib(&parts["resident_growth_bytes"])), "{parts}");
    assert!(parts["likely_causes"].to_string().contains("thread stacks (+40"), "{parts}");

    let (change, text) = diff(&old.report_path(), &new.report_path());
    assert_eq!(category(&change, "thread_stacks")["count_change"], 40, "{text}");
    let sites = change["sites"].as_array().unwrap();
    let heap = sites.iter().find(|site| site["frames"][0]["function"] == "fill_heap").unwrap();
    assert_eq!(heap["live_bytes_change"], 9 << 20, "{text}");
}

#[test]
fn bad_input_gets_a_clear_error() {
    let error = |args: &[&str]| run(&mut memleak(args)).code(1).stderr;
    assert!(error(&["map", "4999999"]).contains("no such process"));
    assert!(error(&["show", "/nonexistent.json"]).contains("cannot read /nonexistent.json"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    for (content, expected) in
        [(r#"{"schema": 2}"#, "newer memleak"), (r#"{"schema": 1, "pro"#, "cut short")]
    {
        std::fs::write(path, content).unwrap();
        assert!(error(&["show", path]).contains(expected));
        assert!(error(&["diff", path, path]).contains(expected));
    }
}
