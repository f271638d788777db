use super::{Form, render};
use crate::{
    model::{Frame, Mode, Process, Report, Site, Verdict, VisibleLeak, trend::AgeInterval},
    report::fixture::{process, site},
};

fn text(process: Process) -> String {
    render(&Report::new(vec![process]), Form { full: true, ..Form::default() })
}

#[test]
fn the_answer_comes_first_then_the_table_then_the_stacks() {
    let mut leak = site(&["strdup", "accept", "main"], 1000, Verdict::Leaking);
    leak.stack_complete = false;
    leak.trend.intervals = vec![AgeInterval {
        end_seconds: 2.0,
        allocated_bytes: 4000,
        allocated_objects: 40,
        live_bytes: 1000,
        live_objects: 10,
        ..AgeInterval::default()
    }];
    let text = text(process(vec![site(&["cache", "main"], 3000, Verdict::Stable), leak]));
    assert!(text.starts_with("app (pid 7): leaking"), "{text}");
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = words.as_str();
    for expected in [
        "leaking accept",
        "1 leaking 0 B/s 25.0% 25.0% 1000 B",
        "2 stable 0 B/s 75.0% 100.0%",
        "#1 accept",
        "0 ms to 2.0 s 10 of 40 25.0% 1000 B 20.0 2.0 KiB",
        "stack strdup accept main [stack cut short]",
        "#2 cache",
    ] {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("{expected} in\n{text}")).1;
    }
}

#[test]
fn estimates_losses_and_blindness_are_stated() {
    let mut process = Process { mode: Mode::Sampled, lost_events: 12, ..process(vec![]) };
    process.overhead.smallest_visible_leak =
        Some(VisibleLeak { bytes_per_second: 2048.0, objects_per_second: 0.0 });
    let text = text(process);
    for expected in
        ["says nothing about leaks", "estimates", "lost 12 events", "slower than 2.0 KiB/s"]
    {
        assert!(text.contains(expected), "{expected} in\n{text}");
    }
}

#[test]
fn ten_thousand_stacks_of_one_leak_leave_room_for_others() {
    let deep = |n| site(&["node", &format!("path{n}")], 100, Verdict::Leaking);
    let sites = (0..10_000).map(deep).chain([site(&["cache"], 50, Verdict::Stable)]).collect();
    let text = text(process(sites));
    assert!(text.lines().count() < 300);
    for expected in ["from 10000 stacks", "#10001 cache", "Not listed: 9981 sites"] {
        assert!(text.contains(expected), "{expected} in\n{text}");
    }
}

#[test]
fn recursion_is_folded() {
    let stack = [&["leaf"][..], &["even", "odd"].repeat(50), &["main"]].concat();
    let text = text(process(vec![site(&stack, 1, Verdict::Stable)]));
    assert!(
        text.contains("odd\n           [the last 2 frames, 49 more times]\n           main"),
        "{text}"
    );
}

#[test]
fn the_targets_text_cannot_steer_the_terminal() {
    let evil = "\x1b[2J\r";
    let name = Some(evil.into());
    let frames =
        [Frame { function: name.clone(), file: name.clone(), module: name, ..Frame::default() }];
    let mut site =
        Site { id: evil.into(), frames: frames.into(), ..site(&[], 1, Verdict::Leaking) };
    site.trend.reason = evil.into();
    let evils = vec![evil.to_owned()];
    let process = Process {
        comm: evil.into(),
        warnings: evils.clone(),
        allocators: evils,
        ..process(vec![site])
    };
    let job = Report::new(vec![process.clone(); 9]);
    for text in [text(process), render(&job, Form::default()), super::headlines(&job)] {
        assert!(!text.contains(['\x1b', '\r']));
    }
}
