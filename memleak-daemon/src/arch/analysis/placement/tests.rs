use std::collections::BTreeSet;

use iced_x86::{FlowControl, Instruction};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::arch::{
    code::sample::{BASE, Function},
    follow,
};

const RDI: u8 = 7;

/// The probe's distance from the entry, and the register that holds the first argument.
fn place(function: &Function, return_address: bool) -> Option<(u64, u8)> {
    let body = follow(function, BASE, &BTreeSet::new());
    let found = at_emulated(function, BASE, &body, &Needs { arguments: &[0], return_address })?;
    Some((found.address - BASE, found.registers[0]))
}

#[test]
fn moves_past_endbr64_and_a_test_to_the_branch() {
    let free = Function::new(
        "f3 0f 1e fa ; endbr64
         48 85 ff    ; test rdi, rdi
         74 02       ; je done
         53          ; push rbx
         5b          ; pop rbx
         c3          ; done: ret",
    );
    assert_eq!(place(&free, true), Some((7, RDI)));
}

#[test]
fn follows_an_argument_to_its_new_register() {
    let function = Function::new(
        "49 89 f9 ; mov r9, rdi
         31 ff    ; xor edi, edi
         53       ; push rbx
         5b c3    ; pop rbx, ret",
    );
    assert_eq!(place(&function, true), Some((5, 9)));
}

#[test]
fn gives_up_on_an_argument_that_is_changed_or_narrowed() {
    for change in
        ["48 83 c7 07 ; add rdi, 7", "89 ff ; mov edi, edi", "40 b7 01 ; mov dil, 1", "aa ; stosb"]
    {
        assert_eq!(place(&Function::new(&format!("{change}\n53 5b c3")), false), None, "{change}");
    }
}

#[test]
fn a_return_probe_needs_the_stack_pointer_unchanged() {
    let function = Function::new(
        "48 83 ec 08 ; sub rsp, 8
         90          ; nop
         58 c3       ; pop rax, ret",
    );
    assert_eq!((place(&function, true), place(&function, false)), (None, Some((4, RDI))));
}

#[test]
fn never_probes_inside_a_loop() {
    let function = Function::new(
        "31 c0 ; xor eax, eax
         ff c0 ; again: inc eax
         75 fc ; jne again
         c3    ; ret",
    );
    assert_eq!(place(&function, false), None);
}

#[test]
fn stops_at_whatever_may_leave_first() {
    for leave in
        ["0f 05 ; syscall", "c3 ; ret", "ff e0 ; jmp rax", "ff d0 ; call rax", "e3 01 ; jrcxz"]
    {
        assert_eq!(place(&Function::new(&format!("{leave}\n53 5b c3")), false), None, "{leave}");
    }
}

#[test]
fn an_operand_that_looks_like_a_push_is_not_one() {
    let function = Function::new(
        "b8 53 55 90 53 ; mov eax, 0x53905553
         c3             ; ret",
    );
    assert_eq!(place(&function, false), None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_placement_is_on_a_boundary_that_nothing_jumps_into(
        mut bytes in prop::collection::vec(any::<u8>(), 0..12),
    ) {
        bytes.extend([0x53, 0x5b, 0xc3].repeat(8));
        let function = Function(bytes);
        if let Some((distance, _)) = place(&function, true) {
            let decoder = iced_x86::Decoder::with_ip(64, &function.0, 0, 0);
            let before: Vec<_> = decoder.into_iter().take_while(|i| i.ip() < distance).collect();
            prop_assert_eq!(before.last().map_or(0, Instruction::next_ip), distance);
            prop_assert!(before.iter().all(|i| i.flow_control() == FlowControl::Next));
            prop_assert!(before.iter().all(|i| i.stack_pointer_increment() == 0));
        }
    }
}
