//! Development tasks, run as `cargo xtask TASK`.

mod allocators;
mod bench;
mod conda;
mod debian;
mod demo;
mod dist;
mod ebpf;
mod k8s;
mod machine;
mod pythons;
mod runtimes;
mod setup;
mod shell;
mod test;
mod toolchain;
mod vm;

use anyhow::Result;
use clap::Parser;

use crate::setup::Purpose;

/// Development tasks. Each installs what it needs, and says so first.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start a leaking program, count its heap, trace it, and print the leak.
    Demo,
    /// Run the unit tests and the end-to-end tests.
    Test {
        /// Run only the tests whose names contain one of these.
        filters: Vec<String>,
    },
    /// Run the core end-to-end tests on Debian's kernels for x86-64 and arm64, under QEMU.
    Vm(vm::Args),
    /// Test the census against the allocators of Debian 11, 12, 13 and sid.
    Allocators(allocators::Args),
    /// Run the tests of Python against each version, from conda-forge and pyenv.
    Pythons(pythons::Args),
    /// Run the tests of Java, Go and Node against each release, from conda-forge.
    Runtimes(runtimes::Args),
    /// Build in release mode, and run the benchmarks.
    Bench {
        /// Run only these.
        names: Vec<String>,
        /// Passed to each benchmark, such as the names of its sections.
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Remake the committed objects of the kernel programs.
    BuildEbpf {
        /// Lint the source, and fail if the object is stale.
        #[arg(long)]
        check: bool,
    },
    /// Build a Debian package and a tarball for each architecture.
    Dist(dist::Args),
    /// Check the Kubernetes manifests against a kube-apiserver, which must be on PATH.
    K8s,
    /// Only install what other tasks need.
    Setup {
        #[arg(default_value = "test")]
        purposes: Vec<Purpose>,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    std::env::set_current_dir(shell::workspace())?;
    match task {
        Task::Demo => demo::run(),
        Task::Test { filters } => test::run(&filters),
        Task::Vm(args) => vm::run(&args),
        Task::Allocators(args) => allocators::run(&args),
        Task::Pythons(args) => pythons::run(&args),
        Task::Runtimes(args) => runtimes::run(&args),
        Task::Bench { names, args } => bench::run(&names, &args),
        Task::BuildEbpf { check } => {
            setup::install(&[Purpose::BuildEbpf]).and_then(|()| ebpf::build(check))
        }
        Task::Dist(args) => args.run(),
        Task::K8s => k8s::check(),
        Task::Setup { purposes } => setup::install(&purposes),
    }
}
