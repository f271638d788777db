//! One hit of a probe.

use aya_ebpf::helpers::{bpf_get_current_pid_tgid, bpf_probe_read_user};
use aya_log_ebpf::warn;
use memleak_common::{
    Cookie, Cost, Event, Global, Group, Loss, Op, STRIPES, Stripe, Tag, Target, filter_cell,
};

use crate::{
    cookie::cookie,
    maps::{self, FILTER, GLOBAL, SLOTS, TARGETS},
    regs::Regs,
};

pub struct Hit {
    regs: *const Regs,
    pub cookie: Cookie,
    pub tid: u32,
    pub target: &'static Target,
    pub global: &'static Global,
}

impl Hit {
    /// `None` if the thread isn't the target's: some kernels run other processes' probes too.
    #[inline(always)]
    pub fn new(regs: *mut Regs) -> Option<Self> {
        let (hit, tgid) = Self::of(regs, cookie(regs)?)?;
        (hit.target.tgid.get() == tgid || hit.adopt(tgid as u32)).then_some(hit)
    }

    /// With the id of the thread's process.
    #[inline(always)]
    pub fn of(regs: *const Regs, cookie: Cookie) -> Option<(Self, u64)> {
        let target = TARGETS.get(cookie.slot().into())?;
        let ids = bpf_get_current_pid_tgid();
        Some((Self { regs, cookie, tid: ids as u32, target, global: GLOBAL.get(0)? }, ids >> 32))
    }

    /// A daemon inside a PID namespace can't know the id that the kernel uses. It is learnt at
    /// the probe's own address, where the kernel's filter is reliable.
    #[inline(always)]
    fn adopt(&self, tgid: u32) -> bool {
        if self.target.tgid.get() != 0 || self.is_return() {
            return false;
        }
        self.target.tgid.set(tgid.into());
        register(tgid, self.cookie.slot().into());
        true
    }

    /// A probe's offset in its page is the same in the file and in memory.
    #[inline(always)]
    fn is_return(&self) -> bool {
        self.regs().pc & 0xfff != self.cookie.page_offset()
    }

    #[inline(always)]
    pub fn regs(&self) -> &Regs {
        // SAFETY: the context outlives the program's run.
        unsafe { &*self.regs }
    }

    /// The call's arguments, as its [`memleak_common::Op`] lists them. An absent one reads as 1.
    ///
    /// The first is the result, and the rest go to `others`. With no result the compiler may leave
    /// a stack pointer in r0, which the verifiers of 6.1 and 6.12 take for a returned one.
    #[inline(never)]
    pub fn arguments(&self, others: &mut [u64; 3]) -> u64 {
        // The verifier allows no computed offset into the context, so the registers are copied.
        // SAFETY: each pointer comes from a reference.
        let copy = |register: &u64| unsafe { core::ptr::read_volatile(register) };
        let file = self.regs().file(copy);
        let argument = |n| file[usize::from(self.cookie.register(n))];
        *others = [argument(1), argument(2), argument(3)];
        argument(0)
    }

    #[inline(always)]
    pub fn stripe(&self) -> &Stripe {
        &self.target.stripes[self.tid as usize % STRIPES]
    }

    #[inline(always)]
    pub fn event(&self, tag: Tag, address: u64, size: u64) -> Event {
        Event {
            tag: tag as u8,
            walk_end: 0,
            slot: self.cookie.slot(),
            tid: self.tid,
            address,
            size,
        }
    }

    /// Adds to the time that this thread has lost. Threads that share a stripe may race, which
    /// can only happen when it holds more than any one of them has lost.
    #[inline(always)]
    pub fn charge(&self, cost: Cost, times: u64) {
        let stripe = &self.stripe().spent;
        let amount = self.global.cost[cost as usize].get().wrapping_mul(times);
        let word = match self.cookie.op().map(|op| op.group()) {
            // The sampler has a clock, and an allowance of its own.
            _ if self.is_sample() => return,
            Some(Group::Heap) => &stripe[Group::Heap as usize],
            Some(Group::Cold) => &stripe[Group::Cold as usize],
            Some(Group::Births) => &stripe[Group::Births as usize],
            _ => &stripe[Group::Mappings as usize],
        };
        word.set(word.get().wrapping_add(amount));
    }

    #[inline(always)]
    pub fn is_sample(&self) -> bool {
        self.cookie.0 as u8 == Op::Sample as u8
    }

    #[inline(always)]
    pub fn lose(&self, loss: Loss) {
        maps::add(&self.target.lost[loss as usize], 1);
    }

    /// The filter cell's generation, if the block may be recorded.
    #[inline(always)]
    pub fn generation(&self, address: u64) -> Option<u64> {
        let cell = FILTER.get(filter_cell(self.cookie.slot(), address))?.get();
        (cell as u32 != 0).then_some(cell >> 32)
    }

    /// Counts a block into the filter with `FILTER_STEP`, or back out with `u64::MAX`.
    #[inline(always)]
    pub fn count_in_filter(&self, address: u64, change: u64) {
        if let Some(cell) = FILTER.get(filter_cell(self.cookie.slot(), address)) {
            maps::add(cell, change);
        }
    }
}

#[inline(never)]
fn register(tgid: u32, slot: u32) {
    if let Err(error) = SLOTS.insert(tgid, slot, 0) {
        warn!((), "exec and fork will be noticed late in slot {}: error {}", slot, error);
    }
}

#[inline(always)]
pub fn read_word(address: u64) -> Option<u64> {
    // SAFETY: the helper checks the address, and fails instead of faulting.
    unsafe { bpf_probe_read_user(address as *const u64) }.ok()
}
