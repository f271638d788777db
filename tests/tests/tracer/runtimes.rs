//! Real programs and runtimes, as Debian ships them.

use std::process::Command;

use memleak_tests::{Child, Process, Program, Site, Trace};

use crate::support::{assert_mentions, program, traced};

const MIB: u64 = 1 << 20;

/// Asserts that the outermost frames are the program's entry point, and libc's start-up above it.
#[track_caller]
fn assert_reaches_entry(site: &Site, executable: &str) {
    let [.., start_main, entry] = &site.frames[..] else { panic!("{site:?}") };
    assert!(site.stack_complete, "{site:?}");
    assert!(entry.module.as_ref().unwrap().starts_with(executable), "{site:?}");
    assert!(start_main.function.as_ref().unwrap().contains("__libc_start_main"), "{site:?}");
}

#[test]
fn python_leaking_through_ctypes() {
    let script = "import ctypes, sys
malloc = ctypes.CDLL(None).malloc
print('ready')
for line in sys.stdin:
    for _ in range(100): malloc(12345)
    print('ok')";
    let mut python = Child::ready(Command::new("/usr/bin/python3").args(["-uc", script]));
    let process = traced(&mut python, &["leak"]);
    assert_eq!(process.live_bytes_in("ffi_call"), 1_234_500, "{}", process.summary());
    assert!(process.sites_in("ffi_call").iter().all(|site| site.has("Py_BytesMain")));
    process.sites.iter().for_each(|site| assert_reaches_entry(site, "python3"));
}

#[test]
fn python_lines_of_the_main_thread_and_another() {
    let script = "import _thread, sys
kept = []
def keep(size):
    kept.append(bytes(size))
def work():
    keep(54321), print('ok')
print('ready')
for line in sys.stdin:
    keep(12345), _thread.start_new_thread(work, ())";
    let mut python = Child::ready(Command::new("/usr/bin/python3").args(["-Suc", script]));
    let process = traced(&mut python, &["go"]);
    for (caller, size) in [("<module>", 12345), ("work", 54321)] {
        let site = process.sites_in(caller).into_iter().find(|site| site.live_bytes == size + 33);
        let frame = site.and_then(|site| site.frames.iter().find(|frame| frame.is("keep")));
        assert_eq!(frame.and_then(|frame| frame.line), Some(4), "{}", process.summary());
    }
}

#[test]
fn stripped_sqlite3() {
    let mut sqlite = Child::spawn(Command::new("/usr/bin/sqlite3").args(["-init", "/dev/null"]));
    assert_eq!(sqlite.ask("create table t(b); select 'ready';"), "ready");
    let fill = "insert into t select randomblob(1000) from generate_series(1, 4000); select 'ok';";
    let process = traced(&mut sqlite, &[fill]);
    assert!(process.live_bytes_in("sqlite3_step") > 4_000_000, "{}", process.summary());
    process.sites.iter().for_each(|site| assert_reaches_entry(site, "sqlite3"));
}

#[test]
fn direct_buffers_of_a_jvm() {
    let mut java = program("Buffers.java").command();
    let mut java = Child::ready(java.env("JAVA_TOOL_OPTIONS", "-Xmx512m -XX:-UsePerfData"));
    let process = traced(&mut java, &["205"]);
    assert_eq!(process.live_bytes_in("Unsafe_AllocateMemory0"), 205 * MIB, "{}", process.summary());
    assert_eq!(java.ask("1"), "206");
}

/// What memleak says of a process whose heap it cannot see, whether it refuses or goes on.
fn explanation(target: &mut Child, command: &str, answer: &str) -> String {
    let pid = target.pid().to_string();
    let mut trace = Trace::start(|each| _ = each.args(["--exact", "--duration", "1s", "-p", &pid]));
    while trace.child.is_running() {
        assert_eq!(target.ask(command), answer);
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert_eq!(target.ask(command), answer);
    let finished = trace.child.finish();
    if finished.status.success() {
        return warnings(trace.report().process());
    }
    finished.code(1).stderr
}

fn warnings(process: &Process) -> String {
    process.warnings.join("\n")
}

#[test]
fn go_runs_on_and_its_heap_is_said_to_need_a_profile() {
    let text = explanation(&mut program("gopher.go").start(), "sum", "400400000");
    assert_mentions(&text, &["Go's own heap", "pprof"]);
}

#[test]
fn a_stripped_static_heap_is_said_to_be_unseen() {
    let mut target = Program::new("example/leak.c").flags(&["-static", "-s"]).start();
    assert_mentions(&explanation(&mut target, "leak 1 8", "ok"), &["allocator", "memleak map"]);
}

#[test]
fn the_c_heap_of_a_go_program_is_traced() {
    let mut target = program("cgopher.go").start();
    let process = traced(&mut target, &["leak", "leak"]);
    assert_eq!(process.live_bytes_in("leak_in_c"), 200_000, "{}", process.summary());
    assert!(process.live_bytes_in("main.main.func1") >= 100_000, "{}", process.summary());
    assert_mentions(&warnings(&process), &["Go"]);
    target.finish().success();
}
