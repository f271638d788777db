//! Names, files and lines for frames, wherever the code came from.

use std::{fs, path::Path, process::Command};

use memleak_tests::{Child, Daemon, Frame, Program, programs_dir, run, wait_until};

use crate::support::{exact, program, traced};

/// The number of the line of `stacks.c` that ends with this mark.
fn marked_line(mark: &str) -> Option<u32> {
    let source = fs::read_to_string(programs_dir().join("tracer/stacks.c")).unwrap();
    source.lines().zip(1..).find(|(line, _)| line.ends_with(mark)).map(|(_, number)| number)
}

pub fn assert_source_lines(executable: &Path) {
    let process = traced(&mut Child::ready(&mut Command::new(executable)), &["run"]);
    let frames = &process.site("inlining").frames;
    for (frame, function, inlined) in
        [(&frames[0], "inlined", true), (&frames[1], "inlining", false)]
    {
        assert_eq!((frame.function.as_deref(), frame.inlined), (Some(function), inlined));
        assert_eq!(frame.line, marked_line(&format!("// line: {function}")));
        assert!(frame.file.as_ref().unwrap().ends_with("stacks.c"), "{frame:?}");
        assert_eq!(frame.module.as_deref(), Some("stacks"));
    }
}

#[test]
fn frames_have_files_lines_and_inlined_callers() {
    assert_source_lines(&program("stacks.c").build());
    assert_source_lines(&program("stacks.c").flags(&["-no-pie", "-gz"]).build());
}

#[test]
fn without_symbols_a_frame_is_a_module_and_an_offset() {
    let leak = Program::new("example/leak.c");
    let process = traced(&mut leak.clone().flags(&["-s"]).start(), &["leak 2 50"]);
    let site = &process.sites[0];
    assert_eq!((site.live_bytes, site.stack_complete), (100, true));
    let Frame { function: None, module: Some(module), offset: Some(offset), .. } = &site.frames[0]
    else {
        panic!("{site:?}");
    };
    assert_eq!(module, "leak");
    let mut addr2line = Command::new("addr2line");
    addr2line.arg("-fe").arg(leak.build()).arg(format!("{offset:#x}"));
    assert_eq!(run(&mut addr2line).stdout.lines().next(), Some("leak_blocks"));
}

#[test]
fn a_site_keeps_its_id_across_restarts() {
    let [first, second] = [(); 2].map(|()| {
        let process =
            traced(&mut Program::new("example/leak.c").start(), &["leak 1 8", "churn 1 8"]);
        ["leak_blocks", "churn_blocks"].map(|function| process.site(function).id.clone())
    });
    assert_eq!(first, second);
    assert_ne!(first[0], first[1]);
}

fn load_command(name: &str, frame: u32) -> String {
    let flags = [&format!("-DNAME={name}")[..], &format!("-DFRAME={frame}")];
    format!("load {}", program("plugin.c").shared().flags(&flags).build().display())
}

#[test]
fn a_library_loaded_after_attaching_is_unwound_and_named() {
    let process =
        traced(&mut program("loader.c").start(), &[&load_command("alpha", 200), "call 55"]);
    let site = process.site("alpha");
    assert_eq!(site.functions()[..4], ["alpha", "enter", "call_plugin", "main"]);
    assert_eq!((site.live_bytes, site.stack_complete), (55, true));
}

#[test]
fn a_library_that_takes_the_place_of_another_is_not_mistaken_for_it() {
    let mut target = program("loader.c").start();
    let mut daemon = Daemon::start(&["--exact", "--pid", &target.pid().to_string()]);
    daemon.child.wait_for_stderr(&format!("attached to {}", target.pid()));
    let mut addresses = Vec::new();
    for (name, frame) in [("alpha", 200), ("omega", 600)] {
        addresses.push(target.ask(&load_command(name, frame)));
        target.ask("call 55");
        // Code that is unmapped before memleak has read its events cannot be named.
        wait_until(name, || daemon.report(target.pid()).process().live_bytes_in(name) == 55);
    }
    assert_eq!(addresses[0], addresses[1]);
    let report = daemon.report(target.pid());
    for name in ["alpha", "omega"] {
        assert_eq!(
            report.process().site(name).functions()[..4],
            [name, "enter", "call_plugin", "main"]
        );
    }
}

/// A /tmp of its own keeps the perf map out of the machine's, and memleak must look there.
fn start_with_own_tmp() -> Child {
    let script = r#"exec 3<"$0"; mount -t tmpfs tmpfs /tmp; exec /proc/self/fd/3"#;
    let mut command = Command::new("unshare");
    Child::ready(command.args(["--mount", "sh", "-ec", script]).arg(program("loader.c").build()))
}

#[test]
fn generated_code_is_named_from_a_perf_map() {
    let mut target = start_with_own_tmp();
    let trace = exact(&target);
    target.ask(&format!("jit /tmp/perf-{}.map", target.pid()));
    let report = trace.stop();
    let site = report.process().site("Script::hot loop");
    assert_eq!(site.functions()[..3], ["Script::hot loop", "run_generated_code", "main"]);
    assert_eq!(site.live_bytes, 77);
}

#[test]
fn generated_code_that_is_replaced_gets_the_new_name() {
    let mut target = start_with_own_tmp();
    let pid = target.pid();
    let mut daemon = Daemon::start(&["--exact", "--pid", &pid.to_string()]);
    daemon.child.wait_for_stderr(&format!("attached to {pid}"));
    target.ask(&format!("jit /tmp/perf-{pid}.map"));
    let is_named = |name| daemon.report(pid).process().live_bytes_in(name) == 77;
    wait_until("the first name", || is_named("Script::hot loop"));

    let map = format!("/proc/{pid}/root/tmp/perf-{pid}.map");
    let first = fs::read_to_string(&map).unwrap();
    fs::write(&map, first.clone() + &first.replace("hot", "new")).unwrap();
    wait_until("the name of a later line", || is_named("Script::new loop"));
    fs::write(&map, first.replace("hot", "jvm")).unwrap();
    wait_until("the name in a map written afresh", || is_named("Script::jvm loop"));
}
