//! A leak fails the gate and a clean program passes, whatever runs it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use memleak_tests::{Report, Trace, programs_dir};

use crate::suite_path;

/// Runs a command twice in a folder that `prepare` fills, with `LEAK` set to 1 and to 0. In the
/// command, `SUITE` is the program and `KIND` its argument. Returns the report of the leak.
fn tells_apart(
    command: &str,
    culprit: &str,
    prepare: impl Fn(&Path, &dyn Fn(&str) -> String),
) -> Report {
    let runs = [("1", "leaky"), ("0", "clean")].map(|(leak, kind)| {
        let folder = tempfile::tempdir().unwrap();
        let fill = |text: &str| text.replace("SUITE", &suite_path()).replace("KIND", kind);
        prepare(folder.path(), &fill);
        let trace = Trace::start(|memleak| {
            memleak.args(["--scan", "--fail-on", "leaking,unreachable", "--"]);
            memleak.args(fill(command).split(' ')).current_dir(&folder);
            memleak.env("LEAK", leak).env_remove("CARGO_TARGET_DIR");
        });
        (trace, folder)
    });
    let [(mut leaky, _first), (mut clean, _second)] = runs;
    let stderr = leaky.child.finish().code(3).stderr;
    assert!(stderr.lines().any(|it| it.contains("is leaking") && it.contains(culprit)), "{stderr}");
    let stderr = clean.child.finish().success().stderr;
    assert!(!stderr.contains("is leaking"), "{stderr}");
    leaky.report()
}

#[test]
fn directly() {
    tells_apart("SUITE KIND", "open_fixture (suite.c:11)", |_, _| ());
}

#[test]
fn through_env() {
    let report = tells_apart("env A=1 SUITE KIND", "open_fixture", |_, _| ());
    assert_eq!(report.processes[0].comm, "suite");
}

#[test]
fn through_a_shell_script_that_also_runs_sort() {
    let report = tells_apart("./run-tests", "open_fixture", |folder, fill| {
        let script = folder.join("run-tests");
        fs::write(&script, fill("#!/bin/bash\nls /usr | sort > list\nSUITE KIND\nsort list\n"))
            .unwrap();
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    });
    assert_eq!(report.processes[0].comm, "run-tests");
}

#[test]
fn through_make_with_a_compiler() {
    tells_apart("make check", "open_fixture", |folder, fill| {
        let programs = programs_dir().display().to_string();
        let build = format!("gcc -O2 -g -I{programs} -o suite {programs}/trend/suite.c");
        let rules = format!("check: suite\n\t./suite KIND\nsuite:\n\t{build}\n");
        fs::write(folder.join("Makefile"), fill(&rules)).unwrap();
    });
}

#[test]
fn through_cargo_test() {
    tells_apart(
        &format!("{} test --offline --lib", env!("CARGO")),
        "serves (suite.rs:",
        |folder, _| {
            let manifest = "[package]\nname = 'shop'\nedition = '2024'\n[lib]\npath = 'suite.rs'\n";
            fs::write(folder.join("Cargo.toml"), manifest).unwrap();
            fs::copy(programs_dir().join("gate/suite.rs"), folder.join("suite.rs")).unwrap();
        },
    );
}

#[test]
fn through_pytest_which_keeps_records_of_its_own() {
    tells_apart("/usr/bin/python3 -m pytest -q", "test_orders", |folder, _| {
        fs::copy(programs_dir().join("gate/test_orders.py"), folder.join("test_orders.py"))
            .unwrap();
    });
}
