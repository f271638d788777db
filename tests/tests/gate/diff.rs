//! `diff --fail-on`.

use memleak_tests::{Trace, memleak, run};

use crate::{gate, suite_path};

#[test]
fn only_a_new_leak_fails_and_a_shorter_trace_is_no_fix() {
    let mut traces = ["leaky 200", "leaky 100", "clean 200"]
        .map(|it| gate("--scan", &format!("{} {it}", suite_path())));
    traces.iter_mut().for_each(|trace| _ = trace.child.finish().success());
    let [long, short, clean] = &traces;
    let diff = |old: &Trace, new: &Trace| {
        run(memleak(&["diff", "--fail-on", "leaking"])
            .arg(old.report_path())
            .arg(new.report_path()))
    };
    let row = |text: &str, word: &str| {
        text.lines().any(|it| it.starts_with(word) && it.contains("open_fixture"))
    };

    let same = diff(long, short).success().stdout;
    assert!(row(&same, "remains") && same.contains("was leaking at +"), "{same}");
    assert!(!same.contains("-400.0 KiB"), "{same}");
    assert!(row(&diff(long, clean).success().stdout, "gone"));
    let worse = diff(clean, long).code(3);
    assert!(
        row(&worse.stdout, "new") && worse.stderr.contains("new leak in open_fixture"),
        "{worse:?}"
    );
}
