//! The entry of a probed call.

use aya_ebpf::{helpers::bpf_get_prandom_u32, macros::map, maps::PerCpuArray};
use memleak_common::{Cookie, Cost, Loss, Op, PAGE_SIZE, SIEVED, Tag, is_sampled, mix};

use crate::{
    call::Hit,
    maps,
    pending::{self, Pending},
    regs::untagged,
    result, ring,
};

/// The last call on this CPU that wasn't sampled, and may jump to another probed function.
#[repr(C)]
struct Declined {
    tid: u64,
    sp: u64,
    probe: u64,
    return_address: u64,
    size: u64,
    /// The probe that it went on to. A second hit there is another call.
    continued_at: u64,
}

#[map]
static DECLINED: PerCpuArray<Declined> = PerCpuArray::with_max_entries(1, 0);

const MREMAP_DONTUNMAP: u64 = 4;
/// In the place of a return address.
const NO_CALL: u64 = u64::MAX;

/// Returns whether the call needs its return probe.
#[inline(always)]
pub fn enter(hit: &Hit) -> bool {
    let cookie = hit.cookie;
    if cookie.has(Cookie::STEPPED) {
        hit.charge(Cost::Stepped, 1);
    } else {
        hit.charge(Cost::Emulated, 1);
    }
    if cookie.has(Cookie::COUNTED) {
        let hits = &hit.target.hits[cookie.counter()];
        hits.set(hits.get().wrapping_add(1));
    }
    let Some(op) = cookie.op() else { return false };
    if hit.target.active.get() == 0 {
        return false;
    }
    match op {
        Op::Exit => result::exited(hit),
        Op::Cold | Op::Hot => result::landed(hit),
        Op::Born => result::born(hit),
        _ => return begin(hit, op),
    }
    false
}

/// Not inlined: older kernels allow 512 bytes of stack to a whole chain of calls, and the chain
/// that walks the stack needs most of them.
#[inline(never)]
fn begin(hit: &Hit, op: Op) -> bool {
    let mut others = [1; 3];
    let a = match hit.cookie.takes_only_first() {
        true => hit.regs().first_argument(),
        false => hit.arguments(&mut others),
    };
    let [b, c, d] = others;
    let (address, size, detail) = match op {
        // A product that overflows makes the call fail, so it is never recorded.
        Op::Alloc => (0, a.wrapping_mul(b), sample(hit, a.wrapping_mul(b))),
        Op::AllocInto => (a, b, sample(hit, b)),
        Op::Realloc => {
            // Here it matters: a size of zero frees the block, and a failure doesn't.
            let huge = (b | c) >> 32 != 0 && b > 1 && c > 1;
            let size = b.wrapping_mul(c) | u64::from(huge && b.wrapping_mul(c) == 0);
            (if is_wanted(hit, untagged(a)) { untagged(a) } else { 0 }, size, sample(hit, size))
        }
        Op::Map => (0, a, b),
        Op::Remap => (untagged(a), c, 0),
        Op::Protect => (untagged(a), b, c),
        _ => {
            act_at_once(hit, op, untagged(a), b);
            return false;
        }
    };
    let resizes = op == Op::Realloc && address != 0;
    if detail == Pending::UNSAMPLED && !resizes {
        decline(hit, size);
        return false;
    }
    if detail == SIEVED {
        ring::glimpse(hit);
    }
    if !remember(hit, address, size, detail) {
        return false;
    }
    // Once the call is under way, another thread may be given the old address.
    if resizes {
        ring::release(hit, Tag::Resize, address, size);
    } else if op == Op::Remap {
        ring::release(hit, Tag::Move, address, if d & MREMAP_DONTUNMAP == 0 { b } else { 0 });
    }
    !hit.cookie.has(Cookie::BY_EXIT)
}

#[inline(always)]
fn act_at_once(hit: &Hit, op: Op, address: u64, size: u64) {
    match op {
        Op::Free if is_news(hit, address) => ring::release(hit, Tag::Free, address, 0),
        Op::Unmap if address.is_multiple_of(PAGE_SIZE as u64) => {
            ring::release(hit, Tag::Unmap, address, size);
        }
        Op::CodeChange => {
            maps::add(&hit.target.code_epoch, 1);
            ring::announce(hit.global, &hit.event(Tag::CodeChange, 0, 0));
        }
        _ => {}
    }
}

#[inline(always)]
fn is_wanted(hit: &Hit, block: u64) -> bool {
    block != 0
        && hit.target.sieve[1].get() == 0
        && (hit.generation(block).is_some() || hit.target.all_frees.get() != 0)
}

/// A freed block stays in the filter until the daemon has read of it, and meanwhile its address
/// may be handed out and freed thousands of times, unsampled.
#[inline(always)]
fn is_news(hit: &Hit, block: u64) -> bool {
    if block == 0 || hit.target.all_frees.get() != 0 {
        return block != 0;
    }
    let Some(generation) = hit.generation(block) else { return false };
    let (free, last) = (block ^ mix(generation), &hit.stripe().last_free);
    let is_news = last.get() != free;
    last.set(free);
    is_news
}

/// Returns the interval if the block is taken.
#[inline(always)]
fn sample(hit: &Hit, size: u64) -> u64 {
    let [least, most] = &hit.target.sieve;
    if most.get() != 0 {
        return if size >= least.get() && size <= most.get() { SIEVED } else { Pending::UNSAMPLED };
    }
    let interval = hit.target.sample_interval.get();
    // SAFETY: the helper has no preconditions.
    let random = || unsafe { bpf_get_prandom_u32() };
    if is_sampled(size, interval, random) { interval } else { Pending::UNSAMPLED }
}

#[inline(always)]
fn decline(hit: &Hit, size: u64) {
    let sp = hit.regs().sp;
    // An earlier call from here may have thrown, or left through another probed function.
    if hit.cookie.has(Cookie::BY_EXIT) || hit.cookie.has(Cookie::PAIRED) && is_abandoned(hit, sp) {
        pending::remove(hit, sp);
    }
    if !hit.cookie.has(Cookie::BY_EXIT)
        && hit.cookie.has(Cookie::MAY_FORWARD)
        && let Some(last) = DECLINED.get_ptr_mut(0)
    {
        let return_address = hit.regs().return_address(sp).unwrap_or(0);
        let call = Declined {
            tid: hit.tid.into(),
            sp,
            probe: hit.regs().pc,
            return_address,
            size,
            continued_at: 0,
        };
        // SAFETY: the pointer is into this CPU's map value.
        unsafe { last.write(call) };
    }
}

/// Whether a call is pending here that can't be in flight, as it has no return probe.
#[inline(always)]
fn is_abandoned(hit: &Hit, sp: u64) -> bool {
    pending::get(hit, sp).is_some() && !hit.regs().return_address(sp).is_some_and(is_trampoline)
}

/// A return probe swaps the return address for the start of the kernel's trampoline page.
#[inline(always)]
fn is_trampoline(return_address: u64) -> bool {
    return_address.is_multiple_of(PAGE_SIZE as u64)
}

/// Stores the call for its return, unless it only continues one that was already judged, as when
/// `realloc(NULL, n)` jumps to `malloc`.
#[inline(never)]
fn remember(hit: &Hit, address: u64, size: u64, detail: u64) -> bool {
    let sp = hit.regs().sp;
    // No function jumps to itself, so its own entry is that of an abandoned call.
    let outer = pending::get(hit, sp).filter(|outer| outer.cookie != hit.cookie);
    // Older verifiers refuse to see the unset half of an `Option` loaded.
    let outer = outer.map_or(NO_CALL, |outer| outer.return_address);
    // SAFETY: the pointer is into this CPU's map value.
    let declined = DECLINED.get_ptr_mut(0).map(|last| unsafe { &mut *last });
    let declined = declined.filter(|last| (last.tid, last.sp) == (hit.tid.into(), sp));
    // The read is dear, and only tells calls apart.
    let is_alone = hit.cookie.has(Cookie::PAIRED)
        && pending::stripe_is_free(hit)
        && outer == NO_CALL
        && declined.is_none();
    let Some(return_address) = (if is_alone { Some(0) } else { hit.regs().return_address(sp) })
    else {
        give_up(hit, address);
        return false;
    };
    if is_trampoline(return_address) && outer != NO_CALL && outer != return_address {
        return false;
    }
    if let Some(last) = declined.filter(|last| last.return_address == return_address) {
        // The entry outlives its call, and a wrapper may reach several functions from one place.
        let resizes = address != 0 && hit.cookie.op() == Some(Op::Realloc);
        let pc = hit.regs().pc;
        if pc != last.probe && pc != last.continued_at && last.size == size && !resizes {
            last.continued_at = pc;
            return false;
        }
        last.sp = 0;
    }
    let call = Pending { cookie: hit.cookie, return_address, address, size, detail };
    let stored = pending::insert(hit, sp, &call);
    if !stored {
        give_up(hit, address);
    }
    stored
}

/// A `realloc` whose end won't be seen has most likely freed its block.
#[inline(always)]
fn give_up(hit: &Hit, address: u64) {
    hit.lose(Loss::Call);
    if address != 0 && hit.cookie.op() == Some(Op::Realloc) {
        ring::release(hit, Tag::Free, address, 0);
    }
}
