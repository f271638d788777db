//! Makes every processor's clock tick for the sampler.
//!
//! A clock for each thread would cost the target at every switch of context, and miss short threads.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use aya::programs::{
    PerfEvent,
    perf_event::{PerfEventConfig, PerfEventScope, SamplePolicy, SoftwareEvent},
};

use super::Kernel;

/// The inode of the initial PID namespace.
const FIRST_NAMESPACE: u64 = 0xefff_fffc;

impl Kernel {
    /// They tick from the first call until the programs are unloaded.
    pub fn start_clocks(&self, hertz: u32) -> Result<()> {
        let mut bpf = self.bpf();
        let program: &mut PerfEvent =
            bpf.program_mut("cpu_tick").context("cpu_tick")?.try_into()?;
        if program.fd().is_ok() {
            return Ok(());
        }
        if let Some(namespace) = own_namespace() {
            self.tables.global().namespace.iter().zip(namespace).for_each(|(to, it)| to.set(it));
        }
        program.load()?;
        let mut start = || {
            for cpu in aya::util::online_cpus().map_err(|(_, error)| error)? {
                let clock = PerfEventConfig::Software(SoftwareEvent::CpuClock);
                let period = SamplePolicy::Period(1_000_000_000 / u64::from(hertz));
                program.attach(clock, PerfEventScope::AllProcessesOneCpu { cpu }, period, false)?;
            }
            Ok(())
        };
        // Being loaded must mean that all of them tick.
        start().inspect_err(|_| _ = program.unload())
    }
}

/// The device and inode of memleak's PID namespace, unless that is the initial one.
fn own_namespace() -> Option<[u64; 2]> {
    let about = std::fs::metadata("/proc/self/ns/pid");
    about.map_or(Some([0; 2]), |it| (it.ino() != FIRST_NAMESPACE).then(|| [it.dev(), it.ino()]))
}

/// Whether process ids are the same here as in the kernel programs.
pub fn shares_the_kernels_pids() -> bool {
    own_namespace().is_none()
}
