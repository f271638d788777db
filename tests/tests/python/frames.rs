//! Python frames in stacks, and what their probes leave behind.

use std::fs;

use memleak_tests::{Child, Trace, code, memleak, python, run, wait_until};

use crate::start;

const SCRIPT: &str = "import ctypes, sys, threading
malloc = ctypes.CDLL(None).malloc
def größe(size):
    return malloc(size)
def rows(size):
    yield größe(size)
class Job:
    def __init__(self, size):
        sorted([size], key=lambda size: list(rows(size)))
print('ready', flush=True)
for line in sys.stdin:
    threads = [threading.Thread(target=Job, args=[54321]) for _ in range(8)]
    [thread.start() for thread in threads], [thread.join() for thread in threads], Job(12345)
    print('ok', flush=True)";

#[test]
fn each_thread_has_its_own_lines_among_the_native_frames_in_every_format() {
    let mut target = Child::ready(python::interpreter().args(["-c", SCRIPT]));
    let mut trace = Trace::attach(target.pid(), &["--exact"]);
    target.ask("go");
    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let report = trace.report();
    for (bytes, outermost) in [(12345, "<module>"), (8 * 54321, "_bootstrap")] {
        let sites = report.process().sites_in("größe");
        let sites =
            Vec::from_iter(sites.into_iter().filter(|it| it.has(outermost) && it.has("ffi_call")));
        assert_eq!(
            sites.iter().map(|it| it.live_bytes).sum::<u64>(),
            bytes,
            "{}",
            report.process().summary()
        );
        let frames = &sites[0].frames;
        let lines =
            frames.iter().enumerate().filter(|(_, it)| it.language.as_deref() == Some("python"));
        let (places, lines): (Vec<_>, Vec<_>) =
            lines.map(|(at, it)| (at, (it.function.as_deref().unwrap(), it.line.unwrap()))).unzip();
        assert_eq!(lines[..4], [("größe", 4), ("rows", 6), ("<lambda>", 9), ("__init__", 9)]);
        assert_eq!(lines.last().unwrap().0, outermost);
        // `list` and `sorted` are C, and lie between.
        assert!(places[2] > places[1] + 2 && places[3] > places[2] + 2, "{frames:?}");
        assert!(
            sites[0].stack_complete
                && frames.iter().position(|it| it.is("ffi_call")) < Some(places[0])
        );
    }
    let show = |format| {
        let output = trace.report_path().with_file_name(format);
        run(memleak(&["show", "--full", "--format", format, "--output"])
            .arg(&output)
            .arg(trace.report_path()))
        .success();
        output
    };
    for (format, words) in
        [("text", "größe at <string>:4"), ("folded", ";größe (<string>:4);"), ("html", "größe")]
    {
        assert!(fs::read_to_string(show(format)).unwrap().contains(words), "{format}");
    }
    let mut pprof = std::process::Command::new("go");
    let text = run(pprof.args(["tool", "pprof", "-raw", "-symbolize=none"]).arg(show("pprof")))
        .success()
        .stdout;
    assert!(text.contains("größe <string>:4"), "{text}");
}

#[test]
fn the_probes_on_births_leave_the_code_as_it_was_however_memleak_ends() {
    let mut target = start("service.py instance");
    let before = code(target.pid());
    for signal in [libc::SIGINT, libc::SIGKILL] {
        // The allocator's probes then stay as they are.
        let mut trace = Trace::attach(target.pid(), &["--exact", "--interval=500ms"]);
        let attached = code(target.pid());
        wait_until("probes in the interpreter", || code(target.pid()) != attached);
        trace.child.signal(signal);
        trace.child.finish();
        assert!(code(target.pid()) == before);
    }
    let served = target.ask_number("served");
    wait_until("another request", || target.ask_number("served") > served);
}
