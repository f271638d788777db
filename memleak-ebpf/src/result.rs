//! The end of a probed call.

use aya_ebpf::helpers::bpf_ktime_get_ns;
use memleak_common::{Cookie, Cost, Op, Registers, Tag};

use crate::{
    call::{Hit, read_word},
    pending::{self, Pending},
    ring,
    walk::{self, Outcome},
};

const MAP_FAILED: u64 = u64::MAX;
const PROT_ANY: u64 = 7;

/// At a return probe, where the return address has been popped.
#[inline(always)]
pub fn returned(hit: &Hit) {
    hit.charge(Cost::Return, 1);
    finish(hit, hit.regs().rsp.wrapping_sub(8), hit.regs().rip, false);
}

/// At a `ret` instruction.
#[inline(always)]
pub fn exited(hit: &Hit) {
    if let Some(return_address) = read_word(hit.regs().rsp) {
        finish(hit, hit.regs().rsp, return_address, true);
    }
}

/// In a caller, whose stack pointer is still as the call left it.
#[inline(never)]
pub fn landed(hit: &Hit) {
    let (block, regs) = (hit.arguments(&mut [0; 3]), hit.regs());
    if block == 0 {
        return;
    }
    let pc = regs.rip.wrapping_sub(hit.cookie.distance());
    let caller = Registers { pc, sp: regs.rsp, bp: regs.rbp, bp_saved_at: 0 };
    // SAFETY: the helper has no preconditions.
    let time = unsafe { bpf_ktime_get_ns() };
    let event = hit.event(Tag::Landed, block, 0);
    walk::record(hit, &Outcome { event, time, detail: 0, caller });
}

#[inline(never)]
fn finish(hit: &Hit, sp: u64, return_address: u64, by_exit: bool) {
    let Some(&call) = pending::get(hit, sp) else { return };
    if call.cookie.has(Cookie::BY_EXIT) != by_exit {
        return;
    }
    pending::remove(hit, sp);
    let is_stale = match call.return_address {
        0 => !hit.cookie.has(Cookie::PAIRED),
        stored => stored != return_address,
    };
    if is_stale || hit.target.active.get() == 0 {
        return;
    }
    let Some((tag, address)) = interpret(hit, &call, hit.regs().rax) else { return };
    // SAFETY: the helper has no preconditions.
    let time = unsafe { bpf_ktime_get_ns() };
    if tag == Tag::Alloc && time >= hit.target.record_until.get() {
        return;
    }
    let caller = Registers { pc: return_address, sp: sp + 8, bp: hit.regs().rbp, bp_saved_at: 0 };
    let event = hit.event(tag, address, call.size);
    walk::record(hit, &Outcome { event, time, detail: call.detail, caller });
}

/// Sends what needs no stack. Returns what the call made, if it made anything.
#[inline(always)]
fn interpret(hit: &Hit, call: &Pending, result: u64) -> Option<(Tag, u64)> {
    let succeeded = result as u32 == 0;
    match call.cookie.op()? {
        Op::Alloc | Op::Realloc if result != 0 => {
            (call.detail != Pending::UNSAMPLED).then_some((Tag::Alloc, result))
        }
        Op::Realloc if call.address != 0 && call.size != 0 => {
            ring::restore(hit, call.address);
            None
        }
        Op::AllocInto if succeeded => {
            read_word(call.address).filter(|&block| block != 0).map(|block| (Tag::Alloc, block))
        }
        Op::Map if result != MAP_FAILED => Some((Tag::Map, result)),
        Op::Remap if result != MAP_FAILED => Some((Tag::Moved, result)),
        Op::Remap => {
            ring::release(hit, Tag::RestoreRange, call.address, 0);
            None
        }
        Op::Protect if succeeded => {
            let tag = if call.detail & PROT_ANY == 0 { Tag::Reserve } else { Tag::Commit };
            ring::release(hit, tag, call.address, call.size);
            None
        }
        _ => None,
    }
}
