//! The kernel's arrays, mapped into memory, so that using them takes no system call.

use std::{marker::PhantomData, ops::Deref, os::fd::AsFd, sync::atomic::Ordering::SeqCst};

use anyhow::{Context, Result, bail};
use aya::{Ebpf, maps::Map};
use memleak_common::{
    FILTER_CELLS, Global, Group, MAX_TARGETS, MISSED_WORDS, Rule, RuleSet, Sampler, Target, Word,
    filter_cell, missed_bit,
};
use memmap2::{MmapOptions, MmapRaw};

pub(super) fn descriptor<'a>(bpf: &'a Ebpf, name: &str) -> Result<std::os::fd::BorrowedFd<'a>> {
    match bpf.map(name) {
        Some(
            Map::Array(data)
            | Map::PerCpuArray(data)
            | Map::HashMap(data)
            | Map::LruHashMap(data)
            | Map::ProgramArray(data)
            | Map::RingBuf(data),
        ) => Ok(data.fd().as_fd()),
        _ => bail!("the kernel programs have no usable map {name}"),
    }
}

/// `T` must consist of [`Word`]s.
struct Mapped<T> {
    memory: MmapRaw,
    count: usize,
    items: PhantomData<T>,
}

impl<T> Mapped<T> {
    fn new(bpf: &Ebpf, name: &str, count: u32) -> Result<Self> {
        let count = count as usize;
        let memory =
            MmapOptions::new().len(count * size_of::<T>()).map_raw(&descriptor(bpf, name)?);
        Ok(Self {
            memory: memory.with_context(|| format!("cannot map {name}"))?,
            count,
            items: PhantomData,
        })
    }
}

impl<T> Deref for Mapped<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the mapping is aligned and that long, and words are valid whatever they hold.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.count) }
    }
}

pub struct Tables {
    global: Mapped<Global>,
    targets: Mapped<Target>,
    rules: Mapped<RuleSet>,
    filter: Mapped<Word>,
    missed: Mapped<Word>,
}

impl Tables {
    pub(super) fn new(bpf: &Ebpf) -> Result<Self> {
        Ok(Self {
            global: Mapped::new(bpf, "GLOBAL", 1)?,
            targets: Mapped::new(bpf, "TARGETS", MAX_TARGETS)?,
            rules: Mapped::new(bpf, "RULES", RuleSet::COUNT)?,
            filter: Mapped::new(bpf, "FILTER", FILTER_CELLS)?,
            missed: Mapped::new(bpf, "MISSED", MISSED_WORDS)?,
        })
    }

    pub fn global(&self) -> &Global {
        &self.global[0]
    }

    pub fn target(&self, slot: u16) -> &Target {
        &self.targets[usize::from(slot)]
    }

    /// Clears a slot whose probes are gone. Its code epoch moves on, past the last owner's rules.
    pub fn reset(&self, slot: u16) -> &Target {
        let t = self.target(slot);
        let Sampler { allowance, cost, spent, lost, in_kernel } = &t.sampler;
        let settings =
            [&t.active, &t.tgid, &t.record_until, &t.sample_interval, &t.all_frees, &t.depth];
        settings
            .into_iter()
            .chain([allowance, cost, spent, lost, in_kernel])
            .chain(&t.sieve)
            .chain(&t.interpreter)
            .chain(&t.classes)
            .chain(&t.lost)
            .chain(&t.hits)
            .chain(t.stripes.iter().flat_map(|it| {
                it.spent.iter().chain([&it.last_free, &it.caller, &it.thread_state])
            }))
            .for_each(|word| word.set(0));
        t.code_epoch.set(u64::from(slot) << 48 | (t.code_epoch.get() + 1) & ((1 << 48) - 1));
        t
    }

    /// Sets the sizes that the next window records, or all, and frees the places of the calls that
    /// the last one's end cut off. The allocator's probes must be out.
    pub fn sieve(&self, slot: u16, sizes: Option<(u64, u64)>) {
        let (target, (least, most)) = (self.target(slot), sizes.unwrap_or_default());
        target.sieve[0].set(least);
        target.sieve[1].set(most);
        target.stripes.iter().flat_map(|it| [&it.caller, &it.sieved]).for_each(|word| word.set(0));
    }

    /// The nanoseconds that each stripe of threads has spent in a group's probes.
    pub fn spent(&self, slot: u16, group: Group) -> impl Iterator<Item = u64> {
        self.target(slot).stripes.iter().map(move |stripe| stripe.spent[group as usize].get())
    }

    pub fn install_rule(&self, code_epoch: u64, pc: u64, rule: Rule) {
        let key = RuleSet::key(code_epoch, pc);
        self.rules[RuleSet::index(key) as usize].insert(key, rule);
    }

    /// Takes a block out of the filter. Every block that the kernel sends must be released once.
    pub fn release(&self, slot: u16, address: u64) {
        self.filter[filter_cell(slot, address) as usize].atomic().fetch_sub(1, SeqCst);
    }

    /// Clears the bitmap of missed frees, and returns what it held.
    pub fn take_missed(&self) -> Missed {
        Missed(self.missed.iter().map(|word| word.atomic().swap(0, SeqCst)).collect())
    }
}

/// The frees that found the ring full, by a hash of their addresses.
pub struct Missed(Vec<u64>);

impl Missed {
    pub const BYTES: usize = MISSED_WORDS as usize * 8;

    pub fn may_hold(&self, slot: u16, address: u64) -> bool {
        let (index, mask) = missed_bit(slot, address);
        self.0[index as usize] & mask != 0
    }
}
