use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::arch::code::sample::{BASE, Function};

/// Each listing follows a call, which is the `nop`.
fn passed(listing: &str, frame_pointer: bool) -> Option<usize> {
    passes_back(&Function::new(&format!("90\n{listing}")), BASE + 1, 0, frame_pointer)
}

#[test]
fn a_block_may_be_checked_filled_and_offset_on_its_way() {
    let listing = "48 85 c0       ; test rax, rax
                   74 0f          ; je out
                   48 89 c3       ; mov rbx, rax
                   48 89 00       ; mov [rax], rax
                   e8 00 00 00 00 ; call fill
                   48 8d 43 10    ; lea rax, [rbx+16]
                   c3             ; out: ret";
    assert_eq!(passed(listing, false), Some(0));
    assert_eq!(passed("48 89 c2 31 c0 c3 ; mov rdx, rax / xor eax, eax / ret", false), Some(1));
}

#[test]
fn a_block_that_is_kept_or_dropped_is_not_passed_back() {
    for listing in [
        "48 89 03 c3                ; mov [rbx], rax",
        "66 48 0f 6e c0 0f 11 03 c3 ; movq xmm0, rax / movups [rbx], xmm0",
        "e8 00 00 00 00 c3          ; call other",
        "48 8b 00 c3                ; mov rax, [rax]",
    ] {
        assert_eq!(passed(listing, false), None, "{listing}");
    }
}

#[test]
fn rbp_leads_to_locals_only_as_a_frame_pointer() {
    let listing = "48 89 45 f8 ; mov [rbp-8], rax
                   31 c0       ; xor eax, eax
                   48 8b 45 f8 ; mov rax, [rbp-8]
                   c9 c3       ; leave, ret";
    assert_eq!((passed(listing, true), passed(listing, false)), (Some(0), None));
}

#[test]
fn a_status_or_an_ignored_result_is_no_use_of_a_block() {
    let uses = |listing| uses_result(&Function::new(&format!("90 {listing}")), BASE, 0);
    assert!(uses("31 f6 48 89 c7 ; xor esi, esi / mov rdi, rax"));
    assert!(!uses("85 c0 48 89 c7 ; test eax, eax") && !uses("5b c3 ; pop rbx / ret"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn nothing_is_passed_back_once_it_has_been_stored(bytes in prop::collection::vec(any::<u8>(), 0..40)) {
        let after = |start: &[u8]| passes_back(&Function([start, &bytes].concat()), BASE + 1, 0, false);
        prop_assert!(after(&[0x90]).is_none_or(|word| word < RESULTS));
        prop_assert_eq!(after(&[0x90, 0x48, 0x89, 0x03]), None);
    }
}
