//! Makes the kernel programs ready for use, or says why they can't be.

use anyhow::{Error, Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::{Edition, Kernel, Ring, Size, Waiter, calibrate};

impl Kernel {
    /// Loads the programs, and measures what a hit costs.
    pub fn load(size: Size) -> Result<(Self, Ring, Waiter)> {
        let missing = missing_capabilities();
        ensure!(
            missing.is_empty(),
            "missing privileges: run as root, or with {}",
            missing.join(" and ")
        );
        let load = |edition| {
            if edition == Edition::Basic {
                allow_locked_memory();
            }
            let (kernel, ring, waiter) = Self::uncalibrated(size, edition)?;
            calibrate::measure(&kernel)?;
            Ok((kernel, ring, waiter))
        };
        // Distributions backport features, so only a try can tell.
        let loaded = match std::env::var("MEMLEAK_LINKS").as_deref() {
            Err(_) | Ok("") => load(Edition::Full).or_else(|_| load(Edition::Basic)),
            Ok("relay") => load(Edition::Basic),
            Ok(_) => load(Edition::Full),
        };
        loaded.map_err(explain)
    }
}

/// Before Linux 5.11, maps and programs count as locked memory.
fn allow_locked_memory() {
    let (limit, all) = (Resource::RLIMIT_MEMLOCK, libc::RLIM_INFINITY);
    let _ = setrlimit(limit, all, all)
        .or_else(|_| getrlimit(limit).and_then(|(_, most)| setrlimit(limit, most, most)));
}

/// The capabilities that loading the programs needs, and this process lacks.
pub fn missing_capabilities() -> Vec<&'static str> {
    const SYS_ADMIN: u32 = 21;
    let held = procfs::process::Process::myself()
        .and_then(|me| me.status())
        .map_or(u64::MAX, |s| s.capeff);
    let lacks = |bit: u32| held & (1 << bit | 1 << SYS_ADMIN) == 0;
    [(39, "CAP_BPF"), (38, "CAP_PERFMON")]
        .into_iter()
        .filter(|&(bit, _)| lacks(bit))
        .map(|(_, name)| name)
        .collect()
}

/// Adds the likely cause and the remedy to a failure to load.
fn explain(error: Error) -> Error {
    let code =
        error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error());
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let by_perf_event = format!("{error:#}").contains("perf_event_open");
    error.context(match code {
        // The verifier refuses with the same code.
        Some(libc::EACCES) if by_perf_event => {
            "missing privileges: this kernel has only perf-event \
            links, which need CAP_SYS_ADMIN as well"
                .to_owned()
        }
        Some(libc::EPERM) => {
            "the kernel refused BPF: memleak needs CAP_BPF and CAP_PERFMON (and for \
            perf-event links CAP_SYS_ADMIN) outside any user namespace, and no seccomp or lockdown \
            policy against them. On Linux 5.10 it also needs CAP_SYS_RESOURCE, or `ulimit -l unlimited`"
                .to_owned()
        }
        Some(libc::ENOMEM | libc::EMFILE) => {
            "cannot load the kernel programs: raise memleak's limits on \
            memory and open files"
                .to_owned()
        }
        _ => format!(
            "unsupported kernel {}: memleak needs Linux 5.10 or later with BPF and uprobes for its probes",
            release.trim()
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_perf_event_is_put_down_to_privileges() {
        let refused =
            |call| Error::new(std::io::Error::from_raw_os_error(libc::EACCES)).context(call);
        assert!(explain(refused("`perf_event_open` failed")).to_string().contains("CAP_SYS_ADMIN"));
        assert!(explain(refused("the verifier")).to_string().starts_with("unsupported kernel"));
    }
}
