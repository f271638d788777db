//! Confining a test, so that machine-wide options see only the processes that it started.

use std::process::Command;

/// Set for the copy of the test that runs in the namespace: the file to create on success.
const INSIDE: &str = "MEMLEAK_TEST_NAMESPACE";

/// Runs `body` in fresh PID and mount namespaces, with a `/proc` of their own.
///
/// The calling test, or benchmark, is started again in there, so this call must be all that it
/// does. Every process in the namespace ends with it.
#[track_caller]
pub fn in_pid_namespace(body: impl FnOnce()) {
    if let Some(proof) = std::env::var_os(INSIDE) {
        body();
        std::fs::write(proof, "").expect("a writable temporary folder");
        return;
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    let proof = folder.path().join("passed");
    let mut command = Command::new("unshare");
    command.args(["--pid", "--mount-proc", "--kill-child"]).env(INSIDE, &proof);
    // The shell stays as process 1, and reaps orphans.
    command.args(["sh", "-c", r#""$@"; exit $?"#, "sh"]);
    command.arg(std::env::current_exe().expect("this executable's path"));
    match std::thread::current().name() {
        Some("main") | None => {
            command.args(std::env::args_os().skip(1)).status().expect("unshare runs");
        }
        Some(test) => {
            command.args([test, "--exact", "--include-ignored", "--nocapture"]);
            let output = command.output().expect("unshare runs");
            eprint!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        }
    }
    assert!(proof.exists(), "failed in its PID namespace");
}
