//! The arrays that both sides map into memory.

use core::cell::UnsafeCell;

use crate::{Field, MAX_CLASSES, mix, numbered};

/// The most processes that can be traced at once.
pub const MAX_TARGETS: u32 = 256;

/// Cells in the filter, which counts the recorded blocks by a hash of their address.
/// A free whose cell is zero can't concern the ledger, and never leaves the kernel.
pub const FILTER_CELLS: u32 = 1 << 19;

/// What a recorded block adds to its cell. The low half is the count. The high half only rises,
/// which shows that an address has not been recorded again since it was last freed.
pub const FILTER_STEP: u64 = 1 << 32 | 1;

/// Words in the bitmap of frees that found the ring full.
pub const MISSED_WORDS: u32 = 1 << 18;

/// Threads are spread over this many cost counters, so that the busiest one shows.
pub const STRIPES: usize = 64;

/// Marks a process id as one that counts in memleak's own PID namespace.
pub const OWN_NAMESPACE: u32 = 1 << 31;

pub const HIT_COUNTERS: usize = 256;

/// Neighbouring blocks get neighbouring cells, which keeps a hot heap's cells in the cache.
#[inline(always)]
pub fn filter_cell(slot: u16, address: u64) -> u32 {
    let scatter = mix((address >> 12) ^ u64::from(slot) << 48) >> 40;
    scatter.wrapping_add(address >> 4) as u32 % FILTER_CELLS
}

/// A word's index and a mask.
#[inline(always)]
pub fn missed_bit(slot: u16, address: u64) -> (u32, u64) {
    let hash = mix(address ^ u64::from(slot) << 48) >> 40;
    ((hash >> 6) as u32 % MISSED_WORDS, 1 << (hash & 63))
}

/// A `u64` that the other side may change at any time.
#[repr(transparent)]
pub struct Word(UnsafeCell<u64>);

// SAFETY: every access is one aligned load, store or atomic operation.
unsafe impl Sync for Word {}

#[cfg(target_arch = "bpf")]
impl Word {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        // SAFETY: the pointer comes from a reference.
        unsafe { self.0.get().read_volatile() }
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        // SAFETY: the pointer comes from a reference, into an `UnsafeCell`.
        unsafe { self.0.get().write_volatile(value) }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u64 {
        self.0.get()
    }
}

#[cfg(not(target_arch = "bpf"))]
impl Word {
    pub fn get(&self) -> u64 {
        self.atomic().load(core::sync::atomic::Ordering::Acquire)
    }

    pub fn set(&self, value: u64) {
        self.atomic().store(value, core::sync::atomic::Ordering::Release);
    }

    pub fn atomic(&self) -> &core::sync::atomic::AtomicU64 {
        // SAFETY: the cell is aligned, lives as long as `self`, and is only accessed atomically.
        unsafe { core::sync::atomic::AtomicU64::from_ptr(self.0.get()) }
    }
}

numbered! {
    /// Every way in which the kernel side loses an event.
    Loss {
        /// The ring had no room for an allocation.
        Allocation,
        /// The ring had no room for a free, or for a change to a mapping.
        Free,
        /// No room to remember a call until it returned, or to build its event.
        Call,
    }
}

numbered! {
    /// The parts of what a probe costs the thread that hits it.
    Cost { Emulated, Stepped, Return, Record, Frame }
}

numbered! {
    /// Probes go in and out by group.
    Group { Heap, Mappings, Cold, Births }
}

impl Group {
    /// Those that lie in the allocator and the C library, and not in their callers.
    pub const OF_ENTRIES: [Self; 2] = [Self::Heap, Self::Mappings];
}

#[repr(C)]
pub struct Global {
    /// Set by the reader before it sleeps, and cleared by whoever wakes it.
    pub reader_asleep: Word,
    /// Raised after each change to the bitmap of missed frees.
    pub missed_frees: Word,
    pub ring_bytes: Word,
    /// The bits of a return address that are no signature.
    pub address_mask: Word,
    /// The device and inode of memleak's PID namespace, or zeros if that is the initial one.
    pub namespace: [Word; 2],
    /// Nanoseconds by [`Cost`].
    pub cost: [Word; Cost::ALL.len()],
}

/// A traced process's settings and counters.
#[repr(C)]
pub struct Target {
    /// Zero while nothing may be reported.
    pub active: Word,
    /// The process id in the initial PID namespace; zero until the first hit tells it.
    pub tgid: Word,
    /// Heap blocks are recorded until this time, by `CLOCK_MONOTONIC`.
    pub record_until: Word,
    /// The mean bytes between samples, or zero to record everything.
    pub sample_interval: Word,
    /// Whether to send the frees of blocks that weren't recorded, too.
    pub all_frees: Word,
    pub depth: Word,
    pub code_epoch: Word,
    /// While the second is not zero, only requests from the first size to it are recorded, and as
    /// [`crate::Tag::Landed`].
    pub sieve: [Word; 2],
    /// By [`Loss`].
    pub lost: [Word; 7],
    /// By [`Field`].
    pub interpreter: [Word; Field::ALL.len().next_multiple_of(8)],
    /// The addresses of the classes whose objects' births are recorded.
    pub classes: [Word; MAX_CLASSES],
    pub sampler: Sampler,
    pub stripes: [Stripe; STRIPES],
    /// By [`crate::Cookie::counter`]. The daemon halves them now and then. Where links need no such
    /// counts, each is an [`Offspring`](crate::Offspring).
    pub hits: [Word; HIT_COUNTERS],
}

/// The sampling of a target's processor time.
#[repr(C, align(64))]
pub struct Sampler {
    /// The nanoseconds that a thread may lose for each tick of the clock, or zero for no samples.
    pub allowance: Word,
    /// What a sample has lately cost, and what all of them have.
    pub cost: Word,
    pub spent: Word,
    /// The ticks whose samples could not be sent, and those in the kernel whose callers are unknown.
    pub lost: Word,
    pub in_kernel: Word,
}

/// What the threads whose ids are alike modulo [`STRIPES`] share, in cache lines of its own.
#[repr(C)]
pub struct Stripe {
    /// Nanoseconds spent in probes, by [`Group`].
    pub spent: [Word; Group::ALL.len()],
    /// A hash of the last free that was sent, and of its filter cell's generation.
    pub last_free: Word,
    /// Zero only if none of its calls in flight is kept elsewhere. Those outlast a target, so
    /// this is never reset.
    pub spilled: Word,
    /// The last block that passed the sieve; and a hash of the thread and frame that passed a gate.
    pub sieved: Word,
    pub gate: Word,
    /// Where the interpreter keeps the state of the last thread that had any frame.
    pub thread_state: Word,
    /// The thread that has a call in flight here, or zero; its stack pointer; and the call.
    pub caller: Word,
    pub sp: Word,
    pub call: [Word; 5],
}

const _: () = assert!(size_of::<Target>().is_multiple_of(64) && Loss::ALL.len() <= 7);
