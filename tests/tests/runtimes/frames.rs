//! A line is the same whichever way its function is run.

use std::process::Command;

use memleak_tests::{
    Frame,
    Runtime::{self, Go, Java, Node},
    Trace, run, tool,
};

use crate::wait_for_requests;

/// After so many requests, nearly every block of that size has this chain of callers, with the first
/// at the marked line, and a whole stack.
#[track_caller]
fn check(
    runtime: Runtime,
    options: &[&str],
    (way, size): (&str, u64),
    requests: u64,
    chain: &[&str],
) {
    let mut target = runtime.start(options, &format!("{way} 2000"));
    wait_for_requests(&mut target, requests);
    let trace = Trace::attach(target.pid(), &["--exact", "--no-census"]);
    wait_for_requests(&mut target, 600);
    let report = trace.stop();
    let process = report.process();
    let is_it = |frames: &[Frame]| {
        runtime.is_marked(&frames[0], way)
            && frames.iter().zip(chain).all(|(frame, name)| frame.is(name) && frame.line.is_some())
    };
    let sites = process.sites_in(chain[0]).into_iter();
    let sites =
        Vec::from_iter(sites.filter(|site| site.allocated_bytes == size * site.allocated_objects));
    let right =
        sites.iter().filter(|it| it.stack_complete && it.frames.windows(chain.len()).any(is_it));
    let right: u64 = right.map(|site| site.allocated_objects).sum();
    let all: u64 = sites.iter().map(|site| site.allocated_objects).sum();
    assert!(right >= 40 && right * 10 >= all * 9, "{options:?}: {right} of {all}\n{sites:#?}");
}

#[test]
fn java_interpreted_and_by_each_compiler() {
    let chain = ["Service.keepBuffer", "Service.work", "Service.handle"];
    let eager = ["-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Service::*"];
    check(Java, &["-Xint"], ("direct", 20_000), 10, &chain);
    // The second compiler inlines, and uses the frame pointer for other things.
    for compiler in ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"] {
        check(Java, &[&eager[..], &[compiler]].concat(), ("direct", 20_000), 300, &chain);
    }
}

#[test]
fn go_across_cgo_with_what_is_inlined() {
    for options in [&[][..], &["-gcflags=-N -l"]] {
        check(Go, options, ("cstring", 301), 10, &["main.passAndForget", "main.handle"]);
    }
}

#[test]
fn node_interpreted_and_by_each_compiler() {
    let check = |options: &[&str], requests| {
        check(Node, options, ("buffer", 10_000), requests, &["keepBuffer", "handle", "emit"])
    };
    // Node 18 has no Maglev, and refuses the option.
    let has_maglev =
        run(Command::new(tool("node")).arg("--v8-options")).stdout.contains("--maglev (");
    let no_maglev = if has_maglev { &["--no-maglev"][..] } else { &[] };
    check(&[&["--no-opt", "--no-sparkplug"], no_maglev].concat(), 10);
    check(&[&["--no-opt", "--always-sparkplug"], no_maglev].concat(), 10);
    check(&[], 3000);
    check(no_maglev, 8000);
}

#[test]
fn samples_of_processor_time_have_each_languages_lines() {
    for (runtime, language) in [(Java, "java"), (Go, "go"), (Node, "javascript")] {
        let mut target = runtime.start(&[], "healthy 0");
        wait_for_requests(&mut target, 20_000);
        let options = ["--cpu", "--no-census", "--duration=4s"];
        let report = Trace::attach(target.pid(), &options).finish();
        let is_own = |it: &Frame| it.language.as_deref() == Some(language) && it.line.is_some();
        let stacks = &report.process().cpu;
        let own = stacks.iter().filter(|stack| stack.frames.iter().any(is_own));
        let own: u64 = own.map(|stack| stack.samples).sum();
        let all: u64 = stacks.iter().map(|stack| stack.samples).sum();
        eprintln!("{language}: {own} of {all}");
        assert!(own >= 10 && own * 3 > all, "{language}: {own} of {all}");
    }
}
