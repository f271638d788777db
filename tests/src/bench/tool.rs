//! The tracers that attach to a running target.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use tempfile::TempDir;

use super::Private;
use crate::{Child, Trace, wait_for};

const SPARSE: &[&str] = &["--sample-interval", "512KiB", "--overhead-budget", "off"];

pub const SAMPLED: Tool = Tool::Memleak(SPARSE, &[]);
pub const EXACT: Tool = Tool::Memleak(&["--exact"], &[]);
/// memleak's probes with programs that return at once, and decline the return probe.
pub const EMPTY: Tool = Tool::Memleak(SPARSE, &[("MEMLEAK_PROGRAMS", "empty")]);
/// The same, but they take the return probe.
pub const EMPTY_RETURN: Tool = Tool::Memleak(SPARSE, &[("MEMLEAK_PROGRAMS", "empty-return")]);

#[derive(Clone, Copy)]
pub enum Tool {
    Untraced,
    /// With these options and this environment.
    Memleak(&'static [&'static str], &'static [(&'static str, &'static str)]),
    Bpfcc,
}

/// Dropping it ends the tracer.
pub enum Attached {
    Nothing,
    Memleak(Trace),
    Bpfcc(Child),
}

impl Tool {
    /// Returns once the probes are live; `None` if memleak-bpfcc can't probe this allocator.
    pub fn attach(self, pid: u32, files: &Private) -> Option<Attached> {
        match self {
            Self::Untraced => Some(Attached::Nothing),
            Self::Memleak(options, env) => {
                Some(Attached::Memleak(Trace::attach_with(pid, options, env)))
            }
            Self::Bpfcc => bpfcc(pid, files.allocator()).map(Attached::Bpfcc),
        }
    }
}

fn bpfcc(pid: u32, allocator: &Path) -> Option<Child> {
    let mut command = Command::new("/usr/sbin/memleak-bpfcc");
    // The long interval keeps its reports out of the measurement.
    command.args(["-p", &pid.to_string(), "-O"]).arg(allocator).arg("3600");
    let headers = (!has_own_headers()).then(debian_headers);
    command.envs(headers.as_ref().map(|folder| ("BCC_KERNEL_SOURCE", folder.path())));
    let mut child = Child::spawn(command.env("PYTHONUNBUFFERED", "1"));
    // It says this before it attaches, and nothing after: it only goes to sleep.
    while !child.read_line().starts_with("Attaching") {}
    let sleeps = [libc::SYS_clock_nanosleep, libc::SYS_pselect6].map(|call| format!("{call} "));
    let attached = wait_for("memleak-bpfcc to attach", || {
        let call = fs::read_to_string(format!("/proc/{}/syscall", child.pid())).unwrap_or_default();
        let asleep = sleeps.iter().any(|sleep| call.starts_with(sleep));
        (asleep || !child.is_running()).then_some(asleep)
    });
    // It needs mmap and the rest in the same file as malloc.
    let errors = child.stderr();
    assert!(attached || errors.contains("could not determine address of symbol"), "{errors}");
    attached.then_some(child)
}

fn has_own_headers() -> bool {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").expect("procfs");
    Path::new("/lib/modules").join(release.trim()).join("build").exists()
}

/// memleak-bpfcc compiles against kernel headers, but uses none that change between versions.
/// Debian's come in two trees, which are merged here by links.
fn debian_headers() -> TempDir {
    let trees = fs::read_dir("/usr/src").into_iter().flatten().flatten();
    let stems = trees
        .filter_map(|tree| Some(tree.path().to_str()?.strip_suffix("-cloud-amd64")?.to_owned()));
    let stem = stems.min().expect("kernel headers: install linux-headers-cloud-amd64");
    let merged = tempfile::tempdir().expect("a temporary folder");
    for part in ["include", "arch/x86/include"] {
        let folder = merged.path().join(part);
        fs::create_dir_all(&folder).expect("a writable temporary folder");
        let trees = ["common", "cloud-amd64"].map(|tree| format!("{stem}-{tree}/{part}"));
        for entry in trees.iter().flat_map(fs::read_dir).flatten().flatten() {
            symlink(entry.path(), folder.join(entry.file_name())).expect("a name in one tree only");
        }
    }
    merged
}
