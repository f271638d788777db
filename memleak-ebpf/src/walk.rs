//! Walks the stack by the daemon's rules, and sends an allocation with its return addresses.
//!
//! Where a rule is missing, the rest of the stack is copied for the daemon to unwind.

use core::ffi::c_void;

use aya_ebpf::{bindings::BPF_RB_NO_WAKEUP, helpers::generated};
use memleak_common::{
    Allocation, Cost, Event, FILTER_STEP, IS_AARCH64, Loss, MAX_DEPTH, PAGE_SIZE, Registers, Rule,
    RuleKind, RuleSet, StackPage, Tag, WalkEnd,
};

use crate::{
    call::{Hit, read_word},
    interpreter,
    maps::{self, EVENTS, RULES},
    ring,
    scratch::{self, CONTINUE, FINDS_TOP, MOST_WORDS, STOP, Scratch, find_stack_top, repeat},
};

const PAGE: u64 = PAGE_SIZE as u64;
/// Where the kernel guards against speculation, a call costs more than a frame does.
const FRAMES_A_ROUND: usize = 4;
const MOST_PAGES: u32 = 32;

/// A result to send with its stack.
pub struct Outcome {
    pub event: Event,
    pub time: u64,
    pub detail: u64,
    pub caller: Registers,
}

#[inline(never)]
pub fn record(hit: &Hit, outcome: &Outcome) {
    let fullness = ring::fullness(hit.global);
    // The end of the ring is kept for frees, and the half before that for allocations.
    if fullness >= if hit.is_sample() { 6 } else { 14 } {
        return lose(hit, Loss::Allocation, outcome.detail);
    }
    let Some(mut scratch) = scratch::claim() else {
        return lose(hit, Loss::Call, outcome.detail);
    };
    scratch.count = 0;
    scratch.stack.clear();
    scratch.head.event = outcome.event;
    scratch.head.event.walk_end = WalkEnd::Cut as u8;
    scratch.head.time = outcome.time;
    scratch.head.detail = outcome.detail;
    scratch.head.code_epoch =
        hit.target.code_epoch.get() ^ if hit.is_sample() { RuleSet::SAMPLED } else { 0 };
    scratch.head.registers = outcome.caller;
    (scratch.depth, scratch.address_mask) = (hit.target.depth.get(), hit.global.address_mask.get());
    repeat!(
        &mut scratch,
        (MAX_DEPTH / FRAMES_A_ROUND) as u32,
        unwind_frames,
        unwind_all,
        unwind_once
    );
    hit.charge(Cost::Record, 1);
    let reads = interpreter::walk(hit, &mut scratch);
    hit.charge(Cost::Frame, scratch.count + reads);

    let missed = scratch.head.event.walk_end == WalkEnd::Miss as u8;
    if missed && fullness < 8 {
        copy_stack(&mut scratch, if fullness < 2 { MOST_PAGES } else { MOST_PAGES / 4 });
        let pages = scratch.next_page.wrapping_sub(scratch.head.registers.sp) / PAGE;
        hit.charge(Cost::Record, 2 * (pages + 1));
    }
    send(hit, scratch, missed && !hit.is_sample() || fullness > 0);
    maps::release_local(&scratch.busy);
}

#[inline(always)]
fn lose(hit: &Hit, loss: Loss, detail: u64) {
    if hit.is_sample() { maps::add(&hit.target.sampler.lost, detail) } else { hit.lose(loss) }
}

#[inline(always)]
fn send(hit: &Hit, scratch: &mut Scratch, urgent: bool) {
    let event = scratch.head.event;
    let is_block = event.tag == Tag::Alloc as u8;
    if is_block && event.walk_end == WalkEnd::Nested as u8 {
        return;
    }
    let name = &raw mut scratch.head.thread_name;
    // SAFETY: the buffer has that length.
    unsafe { generated::bpf_get_current_comm(name.cast(), 16) };
    let words = (scratch.count + 2 * scratch.head.interpreted).min(MOST_WORDS as u64);
    let length = size_of::<Allocation>() as u64 + 8 * words;
    if is_block {
        hit.count_in_filter(event.address, FILTER_STEP);
    }
    let (ring, flags) = ((&raw const EVENTS).cast_mut(), ring::wakeup(hit.global, urgent));
    // SAFETY: `frames` follows `head`, and `length` covers no more than the two.
    let error = unsafe {
        generated::bpf_ringbuf_output(ring.cast(), (&raw mut scratch.head).cast(), length, flags)
    };
    if error != 0 {
        lose(hit, Loss::Allocation, scratch.head.detail);
        if is_block {
            hit.count_in_filter(event.address, u64::MAX);
        }
    }
}

#[inline(always)]
fn unwind_frames(scratch: &mut Scratch) -> i64 {
    // Written out, as the verifier would follow a loop's every round apart.
    let goes_on = unwind_frame(scratch) == CONTINUE
        && unwind_frame(scratch) == CONTINUE
        && unwind_frame(scratch) == CONTINUE;
    if goes_on { unwind_frame(scratch) } else { STOP }
}

#[inline(always)]
fn unwind_frame(scratch: &mut Scratch) -> i64 {
    let Scratch { count, depth, address_mask, stack, head, frames, .. } = scratch;
    if *count >= *depth || *count >= MAX_DEPTH as u64 {
        return STOP;
    }
    let key = RuleSet::key(head.code_epoch, head.registers.pc);
    // An `Option` would leave a register unset, which the verifier refuses even to see stored.
    let rule = RULES.get(RuleSet::index(key)).and_then(|set| set.find(key));
    let rule = rule.unwrap_or(Rule::plain(RuleKind::Missing));
    if rule.is(RuleKind::Invalid) {
        return STOP;
    }
    frames[*count as usize % MAX_DEPTH] = head.registers.pc;
    *count += 1;
    if rule.is(RuleKind::Missing) {
        head.event.walk_end = WalkEnd::Miss as u8;
        return STOP;
    }
    if *count + 2 <= MAX_DEPTH as u64
        && let Some([what, place]) = rule.notes(&head.registers, |address| stack.read(address))
    {
        frames[*count as usize % MAX_DEPTH] = what;
        frames[(*count + 1) as usize % MAX_DEPTH] = place;
        (*count, *depth) = (*count + 2, *depth + 2);
    }
    let read = |address| Some(stack.read(address)).filter(|&word| word != 0);
    match rule.step(&mut head.registers, read) {
        Ok(()) => {
            head.registers.pc &= if IS_AARCH64 { *address_mask } else { u64::MAX };
            CONTINUE
        }
        Err(end) => {
            head.event.walk_end = end as u8;
            STOP
        }
    }
}

#[inline(always)]
fn copy_stack(scratch: &mut &mut Scratch, most_pages: u32) {
    let sp = scratch.head.registers.sp;
    // A lazily read `bp` lies below the copy.
    if scratch.head.registers.bp_saved_at != 0 {
        scratch.head.registers.bp = read_word(scratch.head.registers.bp_saved_at).unwrap_or(0);
        scratch.head.registers.bp_saved_at = 0;
    }
    (scratch.next_page, scratch.pages_left) = (sp & !(PAGE - 1), most_pages.into());
    find_stack_top(scratch);
    repeat!(scratch, MOST_PAGES, copy_page, copy_all, copy_once);
}

#[inline(always)]
fn copy_page(scratch: &mut Scratch) -> i64 {
    let (address, top) = (scratch.next_page, scratch.stack_top);
    if top != 0 && address >= top || scratch.pages_left == 0 {
        return STOP;
    }
    (scratch.next_page, scratch.pages_left) = (address + PAGE, scratch.pages_left - 1);
    // A large frame may have pages that were never touched, so within the stack's known bounds
    // a page that can't be read isn't its end. Nor is it where they are never known.
    if read_word(address).is_none() {
        return if top == 0 && FINDS_TOP { STOP } else { CONTINUE };
    }
    let Some(mut entry) = EVENTS.reserve::<StackPage>(0) else { return STOP };
    let page = entry.as_mut_ptr();
    // SAFETY: the entry has room for a `StackPage`. A read that fails leaves zeros.
    unsafe {
        (&raw mut (*page).event).write(scratch.head.event);
        (*page).event.tag = Tag::StackPage as u8;
        ((*page).event.address, (*page).event.size) = (address, scratch.head.event.tag.into());
        let bytes = (&raw mut (*page).bytes).cast();
        generated::bpf_probe_read_user(bytes, PAGE_SIZE as u32, address as *const c_void);
    }
    entry.submit(BPF_RB_NO_WAKEUP.into());
    CONTINUE
}
