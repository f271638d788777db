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
    let (mut leaky, tidy) = (suite("leaky", &[]), suite("tidy", &[]));
    let suppressed = suite("leaky", &suppressions);

    assert!(leaky.child.finish().code(3).stderr.contains("is leaking in open_fixture"));
    assert_eq!(tidy.finish().process().site("open_fixture").verdict, "stable");
    assert_eq!(suppressed.finish().process()["filter"]["suppressed"][0]["live_bytes"], 200 * 4096);

    let show = |options: &[&str]| run(memleak(&["show"]).arg(leaky.report_path()).args(options));
    let text = show(&[]).success().stdout;
    assert!(
        text.lines().next().unwrap().contains("leaking") && text.contains("suite.c:6"),
        "{text}"
    );
    show(&["--fail-on", "leaking", "--cutoff", "100%", "--min-age", "1h"]).code(3);
    show(&[&["--fail-on", "leaking"][..], &suppressions].concat()).success();
    assert!(show(&["--fail-on", "unreachable"]).code(1).stderr.contains("--scan"));
}

#[test]
fn a_gate_that_could_not_tell_says_so() {
    let unscanned = run(&mut memleak(&["trace", "--fail-on", "unreachable", "--", "true"])).code(2);
    assert!(unscanned.stderr.contains("add --scan"), "{unscanned:?}");
    let idle = run(&mut memleak(&["trace", "--fail-on", "leaking", "--", "true"])).success();
    assert!(idle.stderr.contains("passes only because"), "{idle:?}");
}
