//! What one census, or a series with no probes, says of a Python heap.

use std::process::Command;

use memleak_tests::{Child, Process, Report, memleak, python, run};

use crate::{class, heap, start, types};

fn objects(process: &Process, name: &str) -> u64 {
    class(process, name)["live_objects"].as_u64().unwrap()
}

fn check_counts(allocator: &str) -> Process {
    let mut command = python::script(python::interpreter(), "hoard.py");
    let mut target = Child::ready(command.env("PYTHONMALLOC", allocator));
    // The first count leaves some objects of its own.
    target.ask("counts");
    let (own, before) = (target.ask("counts"), heap(&target, &[]));
    // The collector lists every object of these classes, unless it is a constant of the file's.
    let built_in = ["function", "module", "set", "cell", "method", "property"];
    let mut checked = 0;
    for (name, count) in own.split(' ').filter_map(|pair| pair.split_once('=')) {
        let name = name.strip_prefix("builtins.").unwrap_or(name);
        if name.starts_with("hoard.") || built_in.contains(&name) {
            let (counted, count) = (objects(&before, name), count.parse::<u64>().unwrap());
            // The count itself runs in a function or two.
            let slack = if name.contains('.') { 0 } else { 2 };
            assert!(counted.abs_diff(count) <= slack, "{name}: {counted}, not {count}");
            checked += 1;
        }
    }
    assert!(checked >= 20, "{own}");
    target.ask("more");
    let after = heap(&target, &[]);
    for name in ["bytes", "str", "float", "int"] {
        let gained = objects(&after, name) - objects(&before, name);
        assert!(gained.abs_diff(1000) <= 3, "{gained} of {name}");
    }
    let sum: u64 = types(&after).iter().map(|kind| kind["live_bytes"].as_u64().unwrap()).sum();
    assert_eq!(
        (&after["heap"]["used_bytes"], &after["heap"]["exact"]),
        (&sum.into(), &true.into())
    );
    assert!(sum < after["resident_series"][0]["anonymous_bytes"].as_u64().unwrap() / 10 * 11);
    after
}

#[test]
fn counts_agree_with_the_interpreters_own() {
    assert!(check_counts("pymalloc").allocators.contains(&"pymalloc".into()));
}

#[test]
fn they_do_without_pymalloc_and_under_its_debugging_hooks() {
    assert_eq!(check_counts("malloc").allocators, ["glibc"]);
    check_counts("debug");
}

#[track_caller]
fn check_holders(process: &Process) {
    for (name, path, kind) in [
        ("InDict", "__main__.server.sessions[...]", "global"),
        ("InClass", "__main__.Server.shared[...]", "global"),
        ("InClosure", "__main__.count.<closure>.seen[...]", "global"),
        ("InDefault", "__main__.with_default.__defaults__[...][...]", "global"),
        ("InCache", "__main__.look_up.<lru_cache>[...]", "global"),
        ("InDeque", "__main__.slotted.queue[...]", "global"),
        ("InSet", "__main__.tags[...]", "global"),
        ("Größe", "__main__.sizes[...][...]", "global"),
        ("InTask", "__main__.task.<locals>.pending[...]", "global"),
        ("InLocal", "serve.<locals>.backlog[...]", "stack"),
        ("Lost", "hoard.Lost", "reference_leak"),
        ("Ring", "cycles", "garbage"),
    ] {
        let class = class(process, &format!("hoard.{name}"));
        let holder = &class["held_by"][0];
        // Before 3.11, a coroutine's frame is one of its attributes.
        let found = holder["path"].as_str().unwrap_or_default().replace(".cr_frame", "");
        assert_eq!((&*found, &holder["root_kind"]), (path, &kind.into()), "{class}");
        let share = holder["bytes"].as_f64().unwrap() / class["live_bytes"].as_f64().unwrap();
        assert!(share > 0.9, "{class}");
    }
    assert!(!process["heap"].to_string().contains("secret"));
}

#[test]
fn holders_are_in_pythons_words_with_or_without_a_scan() {
    let target = start("hoard.py");
    check_holders(&heap(&target, &[]));
    check_holders(&heap(&target, &["--scan"]));
}

#[test]
fn the_items_of_a_list_that_moves_during_the_census_are_no_reference_leak() {
    let mut command = python::script(python::interpreter(), "mover.py");
    let target = Child::ready(command.env("MALLOC_MMAP_THRESHOLD_", "65536"));
    let holders = |_| class(&heap(&target, &[]), "__main__.Kept")["held_by"].to_string();
    let looks = Vec::from_iter((0..6).map(holders));
    assert!(looks.iter().all(|it| !it.contains("reference_leak")), "{looks:?}");
    assert!(looks.iter().any(|it| it.contains("__main__.KEPT[...]")), "{looks:?}");
}

#[test]
fn a_core_file_has_the_same() {
    let (target, folder) = (start("hoard.py"), tempfile::tempdir().unwrap());
    let pid = target.pid().to_string();
    run(Command::new("gcore").args(["-o", "taken", &pid]).current_dir(&folder)).success();
    let core = folder.path().join(format!("taken.{pid}"));
    let finished = run(memleak(&["heap", "--format", "json", "--core"]).arg(core));
    check_holders(Report::parse(&finished.success().stdout).process());
}

#[test]
fn a_class_and_its_parts_are_one_finding_with_no_probes() {
    let target = start("service.py instance");
    let pid = target.pid().to_string();
    let text = run(&mut memleak(&["heap", &pid, "--duration=10s", "--full"])).success().stdout;
    let (headline, findings) = text.split_once("\nCensus:").unwrap().0.split_once('\n').unwrap();
    assert!(headline.ends_with("in all: billing.Invoice, held by billing.UNSENT[...]"), "{text}");
    assert_eq!(findings.matches("leaking").count(), 1, "{text}");
    assert!(findings.contains("with     ") && findings.contains("str"), "{text}");
}

#[test]
#[ignore = "needs an interpreter that is not understood; `cargo xtask pythons` has some"]
fn a_stranger_says_so() {
    let script = "print('ready', flush=True); input()";
    let process = heap(&Child::ready(python::interpreter().args(["-c", script])), &[]);
    assert!(process.warnings.concat().contains("It knows CPython 3.9 to 3.14"), "{process:?}");
    assert!(!process["heap"].to_string().contains("\"python\""));
}
