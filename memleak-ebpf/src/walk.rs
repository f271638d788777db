//! Walks the stack by the daemon's rules, and sends an allocation with its return addresses.
//!
//! Where a rule is missing, the rest of the stack is copied for the daemon to unwind.

use core::ffi::c_void;

use aya_ebpf::{bindings::BPF_RB_NO_WAKEUP, helpers::generated, macros::map, maps::PerCpuArray};
use memleak_common::{
    Allocation, Cost, Event, FILTER_STEP, Loss, MAX_DEPTH, PAGE_SIZE, Registers, RuleKind, RuleSet,
    StackPage, Tag, WalkEnd,
};

use crate::{
    call::{Hit, read_word},
    interpreter,
    maps::{self, EVENTS, RULES},
    ring,
    scratch::{CONTINUE, MOST_WORDS, STOP, Scratch, find_stack_top, repeat},
};

/// A program can be preempted, so each CPU has room for a few events at once.
const SCRATCH_SLOTS: u32 = 4;
const PAGE: u64 = PAGE_SIZE as u64;
/// Where the kernel guards against speculation, a call costs more than a frame does.
const FRAMES_A_ROUND: usize = 4;

#[map]
static SCRATCH: PerCpuArray<Scratch> = PerCpuArray::with_max_entries(SCRATCH_SLOTS, 0);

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
    // The end of the ring is kept for frees.
    if fullness >= 14 {
        return hit.lose(Loss::Allocation);
    }
    let Some(mut scratch) = claim() else { return hit.lose(Loss::Call) };
    scratch.count = 0;
    scratch.stack.clear();
    scratch.head.event = outcome.event;
    scratch.head.event.walk_end = WalkEnd::Cut as u8;
    scratch.head.time = outcome.time;
    scratch.head.detail = outcome.detail;
    scratch.head.code_epoch = hit.target.code_epoch.get();
    scratch.head.registers = outcome.caller;
    scratch.depth = hit.target.depth.get();
    repeat((MAX_DEPTH / FRAMES_A_ROUND) as u32, unwind_frames, &mut scratch);
    hit.charge(Cost::Record, 1);
    let reads = interpreter::walk(hit, &mut scratch);
    hit.charge(Cost::Frame, scratch.count + reads);

    let missed = scratch.head.event.walk_end == WalkEnd::Miss as u8;
    if missed && fullness < 8 {
        copy_stack(&mut scratch, if fullness < 2 { 32 } else { 8 });
        let pages = scratch.next_page.wrapping_sub(scratch.head.registers.sp) / PAGE;
        hit.charge(Cost::Record, 2 * (pages + 1));
    }
    send(hit, scratch, missed || fullness > 0);
    scratch.busy.set(0);
}

#[inline(always)]
fn claim() -> Option<&'static mut Scratch> {
    (0..SCRATCH_SLOTS).find_map(|slot| {
        // SAFETY: the pointer is into this CPU's map value, and `busy` makes its use exclusive.
        let scratch = unsafe { &mut *SCRATCH.get_ptr_mut(slot)? };
        (maps::swap(&scratch.busy, 1) == 0).then_some(scratch)
    })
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
        hit.lose(Loss::Allocation);
        if is_block {
            hit.count_in_filter(event.address, u64::MAX);
        }
    }
}

extern "C" fn unwind_frames(_: u64, scratch: &mut &mut Scratch) -> i64 {
    // Written out, as the verifier would follow a loop's every round apart.
    let scratch = &mut **scratch;
    let goes_on = unwind_frame(scratch) == CONTINUE
        && unwind_frame(scratch) == CONTINUE
        && unwind_frame(scratch) == CONTINUE;
    if goes_on { unwind_frame(scratch) } else { STOP }
}

#[inline(always)]
fn unwind_frame(scratch: &mut Scratch) -> i64 {
    let Scratch { count, depth, stack, head, frames, .. } = scratch;
    if *count >= *depth || *count >= MAX_DEPTH as u64 {
        return STOP;
    }
    let key = RuleSet::key(head.code_epoch, head.registers.pc);
    let rule = RULES.get(RuleSet::index(key)).and_then(|set| set.find(key));
    if rule.is_some_and(|rule| rule.is(RuleKind::Invalid)) {
        return STOP;
    }
    frames[*count as usize % MAX_DEPTH] = head.registers.pc;
    *count += 1;
    if let Some(rule) = rule
        && *count + 2 <= MAX_DEPTH as u64
        && let Some([what, place]) = rule.notes(&head.registers, |address| stack.read(address))
    {
        frames[*count as usize % MAX_DEPTH] = what;
        frames[(*count + 1) as usize % MAX_DEPTH] = place;
        (*count, *depth) = (*count + 2, *depth + 2);
    }
    let read = |address| Some(stack.read(address)).filter(|&word| word != 0);
    match rule.ok_or(WalkEnd::Miss).and_then(|rule| rule.step(&mut head.registers, read)) {
        Ok(()) => CONTINUE,
        Err(end) => {
            head.event.walk_end = end as u8;
            STOP
        }
    }
}

#[inline(always)]
fn copy_stack(scratch: &mut &mut Scratch, most_pages: u32) {
    let sp = scratch.head.registers.sp;
    // A lazily read `rbp` lies below the copy.
    if scratch.head.registers.bp_saved_at != 0 {
        scratch.head.registers.bp = read_word(scratch.head.registers.bp_saved_at).unwrap_or(0);
        scratch.head.registers.bp_saved_at = 0;
    }
    scratch.next_page = sp & !(PAGE - 1);
    find_stack_top(scratch);
    repeat(most_pages, copy_page, scratch);
}

extern "C" fn copy_page(_: u64, scratch: &mut &mut Scratch) -> i64 {
    let (address, top) = (scratch.next_page, scratch.stack_top);
    if top != 0 && address >= top {
        return STOP;
    }
    scratch.next_page += PAGE;
    // A large frame may have pages that were never touched, so within the stack's known bounds
    // a page that can't be read isn't its end.
    if read_word(address).is_none() {
        return if top == 0 { STOP } else { CONTINUE };
    }
    let Some(mut entry) = EVENTS.reserve::<StackPage>(0) else { return STOP };
    let page = entry.as_mut_ptr();
    // SAFETY: the entry has room for a `StackPage`. A read that fails leaves zeros.
    unsafe {
        (&raw mut (*page).event).write(scratch.head.event);
        (*page).event.tag = Tag::StackPage as u8;
        (*page).event.address = address;
        let bytes = (&raw mut (*page).bytes).cast();
        generated::bpf_probe_read_user(bytes, PAGE_SIZE as u32, address as *const c_void);
    }
    entry.submit(BPF_RB_NO_WAKEUP.into());
    CONTINUE
}
