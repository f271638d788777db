//! A finding names the code that wanted a block, and not the wrapper that fetched it.

use std::process::Command;

use memleak_tests::{Child, Daemon, Process, Report, Site, Trace, memleak, run, wait_until};

use crate::support::{exact, program, traced};

/// The function that is blamed for the first site that passes a test.
#[track_caller]
fn blamed(process: &Process, test: impl Fn(&Site) -> bool) -> &str {
    named(process, "frame", test)
}

/// The function in that `field` of its finding.
#[track_caller]
fn named<'a>(process: &'a Process, field: &str, test: impl Fn(&Site) -> bool) -> &'a str {
    let site = process.sites.iter().find(|site| test(site));
    let id = &site.unwrap_or_else(|| panic!("no such site:\n{}", process.summary())).id;
    let mut groups = process["groups"].as_array().unwrap().iter();
    let group = groups.find(|it| it["sites"].as_array().unwrap().iter().any(|it| it == id));
    group.unwrap()[field]["function"].as_str().unwrap_or("?")
}

/// By the sizes in `wrappers.cpp`.
fn all_blamed(process: &Process) -> String {
    let names = (101..=111).map(|size| blamed(process, |site| site.live_bytes == size));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_wrapper_is_known_by_what_its_code_does() {
    let hardened = ["-fno-plt", "-fcf-protection", "-fstack-protector-all", "-fPIC"];
    for flags in [&[][..], &["-O0"], &["-Os", "-fno-omit-frame-pointer", "-no-pie"], &hardened] {
        let process = traced(&mut program("wrappers.cpp").flags(flags).start(), &["run"]);
        assert_eq!(
            all_blamed(&process),
            "first_fetcher second_fetcher first_text second_text third_text make_session enrol \
             enrol enrol sdsl::build_index() Cache::realloc(unsigned long)",
            "{flags:?}"
        );
    }
}

#[test]
fn the_wrappers_of_real_libraries_are_not_blamed() {
    let script = "import ctypes, sys
jq = ctypes.CDLL('libjq.so.1')
print('ready', flush=True)
for line in sys.stdin:
    text = (line.strip() * 70_000).upper()
    jq.jq_init()
    print('ok', flush=True)";
    let mut target = Child::ready(Command::new("/usr/bin/python3").args(["-c", script]));
    let process = traced(&mut target, &["x"]);
    let in_python = |site: &Site| site.live_bytes >= 70_000 && site.has("PyUnicode_New");
    assert_eq!(blamed(&process, in_python), "<module>");
    assert_eq!(named(&process, "extension", |site| site.has("jv_mem_alloc")), "jq_init");
}

#[test]
fn more_wrappers_can_be_named_before_or_after() {
    let flags = ["--exact", "--wrapper", "^enrol$", "--wrapper", "^Cache::"];
    let check = |process: &Process| {
        let end = "first_member second_member third_member sdsl::build_index() main";
        assert!(all_blamed(process).ends_with(end), "{}", all_blamed(process));
    };
    let mut target = program("wrappers.cpp").start();
    let pid = target.pid().to_string();
    let (told, mut untold) = (Trace::attach(target.pid(), &flags), exact(&target));
    let mut daemon = Daemon::start(&[&flags[..], &["--pid", &pid]].concat());
    daemon.child.wait_for_stderr(&format!("attached to {pid}"));
    target.ask("run");
    check(told.stop().process());
    wait_until("the blocks", || daemon.report(target.pid()).process().live_objects == 11);
    check(daemon.report(target.pid()).process());

    untold.child.signal(libc::SIGINT);
    untold.child.finish().success();
    let mut show = memleak(&["show", "--format", "json"]);
    let shown = run(show.arg(untold.report_path()).args(&flags[1..])).success();
    check(Report::parse(&shown.stdout).process());
    for pattern in ["(", "", ".*"] {
        run(&mut memleak(&["trace", "-p", &pid, "--wrapper", pattern])).code(2);
    }
}
