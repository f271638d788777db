//! Measures what a hit costs on this machine, by probing functions of our own.

use std::{hint::black_box, path::Path, time::Instant};

use anyhow::{Context, Result};
use memleak_common::{Cookie, Cost, MAX_TARGETS, Op};

use super::{Kernel, Links, Scope};
use crate::{
    arch::specimens::{allocating, emulated, returning, stepped},
    target::{Probe, read_maps},
};

/// The slot after those of real targets.
pub const OWN_SLOT: u16 = MAX_TARGETS as u16 - 1;

/// Probes functions of this executable in process `pid`, which is this one or a fork of it.
pub fn probe_own(kernel: &Kernel, pid: u32, functions: &[(extern "C" fn(), Op)]) -> Result<Links> {
    probe_through(kernel, pid, pid, functions)
}

/// Whether a process can be probed through a thread other than its main one.
pub fn can_probe_by_thread(kernel: &Kernel) -> bool {
    let try_it = || {
        let thread = nix::unistd::gettid().as_raw() as u32;
        probe_through(kernel, std::process::id(), thread, &[(emulated, Op::Free)])
            .map(Links::close_later)
            .is_ok()
    };
    std::thread::scope(|scope| scope.spawn(try_it).join().unwrap_or(false))
}

fn probe_through(
    kernel: &Kernel,
    pid: u32,
    thread: u32,
    functions: &[(extern "C" fn(), Op)],
) -> Result<Links> {
    let maps = read_maps(Path::new("/proc/self"))?;
    let probe = |&(function, op): &(extern "C" fn(), Op)| {
        let address = function as usize as u64;
        let mapping = maps.iter().find(|mapping| mapping.range.contains(&address))?;
        let (file_offset, cookie) =
            (mapping.file_offset(address), Cookie::new(op, [Cookie::ABSENT; 4], 0));
        Some(Probe { function: String::new(), address, file_offset, op, cookie })
    };
    let probes = functions
        .iter()
        .map(probe)
        .collect::<Option<Vec<_>>>()
        .context("cannot find memleak's own code")?;
    kernel.tables.reset(OWN_SLOT).active.set(1);
    let mut links = Links::default();
    let scope = Scope { slot: OWN_SLOT, pid, thread };
    links.add(kernel, scope, Path::new("/proc/self/exe"), &Vec::from_iter(&probes))?;
    Ok(links)
}

/// Makes the tracepoints forget the process that [`probe_own`] was used on.
pub fn forget_own(kernel: &Kernel) {
    let _ = kernel.set_slot(kernel.tables.target(OWN_SLOT).tgid.get() as u32, None);
}

pub fn measure(kernel: &Kernel) -> Result<()> {
    let functions = [
        (emulated as extern "C" fn(), Op::Free),
        (stepped, Op::Free),
        (returning, Op::Alloc),
        (allocating, Op::Alloc),
    ];
    let links = probe_own(kernel, std::process::id(), &functions)?;
    kernel.tables.target(OWN_SLOT).record_until.set(u64::MAX);
    let [emulated, stepped, returning, allocating] =
        functions.map(|(function, _)| median_cost(function));
    forget_own(kernel);
    links.close_later();
    for (cost, nanoseconds) in [
        (Cost::Emulated, emulated),
        (Cost::Stepped, stepped),
        (Cost::Return, returning.saturating_sub(emulated)),
        // With no reader at work yet, the ring's cache lines are cheaper than they will be.
        (Cost::Record, allocating.saturating_sub(returning) + emulated / 4),
        // A fixed share of a trap, from the benchmark's deep stacks.
        (Cost::Frame, emulated / 64),
    ] {
        kernel.tables.global().cost[cost as usize].set(nanoseconds);
    }
    Ok(())
}

fn median_cost(function: extern "C" fn()) -> u64 {
    const CALLS: u32 = 32;
    let mut batches: [u64; 11] = std::array::from_fn(|_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| black_box(function)());
        (start.elapsed() / CALLS).as_nanos() as u64
    });
    *batches.select_nth_unstable(5).1
}
