//! Loads the kernel programs, and holds them.

use std::sync::{Mutex, MutexGuard, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use aya::{
    Ebpf, EbpfLoader, VerifierLogLevel,
    maps::HashMap,
    programs::{RawTracePoint, UProbe},
};
use aya_log::EbpfLogger;

use super::{
    Ring, Tables, Waiter,
    multi::{self, Program},
    relay::Relays,
    shared::descriptor,
};
use crate::{arch, locks::lock};

macro_rules! object {
    ($name:literal) => {
        aya::include_bytes_aligned!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../memleak-ebpf/objects/",
            $name,
            ".bpf.o"
        ))
    };
}

/// By [`Edition`].
#[cfg(target_arch = "x86_64")]
static OBJECTS: [&[u8]; 2] = [object!("x86_64"), object!("x86_64-basic")];
#[cfg(target_arch = "aarch64")]
static OBJECTS: [&[u8]; 2] = [object!("aarch64"), object!("aarch64-basic")];

const TRACEPOINTS: [(&str, &str); 5] = [
    ("task_fork", "task_newtask"),
    ("task_exec", "sched_process_exec"),
    ("task_exit", "sched_process_exit"),
    ("task_signal", "signal_deliver"),
    ("oom_victim", "mark_victim"),
];

/// The size of the ring buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// 8 MiB: enough under an overhead budget.
    Small,
    /// 32 MiB: enough for a target that allocates flat out.
    Large,
}

impl Size {
    pub fn under(budget: Option<f64>) -> Self {
        if budget.is_some_and(|budget| budget < 0.1) { Self::Small } else { Self::Large }
    }
}

/// Which build of the kernel programs is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    Full,
    /// It needs nothing that Linux 5.10 lacks, and no BTF of the kernel's.
    Basic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkKind {
    /// Linux 6.13: calls that aren't sampled skip the return probe.
    Session,
    /// Linux 6.6: probes come out together, so windows can be short.
    Multi,
    Perf,
}

pub(super) enum Programs {
    Session {
        both: Program,
        entry: Program,
    },
    Multi {
        entry: Program,
        exit: Program,
    },
    /// aya holds them.
    Perf,
    /// The same, behind a relay for each probe.
    Relayed(Box<Relays>),
}

pub struct Kernel {
    bpf: Mutex<Ebpf>,
    log: Mutex<EbpfLogger<&'static dyn log::Log>>,
    pub(super) programs: Programs,
    pub tables: Tables,
    pub(super) seccomp_safe: OnceLock<bool>,
}

impl Kernel {
    pub(super) fn uncalibrated(size: Size, edition: Edition) -> Result<(Self, Ring, Waiter)> {
        let ring_bytes = if size == Size::Small { 8 << 20 } else { 32 << 20 };
        let object = OBJECTS[edition as usize];
        let mut bpf = EbpfLoader::new()
            .btf(None)
            .verifier_log_level(VerifierLogLevel::STATS)
            .map_max_entries("EVENTS", ring_bytes)
            .load(object)?;
        let tables = Tables::new(&bpf)?;
        tables.global().ring_bytes.set(ring_bytes.into());
        tables.global().address_mask.set(arch::address_mask());
        let events = descriptor(&bpf, "EVENTS")?;
        let (ring, waiter) = (Ring::new(events, ring_bytes)?, Waiter::new(events)?);
        for (name, tracepoint) in TRACEPOINTS {
            let program: &mut RawTracePoint = bpf.program_mut(name).context(name)?.try_into()?;
            program.load()?;
            program.attach(tracepoint)?;
        }
        let programs = match edition {
            Edition::Full => choose_programs(object, &bpf)?,
            Edition::Basic => Programs::Relayed(Relays::new(object, &mut bpf)?.into()),
        };
        let kernel = Self {
            log: Mutex::new(EbpfLogger::init(&mut bpf)?),
            bpf: Mutex::new(bpf),
            programs,
            tables,
            seccomp_safe: OnceLock::new(),
        };
        Ok((kernel, ring, waiter))
    }

    pub fn link_kind(&self) -> LinkKind {
        match self.programs {
            Programs::Session { .. } => LinkKind::Session,
            Programs::Multi { .. } => LinkKind::Multi,
            Programs::Perf | Programs::Relayed(_) => LinkKind::Perf,
        }
    }

    pub fn edition(&self) -> Edition {
        if matches!(self.programs, Programs::Relayed(_)) { Edition::Basic } else { Edition::Full }
    }

    pub(super) fn bpf(&self) -> MutexGuard<'_, Ebpf> {
        lock(&self.bpf)
    }

    /// Runs `action` on one of the programs for perf-event links, which are loaded on first use.
    pub(super) fn with_uprobe<T>(
        &self,
        name: &str,
        action: impl FnOnce(&mut UProbe) -> Result<T>,
    ) -> Result<T> {
        let mut bpf = self.bpf();
        let program: &mut UProbe = bpf.program_mut(name).context("no such program")?.try_into()?;
        if program.fd().is_err() {
            program.load()?;
        }
        action(program)
    }

    /// Tells the tracepoints and the clock which slot a process has, or that it has none any more.
    pub fn set_slot(&self, tgid: u32, slot: Option<u16>) -> Result<()> {
        let mut bpf = self.bpf();
        let mut slots =
            HashMap::<_, u32, u32>::try_from(bpf.map_mut("SLOTS").context("no map SLOTS")?)?;
        match slot {
            Some(slot) => slots.insert(tgid, u32::from(slot), 0)?,
            None => slots.remove(&tgid)?,
        }
        Ok(())
    }

    /// Passes on what the kernel programs have logged.
    pub fn flush_log(&self) {
        lock(&self.log).flush();
    }
}

/// The best kind of link that works, found by trying each with a program that is quick to verify.
fn choose_programs(object: &[u8], bpf: &Ebpf) -> Result<Programs> {
    let load = |name, attach_type| Program::load(object, bpf, name, attach_type);
    let session = |name, entry| {
        ensure!(
            load("empty", multi::ATTACH_SESSION)?.is_supported(),
            "this kernel has no uprobe sessions"
        );
        let both = load(name, multi::ATTACH_SESSION)?;
        Ok(Programs::Session { both, entry: load(entry, multi::ATTACH_MULTI)? })
    };
    let multi = || {
        let empty = load("empty", multi::ATTACH_MULTI)?;
        ensure!(empty.is_supported() && empty.sees_all_threads(), "this kernel has no multi links");
        let entry = load("call_entry", multi::ATTACH_MULTI)?;
        Ok(Programs::Multi { entry, exit: load("call_return", multi::ATTACH_MULTI)? })
    };
    match std::env::var("MEMLEAK_PROGRAMS").as_deref() {
        Ok("empty") => return session("empty", "empty"),
        Ok("empty-return") => return session("empty_return", "empty"),
        _ => {}
    }
    match std::env::var("MEMLEAK_LINKS").as_deref() {
        Err(_) | Ok("") => {
            Ok(session("call_session", "call_entry").or_else(|_| multi()).unwrap_or(Programs::Perf))
        }
        Ok("session") => session("call_session", "call_entry"),
        Ok("multi") => multi(),
        Ok("perf") => Ok(Programs::Perf),
        Ok(other) => {
            bail!("MEMLEAK_LINKS is `{other}`; use session, multi, perf or relay, or unset it")
        }
    }
}
