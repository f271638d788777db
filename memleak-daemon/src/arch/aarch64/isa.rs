//! Arm's procedure call standard, and Linux's conventions.

use gimli::AArch64;
use memleak_common::Rule;

use super::{
    calls, decode,
    word::{FRAME_POINTER, LINK, x},
};
use crate::arch::{
    instruction::bit,
    isa::Isa,
    stopped::{Doing, Stopped},
};

/// Where a signal's frame has `x0`: past a `siginfo_t`, the start of a `ucontext_t` and an address.
const SAVED: i64 = 128 + 176 + 8;
const SYSTEM_CALL: u32 = 0xd400_0001;

pub static ISA: Isa = Isa {
    name: "arm64",
    elf_machine: object::elf::EM_AARCH64,
    decode: decode::decode,
    transfers: calls::transfers,
    loads: calls::loads,
    // `bti` can come first.
    stub_leads: &[0, 4],
    arguments: [x(0), x(1), x(2), x(3), x(4), x(5)],
    results: [x(0), x(1)],
    preserved: (2 * bit(x(28)) - bit(x(19))) | bit(FRAME_POINTER),
    frame_pointer: FRAME_POINTER,
    link: Some(LINK),
    registers: 31,
    has_tags: true,
    dwarf_stack_pointer: AArch64::SP,
    dwarf_frame_pointer: AArch64::X29,
    dwarf_return_address: AArch64::X30,
    // `mov x8, 139; svc 0`.
    signal_return: &[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4],
    signal_rule: Rule::signal(SAVED + 8 * 31, SAVED + 8 * 29),
    red_zone: 0,
    control_block: 2304,
    tls_above: Some(16),
    stopped,
};

/// Reads a `user_pt_regs`. The thread pointer is in a set of its own.
fn stopped(words: &[u64]) -> Option<Stopped> {
    let (x, &[stack_pointer, pc]) = (words.get(..31)?, words.get(31..)?.first_chunk()?);
    Some(Stopped {
        stack_pointer,
        thread_pointer: 0,
        // brk, madvise, mmap, mremap and munmap.
        system_call: Doing::of(x[8], [93, 94], [214, 233, 222, 216, 215]),
        // The kernel forgets a call that a stop has interrupted, and goes back to its instruction.
        proof: Some((SYSTEM_CALL, [pc.wrapping_sub(4), pc])),
        argument: x[0],
        result: x[0],
        preserved: x[19..30].to_vec(),
        scratch: [&x[..19], &x[30..]].concat(),
    })
}
