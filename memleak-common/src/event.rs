//! The records in the ring buffer. Each begins with an [`Event`].

use crate::{Registers, numbered};

/// The most frames that a stack can keep.
pub const MAX_DEPTH: usize = 512;
/// The unit in which a stack is copied. Every page size is a multiple of it.
pub const PAGE_SIZE: usize = 4096;
/// In place of a sample interval, for a call that passed [`crate::Target::sieve`].
pub const SIEVED: u64 = u64::MAX - 1;

numbered! {
    Tag {
        /// An [`Allocation`]. `detail` is the sample interval, or zero.
        Alloc,
        Free,
        /// `realloc` has begun. The block is gone unless the thread's `Restore` follows.
        Resize,
        /// `realloc` failed.
        Restore,
        /// An [`Allocation`]. `detail` is the protection.
        Map,
        Unmap,
        /// `mremap` has begun. The range is gone unless the thread's `RestoreRange` follows.
        Move,
        /// An [`Allocation`]: the result of `mremap`.
        Moved,
        /// `mremap` failed.
        RestoreRange,
        /// `mprotect` gave a range some access.
        Commit,
        /// `mprotect` took all access from a range.
        Reserve,
        /// A [`StackPage`], sent ahead of the thread's next [`Allocation`]. `size` is that one's tag.
        StackPage,
        CodeChange,
        /// A new process. `address` is zero if it got a copy of the memory, unlike with `vfork`.
        Fork,
        Exec,
        /// A thread of a target is exiting. `address` is its task in the kernel, `size` the time.
        ThreadExit,
        /// The OOM killer chose any task. `address` is that task or, before Linux 6.9, its id.
        Victim,
        /// An [`Allocation`] whose free will go unseen. `detail` is the [`Op`](crate::Op) of the
        /// caller's probe, which knows no size, or [`SIEVED`].
        Landed,
        /// A [`Glimpse`].
        Glimpse,
        /// A target is dying of a fault of its own. `address` is the signal.
        Crash,
        /// An [`Allocation`] of nothing: the stack of a thread that was running. `detail` is how many
        /// ticks of the clock it stands for.
        Sample,
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Event {
    /// A [`Tag`].
    pub tag: u8,
    /// For an [`Allocation`], a [`WalkEnd`](crate::WalkEnd).
    pub walk_end: u8,
    pub slot: u16,
    /// As the initial PID namespace counts.
    pub tid: u32,
    pub address: u64,
    pub size: u64,
}

/// Followed in the ring by its return addresses, some with [`NOTE`](crate::NOTE)s, and then by two
/// words for each of an interpreter's frames. Both are innermost first.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Allocation {
    pub event: Event,
    /// `CLOCK_MONOTONIC`.
    pub time: u64,
    pub detail: u64,
    /// The target's code epoch that the walk used.
    pub code_epoch: u64,
    /// The last frame's registers, from which a miss is resumed.
    pub registers: Registers,
    pub thread_name: [u8; 16],
    /// How many [`Interpreted`](crate::Interpreted) frames there are.
    pub interpreted: u64,
}

#[repr(C)]
pub struct StackPage {
    pub event: Event,
    pub bytes: [u8; PAGE_SIZE],
}

/// The start of the last block that passed the sieve, before another call can be given its address.
#[repr(C)]
pub struct Glimpse {
    pub event: Event,
    pub bytes: [u8; 64],
}

const _: () = assert!(size_of::<Event>() == 24 && size_of::<Allocation>() == 112);
