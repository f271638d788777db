//! `cargo xtask vm`: end-to-end tests on other kernels and on arm64, under QEMU's software emulation.

mod guests;
mod image;
mod suites;
mod twins;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
    thread,
};

use anyhow::{Context, Result, ensure};

use self::{
    guests::{GUESTS, Guest},
    suites::{CORES, SUITES},
};
use crate::{
    machine::{self, Machine},
    setup::{self, Purpose},
    shell::{self, Built, as_root, step},
};

/// What `init.sh` prints once the tests have passed, and before each line of its core files.
const SUCCESS: &str = "memleak-vm: success";
const CORE_LINE: &str = "memleak-core: ";
const TIME_LIMIT: &str = "30m";

#[derive(clap::Args)]
pub struct Args {
    /// A kernel to boot; repeatable [default: all]
    #[arg(long = "kernel", value_parser = GUESTS.map(|guest| guest.name))]
    kernels: Vec<String>,
    /// Run only one test of each kind
    #[arg(long)]
    short: bool,
    /// Only build and download
    #[arg(long)]
    prepare: bool,
    /// One more Debian package for the guests, such as nodejs; repeatable
    #[arg(long = "with", value_name = "PACKAGE")]
    packages: Vec<String>,
    /// The suite that the filters are for
    #[arg(long, default_value = "tracer", requires = "filters")]
    suite: String,
    /// Run the tests whose names contain one of these, in place of the usual ones
    #[arg(conflicts_with = "short")]
    filters: Vec<String>,
}

/// Each suite's name, and its filters.
type Plan<'a> = Vec<(&'a str, Vec<String>)>;

impl Args {
    fn plan(&self) -> Plan<'_> {
        if !self.filters.is_empty() {
            return vec![(&self.suite, self.filters.clone())];
        }
        let all = SUITES.iter().map(|suite| (suite.name, suite.filters(self.short)));
        all.filter(|(_, filters)| !filters.is_empty()).collect()
    }
}

pub fn run(args: &Args) -> Result<()> {
    setup::install(&[Purpose::Vm])?;
    let (folder, plan) = (shell::workspace().join("target/vm"), args.plan());
    let (programs, cores) = (folder.join("programs"), tempfile::tempdir()?);
    fs::create_dir_all(&programs)?;
    let is_chosen =
        |it: &&Guest| args.kernels.is_empty() || args.kernels.iter().any(|n| n == it.name);
    let guests = GUESTS.iter().filter(is_chosen).map(|guest| Ok((guest, guest.kernel(&folder)?)));
    let guests = guests.collect::<Result<Vec<_>>>()?;
    let machines =
        machine::ALL.into_iter().filter(|&it| guests.iter().any(|(guest, _)| guest.machine == it));
    let prepare = |it| Ok((it, guests::root(it, &args.packages, &folder)?, build(it, &plan)?));
    let machines = machines.map(prepare).collect::<Result<Vec<_>>>()?;
    if args.prepare {
        return Ok(());
    }

    step("running the tests here first, as root, to build their targets: a guest has no compiler");
    let own = build(machine::own()?, &plan)?;
    let run_here = |(suite, filters): &(&str, Vec<String>)| {
        let mut here = as_root(format!("MEMLEAK_TEST_PROGRAMS={}", programs.display()));
        here.arg(format!("MEMLEAK_TEST_CORES={}", cores.path().display())).arg(own.get(suite)?);
        let outcome = shell::run(here.args(["--quiet", "--test-threads=4"]).args(filters));
        shell::reclaim(&[&programs, cores.path()]).and(outcome)
    };
    plan.iter().try_for_each(run_here)?;

    let initramfs = |machine: Machine| folder.join(format!("initramfs-{}.cpio", machine.name));
    for (machine, root, built) in &machines {
        let twins =
            (!machine.is_own()).then(|| twins::build(*machine, &programs, root)).transpose()?;
        let suites = plan.iter().map(|(suite, filters)| Ok((built.get(suite)?, &filters[..])));
        let (suites, memleak) = (&suites.collect::<Result<Vec<_>>>()?, built.get("memleak")?);
        let programs = twins.as_ref().unwrap_or(&programs);
        let contents = image::Contents { root, memleak, suites, programs, cores: cores.path() };
        image::pack(&contents, &initramfs(*machine))?;
    }
    let failed = boot_all(guests, |guest, kernel| {
        boot(guest, kernel, &initramfs(guest.machine), cores.path())
    });
    ensure!(failed.is_empty(), "the tests did not pass on {}", failed.join(", "));
    if fs::read_dir(&cores)?.count() > 1 {
        step("reading the guests' core files here");
        run_here(&(CORES.0, vec![CORES.1.to_owned(), "--nocapture".to_owned()]))?;
    }
    Ok(())
}

fn build(machine: Machine, plan: &Plan) -> Result<Built> {
    step(&format!("building for {}", machine.name));
    let tests = plan.iter().flat_map(|&(suite, _)| ["--test", suite]);
    let args = Vec::from_iter(["--workspace", "--bin", "memleak"].into_iter().chain(tests));
    shell::build_with(
        if machine.is_own() { shell::cargo() } else { machine.cargo(machine.debian)? },
        &args,
    )
}

/// One for each processor at a time. Returns those that failed.
fn boot_all(
    guests: Vec<(&Guest, PathBuf)>,
    boot: impl Fn(&Guest, &Path) -> Result<()> + Sync,
) -> Vec<String> {
    let (waiting, failed) = (Mutex::new(guests), Mutex::new(Vec::new()));
    let next = || waiting.lock().expect("no panic under the lock").pop();
    let work = || {
        while let Some((guest, kernel)) = next() {
            step(&format!("booting Linux {}", guest.name));
            let error = boot(guest, &kernel).err().map(|error| format!("{} ({error})", guest.name));
            failed.lock().expect("no panic under the lock").extend(error);
        }
    };
    let processors = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..processors).for_each(|_| _ = scope.spawn(work)));
    failed.into_inner().expect("no panic under the lock")
}

/// QEMU's status is 0 even after a kernel panic, so only the success line counts.
fn boot(guest: &Guest, kernel: &Path, initramfs: &Path, cores: &Path) -> Result<()> {
    let mut qemu = guest.qemu(TIME_LIMIT);
    qemu.arg("-kernel").arg(kernel).arg("-initrd").arg(initramfs);
    let mut qemu = qemu.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let (mut passed, mut packed) = (false, tempfile::NamedTempFile::new()?);
    for line in BufReader::new(qemu.stdout.take().context("QEMU has no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        match line.strip_prefix(CORE_LINE) {
            Some(part) => writeln!(packed, "{part}")?,
            None => eprintln!("{:>14} | {line}", guest.name),
        }
        passed |= line == SUCCESS;
    }
    ensure!(qemu.wait()?.success(), "QEMU failed, or ran out of time");
    if packed.as_file().metadata()?.len() > 0 {
        let mut unpack = Command::new("sh");
        unpack.args(["-ec", "base64 --decode | tar --extract --gzip --touch"]).current_dir(cores);
        shell::run(unpack.stdin(packed.reopen()?))?;
    }
    ensure!(passed, "see its output above");
    Ok(())
}
