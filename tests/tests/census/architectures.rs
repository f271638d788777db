//! What a scan makes of threads and pointers that each architecture keeps in its own way.

use std::{env, fs, os::unix::process::CommandExt, path::PathBuf, process::Command};

use memleak_tests::{Child, Process, Program, run};
use procfs::process::MMapPath;

use crate::{census, cores};

#[track_caller]
fn assert_found(process: &Process) {
    let types = process["heap"]["types"].as_array().unwrap();
    let of = |size: u64| {
        let fits =
            |it: &&serde_json::Value| it["block_bytes"].as_u64().unwrap_or(0).abs_diff(size) < 32;
        types.iter().filter(fits).max_by_key(|it| it["live_objects"].as_u64()).unwrap()
    };
    for (size, kind, path) in
        [(300, "global", "tagged"), (600, "tls", "own"), (900, "stack", "local")]
    {
        let holder = &of(size)["held_by"][0];
        assert_eq!(
            (&of(size)["unreachable_bytes"], &holder["root_kind"]),
            (&0.into(), &kind.into()),
            "{holder}"
        );
        assert!(holder["path"].as_str().is_some_and(|it| it.contains(path)), "{holder}");
    }
    assert!(of(1200)["unreachable_bytes"].as_u64() > Some(100 * 1200), "{}", of(1200));
}

#[test]
fn tagged_pointers_thread_locals_and_stacks_hold_their_blocks() {
    let target = Program::new("census/hidden.c").start();
    assert_found(&census(target.pid(), &["--scan"]));
    assert_found(&census(target.pid(), &["--scan", "--pause"]));
}

/// `cargo xtask vm` carries the folder to a machine of another architecture, and back.
#[test]
fn a_core_opens_on_each() {
    let scratch = tempfile::tempdir().unwrap();
    let all = env::var_os("MEMLEAK_TEST_CORES").map_or(scratch.path().into(), PathBuf::from);
    let own = all.join(env::consts::ARCH);
    let _ = fs::remove_dir_all(&own);
    fs::create_dir_all(own.join("root")).unwrap();
    let mut command = Program::new("census/hidden.c").command();
    let limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    let allow_cores = move || {
        // SAFETY: the limit outlives the call.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &raw const limit) };
        Ok(())
    };
    // SAFETY: it makes one system call.
    let target = Child::ready(unsafe { command.pre_exec(allow_cores) }.current_dir(&own));
    for map in procfs::process::Process::new(target.pid() as i32).unwrap().maps().unwrap() {
        if let MMapPath::Path(file) = map.pathname {
            run(Command::new("cp").arg("--parents").arg(file).arg(own.join("root"))).success();
        }
    }
    fs::rename(cores::crash(target, &own, 0), own.join("core")).unwrap();

    for folder in fs::read_dir(all).unwrap().map(|entry| entry.unwrap().path()) {
        let root = folder.join("root");
        let process =
            cores::read(&folder.join("core"), &["--scan", "--root", root.to_str().unwrap()]);
        assert_eq!(process.warnings, [""; 0], "{folder:?}");
        assert_found(&process);
        eprintln!("read the core of {:?}", folder.file_name().unwrap());
    }
}
