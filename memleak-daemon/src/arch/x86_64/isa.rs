//! The System V conventions, and Linux's. Registers have the numbers that instructions give them.

use gimli::X86_64;
use memleak_common::Rule;

use super::{calls, decode};
use crate::arch::{
    instruction::bit,
    isa::Isa,
    stopped::{Doing, Stopped},
};

pub static ISA: Isa = Isa {
    name: "x86-64",
    elf_machine: object::elf::EM_X86_64,
    decode: decode::decode,
    transfers: calls::transfers,
    loads: calls::loads,
    // `bnd` and `endbr64` can come first.
    stub_leads: &[0, 1, 4, 5],
    // rdi, rsi, rdx, rcx, r8 and r9; rax and rdx; rbx, rbp and r12 to r15.
    arguments: [7, 6, 2, 1, 8, 9],
    results: [0, 2],
    preserved: bit(3) | bit(decode::RBP) | 0xf000,
    frame_pointer: decode::RBP,
    link: None,
    registers: 16,
    has_tags: false,
    dwarf_stack_pointer: X86_64::RSP,
    dwarf_frame_pointer: X86_64::RBP,
    dwarf_return_address: X86_64::RA,
    // `mov rax, 15; syscall`, with a `ucontext_t` on top of the stack.
    signal_return: &[0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05],
    signal_rule: Rule::signal(160, 120),
    red_zone: 128,
    control_block: 2304,
    tls_above: None,
    stopped,
};

/// Reads a `user_regs_struct`.
fn stopped(words: &[u64]) -> Option<Stopped> {
    let &[r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi, call] =
        words.first_chunk()?;
    Some(Stopped {
        stack_pointer: *words.get(19)?,
        thread_pointer: *words.get(21)?,
        // brk, madvise, mmap, mremap and munmap.
        system_call: Doing::of(call, [60, 231], [12, 28, 9, 25, 11]),
        proof: None,
        argument: rdi,
        result: rax,
        preserved: vec![rbx, rbp, r12, r13, r14, r15],
        scratch: vec![rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11],
    })
}
