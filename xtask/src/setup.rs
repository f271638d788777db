//! Installing the Debian packages that a task needs, and only those that are missing.

use std::{collections::BTreeSet, path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::shell::{as_root, on_path, run, step};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Purpose {
    Demo,
    Test,
    Vm,
    Allocators,
    Bench,
    BuildEbpf,
    Dist,
    Lint,
}

/// A package, and a command or file that shows it to be there, however it was installed.
type Need = (&'static str, &'static str);

const C: &[Need] = &[("gcc", "gcc"), ("libc6-dev", "/usr/include/stdlib.h")];

const ALLOCATORS: &[Need] = &[
    ("g++", "g++"),
    ("musl-tools", "musl-gcc"),
    ("libjemalloc-dev", "/usr/include/jemalloc/jemalloc.h"),
    ("libgoogle-perftools-dev", "/usr/include/gperftools/tcmalloc.h"),
    ("libmimalloc-dev", "/usr/include/mimalloc.h"),
];

/// Rarer allocators, debug files and mounts.
const ODDITIES: &[Need] = &[
    ("libtbbmalloc2", "/usr/share/doc/libtbbmalloc2"),
    ("libclang-rt-14-dev", "/usr/share/doc/libclang-rt-14-dev"),
    ("libjq1", "/usr/share/doc/libjq1"),
    ("dwz", "dwz"),
    ("bindfs", "bindfs"),
];

/// Real programs to trace.
const TARGETS: &[Need] = &[
    ("python3", "/usr/bin/python3"),
    ("python3-numpy", "/usr/lib/python3/dist-packages/numpy"),
    ("sqlite3", "/usr/bin/sqlite3"),
    ("redis-server", "redis-server"),
    ("redis-tools", "redis-benchmark"),
    ("memcached", "memcached"),
    ("make", "make"),
    ("python3-pytest", "/usr/lib/python3/dist-packages/pytest"),
    ("nginx", "/usr/sbin/nginx"),
    ("gunicorn", "gunicorn"),
    ("postgresql", "/usr/lib/postgresql"),
    ("default-jdk-headless", "javac"),
    ("golang-go", "go"),
    ("nodejs", "node"),
    ("gdb", "gdb"),
];

/// Programs that check memleak's answers, or read its output.
const JUDGES: &[Need] = &[
    ("valgrind", "valgrind"),
    ("gdb", "gcore"),
    ("prometheus", "promtool"),
    ("chromium", "chromium"),
    ("fonts-dejavu-core", "/usr/share/fonts/truetype/dejavu"),
    ("graphviz", "dot"),
    ("tmux", "tmux"),
    ("openssl", "openssl"),
    ("binutils-aarch64-linux-gnu", "aarch64-linux-gnu-objdump"),
    ("libc6-arm64-cross", "/usr/aarch64-linux-gnu/lib/libc.so.6"),
];

/// Other tracers, and what the benchmarks' loads are built with.
const PEERS: &[Need] = &[
    ("bpfcc-tools", "/usr/sbin/memleak-bpfcc"),
    ("linux-headers-cloud-amd64", "/usr/share/doc/linux-headers-cloud-amd64"),
    ("heaptrack", "heaptrack"),
    ("time", "/usr/bin/time"),
    ("python3-pip", "/usr/lib/python3/dist-packages/pip"),
    ("libsqlite3-dev", "/usr/include/sqlite3ext.h"),
];
const VM: &[Need] = &[
    ("qemu-system-x86", "qemu-system-x86_64"),
    ("qemu-system-arm", "qemu-system-aarch64"),
    ("cpio", "cpio"),
];
const CROSS: &[Need] = &[
    ("g++-aarch64-linux-gnu", "aarch64-linux-gnu-g++"),
    ("libc6-dev-arm64-cross", "/usr/aarch64-linux-gnu/include/stdlib.h"),
];
const EBPF: &[Need] = &[("llvm-22-dev", "/usr/lib/llvm-22/include/llvm-c")];
const PACKAGING: &[Need] = &[("dpkg", "dpkg-deb"), ("binutils", "strip")];
const LINTERS: &[Need] =
    &[("shellcheck", "shellcheck"), ("npm", "npm"), ("flake8", "flake8"), ("mypy", "mypy")];

/// Debian starts these when it installs them. The tests start their own, on loopback.
const SERVICES: &[&str] = &["memcached", "nginx", "postgresql", "prometheus", "redis-server"];

impl Purpose {
    fn needs(self) -> &'static [&'static [Need]] {
        match self {
            Self::Demo => &[C],
            Self::Test => &[C, ALLOCATORS, ODDITIES, TARGETS, JUDGES],
            Self::Vm => &[C, ALLOCATORS, TARGETS, VM, CROSS],
            Self::Allocators => &[C, ALLOCATORS],
            Self::Bench => &[C, ALLOCATORS, TARGETS, PEERS],
            Self::BuildEbpf => &[EBPF],
            Self::Dist => &[C, PACKAGING, CROSS],
            Self::Lint => &[LINTERS],
        }
    }
}

pub fn install(purposes: &[Purpose]) -> Result<()> {
    install_packages(purposes)?;
    if purposes.iter().any(|purpose| matches!(purpose, Purpose::BuildEbpf)) {
        crate::ebpf::install_tools()?;
    }
    Ok(())
}

fn install_packages(purposes: &[Purpose]) -> Result<()> {
    let present =
        |sign: &str| if sign.starts_with('/') { Path::new(sign).exists() } else { on_path(sign) };
    let needs = purposes.iter().flat_map(|purpose| purpose.needs().concat());
    let missing: BTreeSet<_> = needs.filter(|need| !present(need.1)).map(|need| need.0).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(missing.iter().copied()).join(" ");
    ensure!(on_path("apt-get"), "install your system's equivalents of Debian's {names}");
    step(&format!("installing with apt, as root: {names}"));
    update_package_lists();
    let under_systemd = Path::new("/run/systemd/system").exists();
    let services = SERVICES.iter().filter(|service| under_systemd && missing.contains(*service));
    let systemctl = |words: &[&str]| {
        services.clone().try_for_each(|service| run(as_root("systemctl").args(words).arg(service)))
    };
    systemctl(&["mask", "--runtime"])?;
    let installed =
        run(apt_get().args(["install", "--yes", "--no-install-recommends"]).args(&missing));
    systemctl(&["unmask", "--runtime"])?;
    installed.and_then(|()| systemctl(&["disable"]))
}

/// One unreachable repository fails the update, yet the packages may well come from the others.
pub fn update_package_lists() {
    if let Err(error) = run(apt_get().arg("update")) {
        eprintln!("warning: {error}");
    }
}

fn apt_get() -> Command {
    let mut command = as_root("DEBIAN_FRONTEND=noninteractive");
    command.args(["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Use-Pty=0"]);
    command
}
