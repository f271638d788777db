//! What several topics need.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub use memleak_tests::code;
use memleak_tests::{Child, Process, Program, Trace, bench::Private, memleak, run, wait_until};

pub fn program(file: &str) -> Program {
    Program::new(&format!("tracer/{file}"))
}

/// Starts a program on a libc of its own, out of reach of the links that other tests close.
pub fn start_apart(file: &str) -> (Child, Private) {
    let libc = Private::libraries(None);
    (Child::ready(libc.apply(&mut program(file).command())), libc)
}

pub fn exact(target: &Child) -> Trace {
    Trace::attach(target.pid(), &["--exact"])
}

/// One memleak that traces two processes.
pub fn exact_pair(first: &Child, second: &Child) -> Trace {
    let pids = format!("{},{}", first.pid(), second.pid());
    let mut trace = Trace::start(|command| _ = command.args(["--exact", "-p", &pids]));
    for target in [first, second] {
        trace.child.wait_for_stderr(&format!("attached to {}", target.pid()));
    }
    trace
}

/// Attaches, has the target carry out the commands, and detaches.
#[track_caller]
pub fn traced(target: &mut Child, commands: &[&str]) -> Process {
    traced_with(target, commands, &[])
}

#[track_caller]
pub fn traced_with(target: &mut Child, commands: &[&str], env: &[(&str, &str)]) -> Process {
    let trace = Trace::attach_with(target.pid(), &["--exact"], env);
    for command in commands {
        let answer = target.ask(command);
        assert!(!answer.starts_with("failed"), "{answer}");
    }
    trace.stop().process().clone()
}

pub fn kernel() -> (u8, u8) {
    let version = procfs::KernelVersion::current().unwrap();
    (version.major, version.minor)
}

/// The values of `MEMLEAK_LINKS` that this kernel has.
pub fn link_kinds() -> impl Iterator<Item = &'static str> {
    let kinds = [("session", (6, 13)), ("multi", (6, 6)), ("perf", (6, 0)), ("relay", (0, 0))];
    kinds.into_iter().filter(|&(_, since)| kernel() >= since).map(|(kind, _)| kind)
}

pub fn proc_entry(pid: u32) -> procfs::process::Process {
    procfs::process::Process::new(pid as i32).unwrap()
}

/// Waits for a state such as `T`, stopped, or `Z`, ended.
pub fn wait_for_state(pid: u32, state: char) {
    wait_until("a process's state", || proc_entry(pid).stat().unwrap().state == state);
}

/// Stops a process until it is sent `SIGCONT`.
pub fn freeze(child: &mut Child) {
    child.signal(libc::SIGSTOP);
    wait_for_state(child.pid(), 'T');
}

/// Copies in another process: a file that this one had open for writing might not be executable
/// yet, because another test's child can inherit the descriptor.
pub fn copy(from: impl AsRef<Path>, to: &Path) {
    run(Command::new("cp").arg(from.as_ref()).arg(to)).success();
}

#[track_caller]
pub fn shell(folder: &Path, script: &str) {
    run(Command::new("sh").args(["-ec", script]).current_dir(folder)).success();
}

/// Puts a stripped copy of a program in a folder, linked to its debug file `NAME.debug`.
pub fn split(program: &Program, folder: &Path) -> PathBuf {
    let built = program.build();
    let stripped = folder.join(built.file_name().unwrap());
    let script = r#"objcopy --only-keep-debug "$0" "$1.debug"
        objcopy --strip-all --add-gnu-debuglink="$1.debug" "$0" "$1""#;
    run(Command::new("sh").args(["-ec", script]).arg(built).arg(&stripped)).success();
    stripped
}

/// Both `doctor` and `trace` fail, and say why.
#[track_caller]
pub fn assert_refused(target: &Child, words: &[&str]) {
    let pid = target.pid().to_string();
    let advice = run(&mut memleak(&["doctor", &pid])).code(1).stdout;
    assert_mentions(&advice.split_whitespace().collect::<Vec<_>>().join(" "), words);
    assert_mentions(&run(&mut memleak(&["trace", "-p", &pid])).code(1).stderr, words);
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.to_lowercase().contains(&word.to_lowercase()), "no {word:?} in:\n{text}");
    }
}
