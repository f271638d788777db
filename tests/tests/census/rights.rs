//! The census with few rights: what it gives, and the remedy where it is refused.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
};

use memleak_tests::{Child, NOBODY, Program, Report, memleak_path, run};
use tempfile::TempDir;

const STRANGER: u32 = 65533;

/// Copies of memleak and of the target that any user can read and run.
struct Public(TempDir);

impl Public {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        // Written by another process, since a descriptor inherited from here would make it busy.
        for (from, to) in
            [(memleak_path(), "memleak"), (Program::new("census/guarded.c").build(), "guarded")]
        {
            run(Command::new("install").arg(from).arg(folder.path().join(to))).success();
        }
        Self(folder)
    }

    fn target(&self, way: &str) -> Child {
        let mut target = Child::ready(Command::new(self.0.path().join("guarded")).arg(way));
        target.ask("lose 500");
        target
    }

    fn memleak(&self, user: u32, verb: &str, target: &Child) -> Command {
        let mut command = Command::new(self.0.path().join("memleak"));
        command.args([verb, &target.pid().to_string()]).uid(user).gid(user);
        command
    }
}

#[track_caller]
fn assert_finds_the_loss(heap: &mut Command) -> String {
    let report = Report::parse(&run(heap.args(["--scan", "--format", "json"])).success().stdout);
    let process = report.process();
    let types = process["heap"]["types"].as_array().unwrap();
    let lost = types[0]["scan"]["unreachable_objects"].as_u64().unwrap();
    assert!((450..=500).contains(&lost) && process["verdict"] == "leaking", "{lost} are lost");
    assert_eq!(types[1]["held_by"][0]["root"], "kept");
    process.warnings.concat()
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &[&str]) {
    let error = run(command).code(1).stderr;
    assert!(words.iter().all(|it| error.contains(it)), "{words:?} in {error}");
}

#[test]
fn a_user_counts_and_scans_their_own_process() {
    let public = Public::new();
    let target = public.target("open");
    for options in [&[][..], &["--pause"], &["--duration", "300ms"]] {
        let warnings = assert_finds_the_loss(public.memleak(NOBODY, "heap", &target).args(options));
        assert!(warnings.contains("CAP_BPF") && !warnings.contains("pause"), "{warnings}");
    }
    let doctor = run(&mut public.memleak(NOBODY, "doctor", &target)).code(1).stdout;
    assert!(doctor.contains("`memleak heap`"), "{doctor}");
}

#[test]
fn trace_fails_with_a_command_that_works() {
    let public = Public::new();
    let target = public.target("open");
    let pid = target.pid().to_string();
    for chosen in ["--pid", "--tree"] {
        let memleak = |args: &[&str]| {
            run(Command::new(public.0.path().join("memleak")).args(args).uid(NOBODY).gid(NOBODY))
        };
        let error = memleak(&["trace", chosen, &pid, "--duration", "1s", "--scan"]).code(1).stderr;
        let words = Vec::from_iter(error.lines().last().unwrap().split_whitespace());
        assert!(error.contains("CAP_BPF") && words[..2] == ["memleak", "heap"], "{error}");
        let report = memleak(&words[1..]).success().stdout;
        assert!(report.contains("unreachable"), "{report}");
    }
}

#[test]
fn a_refusal_names_its_cause_and_the_remedy() {
    let public = Public::new();
    let both = "add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.";
    for (way, user, words) in [
        ("plain", STRANGER, ["another user (uid 65534)", both]),
        ("undumpable", NOBODY, ["not dumpable", both]),
        ("setuid", NOBODY, ["setuid", both]),
        ("capable", NOBODY, ["has capabilities", "add CAP_SYS_PTRACE."]),
    ] {
        let target = public.target(way);
        assert_refused(&mut public.memleak(user, "heap", &target), &words);
        assert_refused(&mut public.memleak(user, "map", &target), &[words[0], "CAP_SYS_PTRACE"]);
    }
}

#[test]
fn the_capabilities_that_a_refusal_asks_for_suffice() {
    let public = Public::new();
    let target = public.target("undumpable");
    let with = |capabilities: &str| {
        let mut command = Command::new("setpriv");
        command.args(["reuid", "regid"].map(|id| format!("--{id}={STRANGER}")));
        command.args(["inh", "ambient"].map(|set| format!("--{set}-caps={capabilities}")));
        command.arg("--clear-groups").arg(public.0.path().join("memleak"));
        command.args(["heap", &target.pid().to_string()]);
        command
    };
    assert_refused(&mut with("+sys_ptrace"), &["add CAP_DAC_READ_SEARCH."]);
    assert_finds_the_loss(&mut with("+sys_ptrace,+dac_read_search"));
}

#[test]
fn a_sandbox_costs_only_the_pause() {
    let public = Public::new();
    let target = public.target("plain");
    let mut heap = Program::new("census/sandbox.c").command();
    heap.arg(memleak_path()).args(["heap", &target.pid().to_string(), "--pause"]);
    let warnings = assert_finds_the_loss(&mut heap);
    assert!(warnings.contains("without --pause") && warnings.contains("sandbox"), "{warnings}");
}

#[test]
#[ignore = "changes a setting of the kernel, so only `cargo xtask vm` runs it"]
fn yama_is_named_and_its_remedy_works() {
    const SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";
    let init = fs::read_to_string("/init").unwrap_or_default();
    assert!(init.contains("memleak-vm"), "this is not the tests' VM");
    let (public, before) = (Public::new(), fs::read(SCOPE).unwrap());
    let target = public.target("plain");
    let under = |scope, verb| {
        fs::write(SCOPE, scope).unwrap();
        let finished = run(&mut public.memleak(NOBODY, verb, &target));
        fs::write(SCOPE, &before).unwrap();
        finished
    };
    let error = under("1", "heap").code(1).stderr;
    assert!(error.contains("ptrace_scope is 1") && error.contains("ptrace_scope=0"), "{error}");
    assert!(under("1", "doctor").code(1).stdout.contains("fail  ptrace"));
    under("1", "map").success();
    under("0", "heap").success();
}
