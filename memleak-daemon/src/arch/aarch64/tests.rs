use std::{collections::BTreeSet, ops::Range, process::Command};

use memleak_common::{Rule, RuleKind};
use proptest::prelude::*;

use super::{ISA, word::x};
use crate::arch::{
    analysis::*,
    code::{Callee, Code, Needs, Referent, sample::BASE},
    instruction::{Flow, Probing, SP, Value, bit},
    isa::Isa,
};

/// One function at [`BASE`].
struct Function(Vec<u8>);

/// Parses lines of `hex words ; disassembly`.
fn function(listing: &str) -> Function {
    let hex = listing.lines().flat_map(|line| line.split(';').next().unwrap().split_whitespace());
    Function(hex.flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_le_bytes()).collect())
}

impl Code for Function {
    fn isa(&self) -> &'static Isa {
        &ISA
    }

    fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.0.get(address.checked_sub(BASE)? as usize..)
    }

    fn bounds(&self, address: u64) -> Option<Range<u64>> {
        Some(BASE..BASE + self.0.len() as u64).filter(|bounds| bounds.contains(&address))
    }
}

/// The probe's distance from the entry, whether it is emulated, and the first argument's register.
fn place(listing: &str, return_address: bool) -> Option<(u64, bool, u8)> {
    let (code, needs) = (function(listing), Needs { arguments: &[0], return_address });
    let found = at_emulated(&code, BASE, &follow(&code, BASE, &BTreeSet::new()), &needs);
    let found = found.or_else(|| at_symbol(&code, BASE, &needs))?;
    Some((found.address - BASE, found.emulated, found.registers[0]))
}

#[test]
fn a_return_probe_comes_before_the_link_register_is_saved_or_signed() {
    let saves = "d503245f a9be7bfd ; bti c / stp x29, x30, [sp, -32]!
                 aa0003f3 52800000 ; mov x19, x0 / mov w0, 0
                 b4000033 d65f03c0 ; cbz x19 / ret";
    assert_eq!(place(saves, false), Some((16, true, x(19))));
    assert_eq!(place(saves, true), Some((0, false, x(0))));
    let signs = "d503233f b4000020 d65f03c0 ; paciasp / cbz x0 / ret";
    assert_eq!([true, false].map(|it| place(signs, it).unwrap().0), [0, 4]);
}

#[test]
fn no_probe_goes_on_or_after_what_a_trap_would_break() {
    assert_eq!(place("c85ffc41 b5000021 d65f03c0 ; ldaxr x1, [x2] / cbnz / ret", false), None);
    assert_eq!(place("58000001 d65f03c0 ; ldr x1, a literal / ret", false), None);
    let ways_out = |listing| {
        let code = function(listing);
        let all = exits(&code, &follow(&code, BASE, &BTreeSet::new()), |_| true)?;
        Some(Vec::from_iter(all.iter().map(|it| (it.address - BASE, it.emulated))))
    };
    assert_eq!(ways_out("b4000020 d65f03c0 ; cbz / ret"), Some(vec![(4, true)]));
    assert_eq!(ways_out("b4000020 d65f0bff ; cbz / retaa"), None);
}

const WRAPPER: &str = "
    52800600 94000400          ; mov w0, 48 / bl 0x2004
    f900001f aa0003f4 d2800020 ; str xzr, [x0] / mov x20, x0 / mov x0, 1
    b0000008 f9400908 d63f0100 ; adrp x8, 0x2000 / ldr x8, [x8, 16] / blr x8
    91004280                   ; add x0, x20, 16
    a94153f3 a8c37bfd          ; ldp x19, x20, [sp, 16] / ldp x29, x30, [sp], 48
    d50323bf d65f03c0          ; autiasp / ret";

#[test]
fn a_call_has_its_callee_its_size_and_a_place_for_its_result() {
    let code = function(WRAPPER);
    let listing = list(&code, code.bounds(BASE).unwrap()).unwrap();
    let calls = Vec::from_iter(listing.calls.iter().map(|it| (it.callee, it.arguments[0])));
    assert_eq!(calls, [(Callee::At(0x2004), Some(48)), (Callee::InSlot(0x2010), Some(1))]);
    let (landing, _) = after_call(&code, &listing, &listing.calls[0]).unwrap();
    assert_eq!((landing.address - BASE, landing.emulated, landing.registers[0]), (20, true, x(20)));
    let found = Vec::from_iter(references(&ISA, &code.0, BASE));
    assert_eq!(found, [(BASE + 4, 0x2004), (BASE + 20, 0x2010)]);
}

#[test]
fn a_block_is_passed_back_unless_it_is_stored() {
    assert_eq!(passes_back(&function(WRAPPER), BASE + 8, 0, false), Some(0));
    // str, stlr, stp, and fmov with str, each to [x19].
    for store in ["f9000260", "c89ffe60", "a9000261", "9e670000 3d800260"] {
        let code = function(&WRAPPER.replace("f900001f", store));
        assert_eq!(passes_back(&code, BASE + 8, 0, false), None, "{store}");
    }
}

#[test]
fn an_epilogue_gives_the_rule() {
    let code = function(WRAPPER);
    assert_eq!(rule_after(&code, BASE + 8), Some(Rule::new(RuleKind::Sp, 48, -40, -48)));
    assert_eq!(rule_after(&code, BASE + 48), Some(crate::arch::rule_at_entry(&ISA)));
    assert_eq!(rule_after(&function("d2801168 d4000001"), BASE), Some(ISA.signal_rule));
}

#[test]
fn a_plt_entry_is_one_jump_through_its_slot() {
    let code = function("d503245f b0000010 f9400e11 91006210 d61f0220");
    assert_eq!(stub_at(&code, BASE), Some(BASE + 20));
    let calls = list(&code, BASE..BASE + 20).unwrap().calls;
    assert_eq!((calls[0].callee, calls[0].is_jump), (Callee::InSlot(0x2018), true));
}

#[test]
fn a_birth_is_found_at_the_test_that_skips_the_hook() {
    let code =
        function("34000068 91004260 94000400 d65f03c0 ; cbz w8 / add x0, x19, 16 / bl / ret");
    let found = births(&code, BASE..BASE + 16, &Hook::of(&code, BASE, 0).unwrap());
    assert_eq!((found[0].address, found[0].object), (BASE, Referent::Register(x(19), 16)));
}

/// The registers that objdump's text says an instruction changes, of those that it can tell.
fn changed(mnemonic: &str, operands: &str) -> u64 {
    let register = |name: &str| match name.trim_matches([' ', '[', ']', '!']) {
        "sp" => Some(SP),
        name => name.strip_prefix(['x', 'w'])?.parse().ok().map(x),
    };
    let is_any = |starts: &[&str]| starts.iter().any(|start| mnemonic.starts_with(start));
    let named = match () {
        () if is_any(&["ldp"]) => 2,
        () if is_any(&["st", "cmp", "cmn", "ccm", "tst", "cb", "tb", "br", "blr", "ret"]) => 0,
        () => 1,
    };
    let is_indexed = operands.ends_with("]!") || operands.contains("], ") && is_any(&["ld", "st"]);
    let base = operands.split(',').find(|it| it.trim().starts_with('[')).filter(|_| is_indexed);
    operands
        .split(',')
        .take(named)
        .chain(base)
        .filter_map(register)
        .fold(0, |set, it| set | bit(it))
}

#[test]
fn debians_libraries_decode_as_objdump_has_them() {
    let libraries = ["libc.so.6", "libm.so.6"].map(|it| format!("/usr/aarch64-linux-gnu/lib/{it}"));
    let dump = Command::new("aarch64-linux-gnu-objdump").arg("-d").args(libraries).output();
    let dump = String::from_utf8(dump.expect("run `cargo xtask setup`").stdout).unwrap();
    let (mut all, mut barred) = (0, 0);
    for line in dump.lines() {
        let [address, word, mnemonic, ref rest @ ..] = Vec::from_iter(line.split('\t'))[..] else {
            continue;
        };
        let hex = |text: &str| u64::from_str_radix(text.trim_matches([' ', ':']), 16).unwrap();
        let operands = rest.first().copied().unwrap_or_default().trim();
        let it = (ISA.decode)(&hex(word).to_le_bytes()[..4], hex(address));
        all += 1;
        let Some(it) = it.filter(|it| it.probing != Probing::Barred) else {
            barred += 1;
            continue;
        };
        let link =
            if mnemonic.starts_with("bl") || mnemonic.starts_with("pac") { bit(x(30)) } else { 0 };
        assert_eq!(it.writes as u32, (changed(mnemonic, operands) | link) as u32, "{line}");
        let target = || hex(operands.split(" <").next().unwrap().rsplit(' ').next().unwrap());
        match mnemonic.split('.').next().unwrap() {
            "b" | "cbz" | "cbnz" | "tbz" | "tbnz" => {
                assert_eq!(it.jump_target(), Some(target()), "{line}")
            }
            "bl" => assert_eq!(it.flow, Flow::Call(Value::Constant(target())), "{line}"),
            "br" | "blr" | "ret" => assert!(it.flow != Flow::Next && it.is_emulated(), "{line}"),
            "adr" | "adrp" => assert_eq!(it.moves[0].unwrap().1, Value::Near(target()), "{line}"),
            _ => assert_eq!((it.flow, it.probing), (Flow::Next, Probing::Plain), "{line}"),
        }
    }
    assert!(all > 200_000 && barred * 50 < all, "{barred} of {all}");
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 4000, ..crate::seeded() })]

    #[test]
    fn any_words_get_only_a_probe_that_the_kernel_takes(words in prop::collection::vec(any::<u32>(), 1..8)) {
        let listing = String::from_iter(words.iter().map(|word| format!("{word:x} "))) + "d65f03c0";
        let code = function(&listing);
        rule_after(&code, BASE);
        passes_back(&code, BASE + 4, 0, false);
        if let Some((distance, ..)) = place(&listing, true) {
            let decode = |at: u64| (ISA.decode)(code.code_at(BASE + at).unwrap(), BASE + at).unwrap();
            let mut before = (0..distance).step_by(4).map(decode);
            prop_assert!(decode(distance).probing != Probing::Barred);
            prop_assert!(before.all(|it| it.flow == Flow::Next && it.writes & (bit(SP) | bit(x(30))) == 0));
        }
    }
}
