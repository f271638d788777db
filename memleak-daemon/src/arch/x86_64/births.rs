//! Finds the places at which an interpreter would tell a hook of a new object.
//!
//! The hook is off, so its call never runs. But the jump that skips it does, and the code between
//! the two shows where the object is by then.

use std::ops::Range;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind,
    Register,
};

use super::{
    flow::decode,
    listing::{LONGEST_FUNCTION, list},
    passing::writes,
    placement::{copy, is_emulated},
};
use crate::arch::code::{Birth, Code, Referent};

/// The most instructions from the jump to the hook's call.
const FURTHEST: usize = 24;

/// How the hook's call is told from any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    At(u64),
    /// It goes through a pointer, with zero for its second argument. Its third is read from this
    /// address, which is at that offset in the runtime's state.
    Given(u64, u64),
}

/// A call, and what led up to it.
struct Approach {
    /// `None` if it goes through a register.
    to: Option<u64>,
    first: Option<Referent>,
    second_is_zero: bool,
    /// Where the third argument was read: at an address, or at an offset from some register.
    third: Option<(bool, u64)>,
}

impl Hook {
    /// Learns it from a function that does nothing else. `state` is the runtime's.
    pub fn of(code: &impl Code, function: u64, state: u64) -> Option<Self> {
        let jump = instructions(code, code.bounds(function)?).find(is_test)?;
        let call = approach(code, if_set(&jump))?;
        Some(match (call.to, call.third) {
            (Some(to), _) => Self::At(to),
            (None, Some((true, address))) => Self::Given(address, address.wrapping_sub(state)),
            (None, Some((false, offset))) => Self::Given(state.wrapping_add(offset), offset),
            (None, None) => return None,
        })
    }

    fn is(&self, call: &Approach) -> bool {
        match *self {
            Self::At(address) => call.to == Some(address),
            Self::Given(address, offset) => {
                let is_given = [(true, address), (false, offset)].map(Some).contains(&call.third);
                call.to.is_none() && call.second_is_zero && is_given
            }
        }
    }
}

/// Those in one function. Each is an instruction that the kernel emulates.
pub fn births(code: &impl Code, function: Range<u64>, hook: &Hook) -> Vec<Birth> {
    let each = |jump: Instruction| {
        let start = Some(if_set(&jump)).filter(|&start| may_call(code, start, hook))?;
        let call = approach(code, start).filter(|call| hook.is(call))?;
        is_emulated(code, &jump).then_some(Birth { address: jump.ip(), object: call.first? })
    };
    let mut found: Vec<_> =
        instructions(code, function.clone()).filter(is_test).filter_map(each).collect();
    // Only a function that decodes as a whole is sure to have its instructions there.
    if !found.is_empty() && list(code, function).is_none() {
        found.clear();
    }
    found
}

/// Where the direct jumps go that leave a function.
pub fn jumps_out(code: &impl Code, function: Range<u64>) -> Vec<u64> {
    let jumps = instructions(code, function.clone()).filter(|it| !it.is_call_near());
    let targets = jumps.map(|it| it.near_branch_target());
    targets.filter(|to| *to != 0 && !function.contains(to)).collect()
}

fn instructions(code: &impl Code, bounds: Range<u64>) -> impl Iterator<Item = Instruction> {
    let length = bounds.end.saturating_sub(bounds.start).min(LONGEST_FUNCTION) as usize;
    let bytes = code.code_at(bounds.start).and_then(|bytes| bytes.get(..length));
    Decoder::with_ip(64, bytes.unwrap_or_default(), bounds.start, DecoderOptions::NONE).into_iter()
}

fn is_test(jump: &Instruction) -> bool {
    matches!(jump.mnemonic(), Mnemonic::Je | Mnemonic::Jne)
}

/// Where a jump leads if what it tests is not zero.
fn if_set(jump: &Instruction) -> u64 {
    if jump.mnemonic() == Mnemonic::Jne { jump.near_branch_target() } else { jump.next_ip() }
}

/// The instructions from `start` to the first that calls, branches or returns.
fn run(code: &impl Code, start: u64) -> impl Iterator<Item = Instruction> {
    let next = |last: &Instruction| match last.flow_control() {
        FlowControl::Next => decode(code, last.next_ip()),
        FlowControl::UnconditionalBranch => decode(code, last.near_branch_target()),
        _ => None,
    };
    std::iter::successors(decode(code, start), next).take(FURTHEST)
}

/// It spares most jumps the following of registers.
fn may_call(code: &impl Code, start: u64, hook: &Hook) -> bool {
    run(code, start).last().is_some_and(|last| match *hook {
        Hook::At(address) => last.near_branch_target() == address,
        Hook::Given(..) => last.is_call_near_indirect() || last.is_jmp_near_indirect(),
    })
}

fn approach(code: &impl Code, start: u64) -> Option<Approach> {
    let mut values: [_; 16] =
        std::array::from_fn(|number| Some(Referent::Register(number as u8, 0)));
    let (mut second_is_zero, mut third, mut stack_is_same) = (false, None, true);
    let mut stored = Vec::new();
    let mut factory = InstructionInfoFactory::new();
    for it in run(code, start) {
        let first = values[Register::RDI.number()];
        match it.flow_control() {
            FlowControl::Call => {
                return Some(Approach {
                    to: Some(it.near_branch_target()),
                    first,
                    second_is_zero,
                    third,
                });
            }
            FlowControl::IndirectCall | FlowControl::IndirectBranch => {
                return Some(Approach { to: None, first, second_is_zero, third });
            }
            _ => {}
        }
        let (to, base, offset) = (it.op0_register(), it.memory_base(), it.memory_displacement64());
        let is_plain = it.op1_kind() == OpKind::Memory && it.memory_index() == Register::None;
        let loads = it.mnemonic() == Mnemonic::Mov && is_plain && to.is_gpr64();
        let value = match it.mnemonic() {
            _ if loads && base == Register::RSP && stack_is_same && !stored.contains(&offset) => {
                Some(Referent::Stacked(offset))
            }
            Mnemonic::Lea if is_plain && base.is_gpr64() && base != Register::RSP => {
                match values[base.number()] {
                    Some(Referent::Register(number, 0)) => Some(Referent::Register(number, offset)),
                    _ => None,
                }
            }
            _ => copy(&it)
                .filter(|&(_, from)| from != Register::RSP.number())
                .and_then(|(_, from)| values[from]),
        };
        let info = factory.info(&it);
        for used in info.used_registers().iter().filter(|used| writes(used.access())) {
            let register = used.register().full_register();
            match register {
                Register::RSP => stack_is_same = false,
                Register::RSI => {
                    second_is_zero = it.mnemonic() == Mnemonic::Xor && to == it.op1_register()
                }
                Register::RDX => third = loads.then_some((!base.is_gpr64(), offset)),
                _ => {}
            }
            if register.is_gpr64() {
                values[register.number()] = value.filter(|_| register == to);
            }
        }
        // What is stored on the way may be loaded back, and was not there at the jump.
        if it.op0_kind() == OpKind::Memory && base == Register::RSP && stack_is_same {
            stored.push(offset);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::arch::code::sample::{BASE, Function};

    fn objects(listing: &str, hook: Hook) -> Vec<(u64, Referent)> {
        let code = Function::new(listing);
        let found = births(&code, code.bounds(BASE).unwrap(), &hook);
        found.iter().map(|birth| (birth.address - BASE, birth.object)).collect()
    }

    #[test]
    fn the_object_is_what_the_hook_would_be_given() {
        let direct = "85 c0          ; test eax, eax
                      75 01          ; jne .hook
                      c3             ; ret
                      48 8d 7b 10    ; lea rdi, [rbx+16]
                      e8 f2 0f 00 00 ; call 0x2000";
        assert_eq!(Hook::of(&Function::new(direct), BASE, 0), Some(Hook::At(0x2000)));
        assert_eq!(objects(direct, Hook::At(0x2000)), [(2, Referent::Register(3, 16))]);
        assert_eq!(objects(direct, Hook::At(0x3000)), []);
    }

    #[test]
    fn a_death_that_goes_to_the_same_hook_is_no_birth() {
        let with = |second: &str| {
            format!(
                "74 10 ; je .done
                 48 8b 92 50 28 00 00 ; mov rdx, [rdx+0x2850]
                 48 8b 7c 24 18       ; mov rdi, [rsp+24]
                 {second}
                 ff d0 ; call rax
                 c3"
            )
        };
        let hook = Hook::of(&Function::new(&with("31 f6")), BASE, 0x9000).unwrap();
        assert_eq!(hook, Hook::Given(0xb850, 0x2850));
        assert_eq!(objects(&with("31 f6 ; xor esi, esi"), hook), [(0, Referent::Stacked(24))]);
        assert_eq!(objects(&with("89 ce ; mov esi, ecx"), hook), []);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_give_only_conditional_jumps(bytes in prop::collection::vec(any::<u8>(), 1..24)) {
            let code = Function([&[0x74, 0][..], &bytes].concat());
            let hook = Hook::of(&code, BASE, 0).unwrap_or(Hook::At(BASE));
            for birth in births(&code, code.bounds(BASE).unwrap(), &hook) {
                prop_assert!(is_test(&decode(&code, birth.address).unwrap()));
            }
        }
    }
}
