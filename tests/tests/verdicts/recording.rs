//! `MEMLEAK_RECORD` writes what the replay tests read.

use memleak_tests::{Program, Trace};

#[test]
fn a_recording_has_each_call_and_ends_with_the_report() {
    let (folder, mut target) =
        (tempfile::tempdir().unwrap(), Program::new("example/leak.c").start());
    let trace = Trace::attach_with(
        target.pid(),
        &["--exact"],
        &[("MEMLEAK_RECORD", folder.path().to_str().unwrap())],
    );
    target.ask("leak 10 100");
    trace.stop();
    let recording =
        std::fs::read_to_string(folder.path().join(format!("{}.jsonl", target.pid()))).unwrap();
    assert_eq!(recording.matches(r#"{"Allocated""#).count(), 10);
    assert!(recording.lines().last().unwrap().contains("leak_blocks"));
}
