//! `trace` and `heap` on all of a service's processes.

mod limit;
mod prefork;
mod real;
mod selectors;

use memleak_tests::{Report, Trace, memleak, run};
use serde_json::Value;

/// Traces whatever the words select. Returns the report, and its text.
#[track_caller]
fn trace(words: &str, status: i32) -> (Report, String) {
    let mut trace = Trace::start(|command| _ = command.args(words.split(' ')));
    trace.child.finish().code(status);
    let text = run(memleak(&["show"]).arg(trace.report_path())).success().stdout;
    eprintln!("{text}");
    (trace.report(), text)
}

#[track_caller]
fn only_finding(report: &Report) -> &Value {
    let groups = report.service()["groups"].as_array().unwrap();
    assert_eq!(Vec::from_iter(groups.iter().map(|it| &it["verdict"])), ["leaking"]);
    assert_eq!(report.service()["verdict"], "leaking");
    &groups[0]
}

#[track_caller]
fn assert_within(figure: &Value, truth: f64, share: f64) {
    let error = figure.as_f64().map(|it| (it / truth - 1.0).abs());
    assert!(error.is_some_and(|it| it <= share), "{figure}, where the truth is {truth}");
}
