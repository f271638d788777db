//! The gate on one program, and on its saved report.

use memleak_tests::{Program, Trace, memleak, run};

fn suite(argument: &str, options: &[&str]) -> Trace {
    let options = [&["--fail-on", "leaking"], options].concat();
    Trace::launch(&options, Program::new("trend/suite.c").command().arg(argument))
}

#[test]
fn a_short_command_fails_only_if_it_keeps_its_blocks_unsuppressed() {
    let known = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&known, "\u{feff}# known\r\nleak:open_fix*\r\n").unwrap();
    let suppressions = ["--suppressions", known.path().to_str().unwrap()];
    let (mut leaky, mut tidy) = (suite("leaky", &[]), suite("tidy", &[]));
    let suppressed = suite("leaky", &suppressions);

    assert!(leaky.child.finish().code(3).stderr.contains("is leaking in open_fixture"));
    tidy.child.finish().code(3);
    let freed = tidy.report().process().site("open_fixture").clone();
    assert!(
        freed.live_bytes == 0 && freed["reason"].to_string().contains("on its way out"),
        "{freed:?}"
    );
    assert_eq!(suppressed.finish().process()["filter"]["suppressed"][0]["live_bytes"], 200 * 4096);

    let show = |options: &[&str]| run(memleak(&["show"]).arg(leaky.report_path()).args(options));
    let text = show(&[]).success().stdout;
    assert!(
        text.lines().next().unwrap().contains("leaking") && text.contains("suite.c:11"),
        "{text}"
    );
    show(&["--fail-on", "leaking", "--cutoff", "100%", "--min-age", "1h"]).code(3);
    show(&[&["--fail-on", "leaking"][..], &suppressions].concat()).success();
    assert!(show(&["--fail-on", "unreachable"]).code(1).stderr.contains("--scan"));

    std::fs::write(&known, "leak:opne_fixture\nleak:open_fixture\n").unwrap();
    let stderr = show(&suppressions).success().stderr;
    assert!(
        stderr.contains("`leak:opne_fixture` suppressed nothing") && !stderr.contains(":open_"),
        "{stderr}"
    );
}

#[test]
fn a_suppression_that_hides_everything_is_reported() {
    let known = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&known, "leak:*\n").unwrap();
    let stderr = run(memleak(&["trace", "--suppressions"]).arg(known.path()).args(["--", "ls"]))
        .success()
        .stderr;
    assert!(stderr.contains("`leak:*` suppresses") && stderr.contains("narrow it"), "{stderr}");
}

#[test]
fn a_gate_that_could_not_tell_says_so() {
    let unscanned = run(&mut memleak(&["trace", "--fail-on", "unreachable", "--", "true"])).code(2);
    assert!(unscanned.stderr.contains("add --scan"), "{unscanned:?}");
    let idle = run(&mut memleak(&["trace", "--fail-on", "leaking", "--", "true"])).success();
    assert!(idle.stderr.contains("passes only because"), "{idle:?}");
}
