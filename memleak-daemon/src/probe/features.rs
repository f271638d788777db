//! What this kernel and these privileges allow.

use anyhow::{Error, Result};
use memleak_common::Cost;

use super::{Kernel, Size};
use crate::arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// Linux 6.13: calls that aren't sampled skip the return probe.
    Session,
    /// Linux 6.6: probes come out together, so windows can be short.
    Multi,
    Perf,
}

#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub links: LinkKind,
    /// Whether a process under seccomp survives return probes.
    pub spares_seccomp: bool,
    /// Nanoseconds for a hit on an emulated instruction, and on a single-stepped one.
    pub emulated_hit: u64,
    pub stepped_hit: u64,
}

/// Finds out by loading the programs and probing ourselves.
pub fn features() -> Result<Features> {
    let (kernel, ..) = Kernel::load(Size::Small)?;
    let cost = |cost: Cost| kernel.tables.global().cost[cost as usize].get();
    Ok(Features {
        links: kernel.link_kind(),
        spares_seccomp: kernel.spares_seccomp(),
        emulated_hit: cost(Cost::Emulated),
        stepped_hit: cost(Cost::Stepped),
    })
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
pub(super) fn explain(error: Error) -> Error {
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
            policy against them"
                .to_owned()
        }
        Some(libc::ENOMEM | libc::EMFILE) => {
            "cannot load the kernel programs: raise memleak's limits on \
            memory and open files"
                .to_owned()
        }
        _ => format!(
            "unsupported kernel {}: memleak needs {} Linux 6.1 or later with BPF, BTF and uprobes",
            release.trim(),
            arch::NAME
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
