//! The end of a probed call.

use aya_ebpf::helpers::bpf_ktime_get_ns;
use memleak_common::{Cookie, Cost, Offspring, Op, Registers, SIEVED, Tag, mix};

use crate::{
    call::{Hit, read_word},
    pending::{self, Pending},
    regs::{PUSHED, untagged},
    ring,
    walk::{self, Outcome},
};

const MAP_FAILED: u64 = u64::MAX;
const PROT_ANY: u64 = 7;
/// Where an object has the address of its class.
const CLASS: u64 = 8;

/// At a return probe, where the return address has been popped.
#[inline(always)]
pub fn returned(hit: &Hit) {
    hit.charge(Cost::Return, 1);
    let regs = hit.regs();
    let caller = Registers { pc: regs.pc, sp: regs.sp, bp: regs.bp, ..Registers::default() };
    finish(hit, &caller, regs.result(), false);
}

/// At a `ret` instruction, or on the way to one.
#[inline(always)]
pub fn exited(hit: &Hit) {
    let mut caller = Registers::default();
    let result = leave(hit, &mut caller);
    if caller.pc != 0 {
        finish(hit, &caller, result, true);
    }
}

/// If a pending call returns from here, gives its result and fills in its caller's registers.
#[inline(never)]
fn leave(hit: &Hit, caller: &mut Registers) -> u64 {
    let (way, regs) = (hit.cookie.way(), hit.regs());
    let word = |n: u8| regs.sp.wrapping_add(8 * u64::from(n));
    if !way.is_taken(regs.flags) || pending::get(hit, word(way.words)).is_none() {
        return 0;
    }
    *caller = Registers {
        pc: regs.return_address(word(way.words)).unwrap_or(0),
        sp: word(way.words).wrapping_add(PUSHED),
        bp: regs.bp,
        bp_saved_at: way.frame_pointer.map_or(0, word),
        link: 0,
    };
    hit.arguments(&mut [0; 3])
}

/// In a caller, whose stack pointer is still as the call left it.
#[inline(never)]
pub fn landed(hit: &Hit) {
    let (block, regs) = (hit.arguments(&mut [0; 3]), hit.regs());
    let (gate, frame) = (&hit.stripe().gate, mix(regs.sp) ^ u64::from(hit.tid));
    if hit.cookie.has(Cookie::GATE) {
        return gate.set(frame);
    }
    if hit.cookie.has(Cookie::GATED) {
        if gate.get() != frame {
            return;
        }
        gate.set(0);
    }
    if block == 0 {
        return;
    }
    let pc = regs.pc.wrapping_sub(hit.cookie.distance());
    mark(hit, block, pc);
}

/// In an interpreter, whose new object already has its class.
#[inline(never)]
pub fn born(hit: &Hit) {
    let ((offset, place), regs) = (hit.cookie.birthplace(), hit.regs());
    let object = match hit.cookie.register(0) {
        Cookie::ABSENT => read_word(regs.sp.wrapping_add(offset)).unwrap_or(0),
        _ => hit.arguments(&mut [0; 3]).wrapping_add(offset),
    };
    hit.charge(Cost::Frame, 2);
    let Some(class @ 1..) = read_word(object.wrapping_add(CLASS)) else { return };
    let seen = &hit.target.hits[place];
    if hit.target.classes.iter().all(|wanted| wanted.get() != class) {
        return seen.set(Offspring(seen.get()).with(class).0);
    }
    seen.set(Offspring::WANTED.0);
    mark(hit, object, regs.pc.wrapping_add(1));
}

#[inline(always)]
fn mark(hit: &Hit, block: u64, pc: u64) {
    let caller = Registers { pc, sp: hit.regs().sp, bp: hit.regs().bp, ..Registers::default() };
    // SAFETY: the helper has no preconditions.
    let time = unsafe { bpf_ktime_get_ns() };
    let event = hit.event(Tag::Landed, untagged(block), 0);
    walk::record(hit, &Outcome { event, time, detail: hit.cookie.0 & 0xff, caller });
}

#[inline(never)]
fn finish(hit: &Hit, caller: &Registers, result: u64, by_exit: bool) {
    let sp = caller.sp.wrapping_sub(PUSHED);
    let Some(&call) = pending::get(hit, sp) else { return };
    if call.cookie.has(Cookie::BY_EXIT) != by_exit {
        return;
    }
    pending::remove(hit, sp);
    let is_stale = match call.return_address {
        0 => !hit.cookie.has(Cookie::PAIRED),
        stored => stored != caller.pc,
    };
    if is_stale || hit.target.active.get() == 0 {
        return;
    }
    let Some((tag, address)) = interpret(hit, &call, result) else { return };
    let address = untagged(address);
    // SAFETY: the helper has no preconditions.
    let time = unsafe { bpf_ktime_get_ns() };
    let tag = if tag == Tag::Alloc && call.detail == SIEVED { Tag::Landed } else { tag };
    if tag == Tag::Landed {
        hit.stripe().sieved.set(address);
    } else if tag == Tag::Alloc && time >= hit.target.record_until.get() {
        return;
    }
    let event = hit.event(tag, address, call.size);
    walk::record(hit, &Outcome { event, time, detail: call.detail, caller: *caller });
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
