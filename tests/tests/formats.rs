//! The formats of a real trace, read by the tools that they are for, and where they are written.

use std::{fs, path::Path, process::Command};

use memleak_tests::{Program, Trace, memleak, memleak_path, run};

const REPORT: &str = r#"{"schema":1,"processes":[{"pid":7,"comm":"app","mode":"sampled",
    "lost_events":0,"live_bytes":64,"live_objects":1,"sites":[{"id":"1","kind":"heap",
    "live_bytes":64,"live_objects":1,"allocated_bytes":64,"allocated_objects":1,
    "verdict":"leaking","stack_complete":true,"frames":[{"function":"grow"}]}]}]}"#;

fn pprof(profile: &Path, options: &[&str]) -> String {
    run(Command::new("go").args(["tool", "pprof"]).args(options).arg(profile)).success().stdout
}

/// Runs a line of shell in a folder that holds `report.json`, with `$memleak` set.
fn shell(line: &str) -> memleak_tests::Finished {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("report.json"), REPORT).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-o", "pipefail", "-c", line]).current_dir(&folder).env("TMPDIR", folder.path());
    run(bash.env("memleak", memleak_path()).env("TERM", "xterm").env_remove("NO_COLOR"))
}

#[test]
fn pprof_and_folded_stacks_have_the_totals_of_the_json() {
    let mut target = Program::new("ui/two_sites.c").start();
    let mut trace = Trace::attach(target.pid(), &["--exact"]);
    target.ask("allocate");
    trace.child.signal(libc::SIGINT);
    trace.child.finish().success();
    let (report, saved) = (trace.report(), trace.report_path());
    let process = report.process();
    assert_eq!(process.live_bytes, 10_000);

    let profile = saved.with_file_name("heap.pb.gz");
    run(memleak(&["show", "--output"]).arg(&profile).arg(&saved)).success();
    let sum =
        |figure: fn(&memleak_tests::Site) -> u64| process.sites.iter().map(figure).sum::<u64>();
    for (index, total) in [
        ("inuse_space", format!("{}B", process.live_bytes)),
        ("inuse_objects", process.live_objects.to_string()),
        ("alloc_space", format!("{}B", sum(|site| site.allocated_bytes))),
        ("alloc_objects", sum(|site| site.allocated_objects).to_string()),
    ] {
        let unit = if index.ends_with("space") { "-unit=B" } else { "-unit=minimum" };
        let top = pprof(&profile, &["-top", unit, &format!("-sample_index={index}")]);
        assert!(top.contains(&format!("of {total} total")), "{top}");
        assert!(top.contains("copy_name (inline)"), "{top}");
    }
    let raw = pprof(&profile, &["-raw"]);
    let modules = process["modules"].as_array().unwrap();
    let program = modules.iter().find(|module| module["path"] == process["executable"]).unwrap();
    let build_id = program["build_id"].as_str().unwrap();
    for part in
        [build_id, "inuse_space/bytes[dflt]", "comm:[two_sites]", &format!("pid:[{}]", process.pid)]
    {
        assert!(raw.contains(part), "{part} in {raw}");
    }

    let folded = run(memleak(&["show", "--format", "folded"]).arg(&saved)).success().stdout;
    assert_eq!(folded.lines().count(), 2, "{folded}");
    assert!(
        folded.contains(";main;add_user;copy_name 1000\n")
            && folded.contains(";main;load_table 9000\n")
    );
}

#[test]
fn every_format_says_when_figures_are_estimates() {
    for options in ["", "--format folded", "-o heap.pprof && go tool pprof -top heap.pprof"] {
        let shown = shell(&format!("$memleak show report.json {options}")).success().stdout;
        assert!(shown.contains("estimate"), "{shown}");
    }
}

#[test]
fn an_unwritable_output_is_refused_before_the_command_runs() {
    let refused = shell("$memleak trace --output missing/report.json -- echo it ran").code(1);
    assert!(refused.stderr.contains("cannot write to missing/report.json"), "{}", refused.stderr);
    assert_eq!(refused.stdout, "");
}

#[test]
fn a_failed_run_keeps_the_old_file() {
    let line = "! $memleak trace --output report.json -- ./missing && ls -A && cat report.json";
    let finished = shell(line).success();
    assert!(finished.stderr.contains("./missing"), "{}", finished.stderr);
    assert_eq!(finished.stdout, format!("report.json\n{REPORT}"));
}

#[test]
fn a_report_that_cannot_be_written_is_saved_elsewhere() {
    let line = "! $memleak show report.json -o /dev/full && $memleak show memleak-*.json";
    let finished = shell(line).success();
    assert!(
        finished.stderr.contains("No space left") && finished.stdout.contains("grow"),
        "{finished:?}"
    );
}

#[test]
fn streams_are_added_to_and_a_closed_pipe_is_no_error() {
    let line = "{ echo before; $memleak show report.json --format folded -o /dev/stdout; echo after; } >log; cat log";
    assert_eq!(
        shell(line).success().stdout,
        "before\n7 (app) [estimated: sampled];grow 64\nafter\n"
    );
    for command in ["show report.json --format html", "completions bash", "man"] {
        let line = format!("exec 3> >(true); wait $!; $memleak {command} >&3");
        assert_eq!(shell(&line).success().stderr, "");
    }
}

#[test]
fn a_terminal_gets_colour_unless_refused_and_never_a_profile() {
    let on_terminal = |line: &str| shell(&format!("script -qec '{line}' /dev/null")).stdout;
    assert!(on_terminal("$memleak show report.json").contains("\x1b["));
    let plain = on_terminal("NO_COLOR=1 $memleak show report.json");
    assert!(plain.contains("grow") && !plain.contains('\x1b'), "{plain}");
    assert!(on_terminal("$memleak show report.json --format pprof").contains("is a terminal"));
}

#[test]
fn bash_completes_a_command_and_its_options() {
    let complete = |words: &str, last: usize| {
        let call = format!(
            "COMP_WORDS=({words}) COMP_CWORD={last}; _memleak memleak ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}"
        );
        shell(&format!("source <($memleak completions bash); {call}; echo $COMPREPLY"))
            .success()
            .stdout
    };
    assert_eq!(complete("memleak sho", 1), "show\n");
    assert_eq!(complete("memleak show --format fol", 3), "folded\n");
}

#[test]
fn a_report_that_does_not_fit_in_memory_is_an_error() {
    // Three bytes of JSON make a whole frame.
    let swell = r#"{ sed '$s/]}]}]}$//' report.json; yes ,{} | head -n 4000000; echo ']}]}]}'; } >large.json"#;
    for command in ["show large.json", "show - <large.json", "diff report.json large.json"] {
        let error = shell(&format!("{swell}; ulimit -v 300000; $memleak {command}")).code(1).stderr;
        assert!(error.contains("not enough memory") && error.contains("293.0 MiB"), "{error}");
    }
    assert!(shell("ulimit -v 300000; $memleak show report.json").success().stdout.contains("grow"));
}
