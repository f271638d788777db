//! What this kernel and these privileges allow.

use anyhow::Result;
use memleak_common::Cost;

use super::{Edition, Kernel, LinkKind, Size, calibrate};

#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub edition: Edition,
    pub links: LinkKind,
    /// Whether a process under seccomp survives return probes.
    pub spares_seccomp: bool,
    /// Whether a process can be probed after its main thread has exited.
    pub outlives_main_thread: bool,
    /// Nanoseconds for a hit on an emulated instruction, and on a single-stepped one.
    pub emulated_hit: u64,
    pub stepped_hit: u64,
}

/// Finds out by loading the programs and probing ourselves.
pub fn features() -> Result<Features> {
    let (kernel, ..) = Kernel::load(Size::Small)?;
    let cost = |cost: Cost| kernel.tables.global().cost[cost as usize].get();
    Ok(Features {
        edition: kernel.edition(),
        links: kernel.link_kind(),
        spares_seccomp: kernel.spares_seccomp(),
        outlives_main_thread: calibrate::can_probe_by_thread(&kernel),
        emulated_hit: cost(Cost::Emulated),
        stepped_hit: cost(Cost::Stepped),
    })
}
