use super::super::{Form, Presence, render};
use crate::{
    model::{
        Children, Ended, Frame, Mode, Process, Report, Site, Verdict,
        fate::Fate,
        scan::{Holder, RootKind, Summary},
    },
    report::fixture::{process, site},
};

fn text(processes: Vec<Process>) -> String {
    let text = render(&Report::new(processes), Form::default());
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    text
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    parts.iter().for_each(|part| assert!(words.contains(part), "no {part:?} in\n{text}"));
}

fn leak(stack: &[&str]) -> Site {
    Site { growth_bytes_per_second: 100.0, ..site(stack, 1000, Verdict::Leaking) }
}

#[test]
fn one_leak_fits_a_screen_however_long_its_names() {
    let names = Vec::from_iter((0..200).map(|n| format!("{}{n}", "long::<Name>".repeat(100))));
    let mut leak = leak(&Vec::from_iter(names.iter().map(|it| &**it)));
    leak.trend.reason = "because ".repeat(500);
    let (root, root_kind) = (names[0].clone(), RootKind::Global);
    leak.scan.held_by = Some(vec![Holder { root, root_kind, bytes: 9, ..Holder::default() }]);
    let others = (0..1000).map(|n| site(&[&format!("cache{n}")], 50, Verdict::Stable));
    let mut process = process(others.chain([leak]).collect());
    (process.mode, process.lost_events) = (Mode::Sampled, 12);
    process.scan.summary = Some(Summary::default());
    process.memory.time_to_limit_seconds = Some(60.0);
    let text = text(vec![process]);
    assert!(text.lines().count() <= 40, "{text}");
    assert_says(&text, &["held by the global", "estimates", "lost 12 events", "60.0 s", "Next:"]);
}

#[test]
fn the_stack_begins_at_the_users_frame_and_ends_at_main() {
    let stack = ["malloc", "std::vector::push", "add", "add", "std::invoke", "main", "_start"];
    assert_says(&text(vec![process(vec![leak(&stack)])]), &["stack add main [5 more frames]"]);
}

#[test]
fn a_gone_process_is_in_the_past_and_gets_no_command_that_needs_it() {
    for verdict in [Verdict::Leaking, Verdict::Suspect, Verdict::Unknown] {
        let mut process = process(vec![Site { verdict, ..leak(&["grow"]) }]);
        process.memory.time_to_limit_seconds = Some(60.0);
        assert_says(&text(vec![process.clone()]), &["memleak trace 7 "]);
        let signal = Some("SIGSEGV".to_owned());
        process.fate = Some(Fate { how: Ended::Exit, at: 60.0, status: None, signal });
        for full in [false, true] {
            let text =
                render(&Report::new(vec![process.clone()]), Form { full, ..Form::default() });
            assert_says(&text, &["It crashed (SIGSEGV) at 1970-01-01 00:01:00 UTC."]);
            assert_eq!(text.starts_with("app (pid 7): was "), verdict != Verdict::Unknown);
            for part in ["limit", "trace 7", "heap 7", "Trace for longer"] {
                assert!(!text.contains(part), "{part} in\n{text}");
            }
        }
    }
}

#[test]
fn the_next_command_allows_for_a_process_that_may_not_be_there() {
    let report = Report::new(vec![process(vec![leak(&["grow"])])]);
    let text = |presence| render(&report, Form { presence, ..Form::default() });
    assert_says(&text(Presence::Unknown), &["(if it still runs): memleak trace 7 "]);
    assert_says(&text(Presence::Ending), &["memleak trace --scan -- COMMAND"]);
}

#[test]
fn seeing_nothing_is_said_and_so_are_children_and_a_later_count() {
    let mut idle = process(vec![]);
    assert_says(&text(vec![idle.clone()]), &["says nothing about leaks", "memleak doctor 7"]);
    idle.untraced_children = Some(Children { count: 2, ..Children::default() });
    (idle.warnings, idle.counted_until) = (vec!["it has children".into()], Some(60.0));
    let parts = ["warning: it has children", "trace --tree 7", "as of 1970-01-01 00:01:00"];
    assert_says(&text(vec![idle]), &parts);
}

#[test]
fn a_frame_with_no_name_brings_a_hint() {
    let frame = Frame { module: Some("app".into()), offset: Some(16), ..Frame::default() };
    let text = text(vec![process(vec![Site { frames: [frame].into(), ..leak(&[]) }])]);
    assert_says(&text, &["app+0x10", "`app` has no function names", "--debug-dir"]);
}

#[test]
fn a_job_is_its_command_its_findings_and_a_count() {
    let named = |comm: &str, tool, site| Process { comm: comm.into(), tool, ..process(vec![site]) };
    let quiet = || site(&["cache"], 8, Verdict::Stable);
    let mut job = vec![named("make", true, quiet())];
    job.extend((0..300).map(|_| named("sort", true, site(&["once"], 8, Verdict::Leaking))));
    job.push(Process { lost_events: 3, ..named("tests", false, quiet()) });
    let passing = text(job.clone());
    assert!(passing.lines().count() < 12, "{passing}");
    let first = "302 processes: 1 stable, 301 installed tools make (pid 7)";
    assert_says(&passing, &[first, "tests (pid 7): stable", "lost 3 events"]);

    job.push(named("awk", true, leak(&["grow"])));
    let failing = text(job);
    assert!(failing.lines().count() <= 40 && !failing.contains("sort"), "{failing}");
    assert_says(&failing, &["awk (pid 7): leaking", "Not shown: 1 stable, 300 installed tools"]);
}
