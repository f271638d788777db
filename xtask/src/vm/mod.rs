//! `cargo xtask vm`: the core end-to-end tests on older kernels, under QEMU's software emulation.

mod debian;
mod image;

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result, ensure};

use crate::{
    setup::{self, Purpose},
    shell::{self, as_root, step},
};

const SUITE: &str = "tracer";
/// A test for each thing that the kernel does for memleak. Emulation makes each take seconds.
const CORE: &[&str] = &[
    "accounting::every_c_call",
    "accounting::processes_that_share",
    "detach::after_sigkill",
    "errors::a_kernel_thread",
    "forks::a_command_is_followed_through_exec",
    "forks::children_and_grandchildren",
    "harm::a_seccomp_filter",
    "harm::bad_alloc_stays_caught_under_jemalloc",
    "harm::longjmp",
    "lifecycle::a_crash_is_named",
    "mappings::",
    "runtimes::python_lines",
    "runtimes::the_c_heap_of_a_go_program",
    "stacks::c_stacks",
];

/// What `init.sh` prints once the tests have passed.
const SUCCESS: &str = "memleak-vm: success";
const TIME_LIMIT: &str = "15m";

#[derive(clap::Args)]
pub struct Args {
    /// The series of Debian's cloud kernel to boot. Repeatable.
    #[arg(long = "kernel", default_values = ["6.1", "6.12"], value_parser = ["6.1", "6.12"])]
    kernels: Vec<String>,
    /// Run the tests whose names contain one of these, in place of the core.
    #[arg(default_values = CORE, hide_default_value = true)]
    filters: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    setup::install(&[Purpose::Vm])?;
    let folder = shell::workspace().join("target/vm");
    let programs = folder.join("programs");
    std::fs::create_dir_all(&programs)?;
    step("building");
    let built = shell::build(&["--workspace", "--bins", "--test", SUITE])?;
    let (suite, memleak) = (built.get(SUITE)?, built.get("memleak")?);

    step("running the tests here first, as root, to build their targets: a VM has no compiler");
    let mut here = as_root(format!("MEMLEAK_TEST_PROGRAMS={}", programs.display()));
    let outcome = shell::run(here.arg(suite).arg("--quiet").args(&args.filters));
    shell::reclaim_target()?;
    outcome?;

    let busybox = debian::busybox(&folder)?;
    let contents = image::Contents { busybox: &busybox, suite, memleak, programs: &programs };
    let initramfs = folder.join("initramfs.cpio");
    image::pack(&contents, &args.filters, &initramfs)?;

    let kernels = args.kernels.iter().map(|series| Ok((series, debian::kernel(&folder, series)?)));
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    step(&format!("booting Linux {}", args.kernels.join(" and ")));
    let outcomes: Vec<_> = thread::scope(|scope| {
        let guests: Vec<_> = kernels
            .iter()
            .map(|(series, kernel)| scope.spawn(|| boot(series, kernel, &initramfs)))
            .collect();
        guests.into_iter().map(|guest| guest.join().expect("booting panicked")).collect()
    });
    let mut failed = Vec::new();
    for (series, passed) in args.kernels.iter().zip(outcomes) {
        if !passed? {
            failed.push(series.as_str());
        }
    }
    ensure!(failed.is_empty(), "the tests did not pass on Linux {}", failed.join(" and "));
    Ok(())
}

/// QEMU's status is 0 even after a kernel panic, so only the success line counts.
fn boot(series: &str, kernel: &Path, initramfs: &Path) -> Result<bool> {
    let mut qemu = Command::new("timeout");
    qemu.args(["--foreground", TIME_LIMIT, "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max"]);
    // With a second CPU, QEMU before 8.1 can run a stale copy of code that the guest has just
    // patched. The guest then panics on a breakpoint that is no longer there.
    qemu.args(["-smp", "1", "-m", "3G", "-nodefaults", "-nic", "none", "-no-reboot"]);
    qemu.args(["-display", "none", "-serial", "stdio"]);
    qemu.arg("-kernel").arg(kernel).arg("-initrd").arg(initramfs);
    // The timer check panics if a busy host delivers the first ticks late.
    qemu.args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"]);
    let mut qemu = qemu.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let mut passed = false;
    for line in BufReader::new(qemu.stdout.take().context("QEMU has no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        eprintln!("{series:>4} | {line}");
        passed |= line == SUCCESS;
    }
    Ok(qemu.wait()?.success() && passed)
}
