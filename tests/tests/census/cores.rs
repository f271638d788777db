//! `memleak heap --core`.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::PermissionsExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::Command,
};

use memleak_tests::{
    Allocator, Child, NOBODY, Process, Program, Report, memleak, memleak_path, run,
};

use crate::{
    census,
    hoard::{self, class},
};

#[track_caller]
pub fn read(core: &Path, options: &[&str]) -> Process {
    let finished = run(memleak(&["heap", "--format", "json", "--core"]).arg(core).args(options));
    Report::parse(&finished.success().stdout).process().clone()
}

fn gcore(target: &Child, folder: &Path) -> PathBuf {
    let pid = target.pid().to_string();
    run(Command::new("gcore").args(["-o", "taken", &pid]).current_dir(folder)).success();
    folder.join(format!("taken.{pid}"))
}

/// `folder` is the one that the target runs in. `limit` is on the core's size, unless it is zero.
#[track_caller]
pub fn crash(mut target: Child, folder: &Path, limit: u64) -> PathBuf {
    let files = || fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let before: Vec<_> = files().collect();
    target.send(&format!("crash {limit}"));
    assert_eq!(target.finish().status.signal(), Some(libc::SIGABRT));
    let core = files().find(|file| !before.contains(file));
    core.expect("a core, which needs a kernel.core_pattern that names a file in the current folder")
}

under_each_allocator!(give_the_same_answers);

fn give_the_same_answers(allocator: Allocator) {
    let folder = tempfile::tempdir().unwrap();
    let target = hoard::leaked(hoard::command(allocator).current_dir(&folder));
    let live = census(target.pid(), &[]);
    for core in [gcore(&target, folder.path()), crash(target, folder.path(), 0)] {
        let process = read(&core, &["--scan"]);
        assert_eq!((process.pid, &*process.comm), (live.pid, "hoard"));
        assert_eq!(
            (&process["executable"], &process.warnings),
            (&live["executable"], &live.warnings)
        );
        for figure in ["used_bytes", "used_objects", "free_bytes", "exact"] {
            assert_eq!(process["heap"][figure], live["heap"][figure], "{figure}");
        }
        hoard::assert_explained(&process, allocator, true);
    }
}

#[test]
fn a_core_of_many_threads_needs_no_privileges_and_has_nothing_lost() {
    let folder = tempfile::tempdir().unwrap();
    let copy = |file: &Path, name| {
        run(Command::new("cp").arg(file).arg(folder.path().join(name))).success();
        folder.path().join(name)
    };
    let program = copy(&Program::new("census/hoard.cpp").build(), "hoard");
    let mut target = Child::ready(Command::new(program).current_dir(&folder));
    target.ask("churn 3 2000");
    let cores = [gcore(&target, folder.path()), crash(target, folder.path(), 0)];
    let tool = copy(Path::new(&memleak_path()), "memleak");
    for core in cores {
        let heap = || {
            let options = ["heap", "--scan", "--format=json", "--core"];
            run(Command::new(&tool).args(options).arg(&core).uid(NOBODY).gid(NOBODY))
        };
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        fs::set_permissions(&core, Permissions::from_mode(0o600)).unwrap();
        assert!(heap().code(1).stderr.contains("Run as its owner"));
        fs::set_permissions(&core, Permissions::from_mode(0o644)).unwrap();
        let report = Report::parse(&heap().success().stdout);
        let parcels = class(report.process(), "Parcel");
        assert!(parcels["live_objects"].as_u64().unwrap().abs_diff(6000) <= 3);
        assert_eq!(parcels["held_by"][0]["root_kind"], "stack");
        assert_eq!(report.process()["unreachable_bytes"], 0);
    }
}

#[test]
fn names_come_only_from_the_files_that_the_process_had() {
    let folder = tempfile::tempdir().unwrap();
    let (program, built) = (folder.path().join("hoard"), Program::new("census/hoard.cpp"));
    let install = |from: PathBuf, to: &Path| {
        run(Command::new("install").arg("-D").arg(from).arg(to)).success()
    };
    install(built.build(), &program);
    let mut target = Child::ready(Command::new(&program).current_dir(&folder));
    target.ask("hold 1000");
    let core = crash(target, folder.path(), 0);
    let used = read(&core, &[])["heap"]["used_bytes"].clone();
    let assert_unnamed = |why: &str| {
        let process = read(&core, &["--scan"]);
        assert_eq!(
            (&process["heap"]["used_bytes"], &process["unreachable_bytes"]),
            (&used, &0.into())
        );
        assert!(process["heap"]["types"].as_array().unwrap().iter().all(|it| it["name"].is_null()));
        assert!(process.warnings[0].contains(why), "{:?}", process.warnings);
    };
    install(built.clone().flags(&["-O1"]).build(), &program);
    assert_unnamed("not the ones that the process had loaded");
    fs::remove_file(&program).unwrap();
    assert_unnamed("are not here");

    let root = folder.path().join("root");
    let moved = root.join(program.strip_prefix("/").unwrap());
    install(built.build(), &moved);
    run(Command::new("strip").arg(moved)).success();
    let process = read(&core, &["--root", root.to_str().unwrap()]);
    assert_eq!(class(&process, "Session")["live_objects"], 1000);
}

#[test]
fn a_file_that_will_not_do_gets_its_reason_and_a_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let assert_refused = |core: &Path, reason: &str, remedy: &str| {
        let said = run(memleak(&["heap", "--core"]).arg(core)).code(1).stderr;
        assert!(said.contains(reason) && said.contains(remedy), "{said}");
    };
    let start = || Child::ready(hoard::command(Allocator::Glibc).current_dir(&folder));
    let cut = crash(start(), folder.path(), 64 << 10);
    assert_refused(&cut, "is cut off", "ulimit -c");
    run(Command::new("gzip").arg(&cut)).success();
    assert_refused(&cut.with_added_extension("gz"), "is compressed", "gzip -d");

    let target = start();
    fs::write(format!("/proc/{}/coredump_filter", target.pid()), "0x10").unwrap();
    for core in [gcore(&target, folder.path()), crash(target, folder.path(), 0)] {
        assert_refused(&core, "was filtered", "coredump_filter");
    }
    assert_refused(Path::new(&memleak_path()), "not a core file", "gcore");
    assert_refused(folder.path(), "not a regular file", "Save the core");
    assert_refused(&folder.path().join("none"), "No such file", "gcore");
    for options in [&["1"][..], &["--duration=1s"], &["--scan", "--pause"]] {
        run(memleak(&["heap", "--core=core"]).args(options)).code(2);
    }
}
