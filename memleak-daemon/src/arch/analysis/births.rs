//! Finds the places at which an interpreter would tell a hook of a new object.
//!
//! The hook is off, so its call never runs. But the jump that skips it does, and the code between
//! the two shows where the object is by then.

use std::ops::Range;

use super::{
    flow::{decode, in_order},
    listing::list,
};
use crate::arch::{
    code::{Birth, Code, Referent},
    instruction::{Base, Flow, IF_ZERO, Instruction, Place, READABLE, SP, UNLESS_ZERO, Value, bit},
};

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
        let call = approach(code, in_order(code, code.bounds(function)?).find_map(if_set)?)?;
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
        let start = if_set(jump).filter(|&start| may_call(code, start, hook))?;
        let call = approach(code, start).filter(|call| hook.is(call))?;
        jump.is_emulated().then_some(Birth { address: jump.address, object: call.first? })
    };
    let mut found: Vec<_> = in_order(code, function.clone()).filter_map(each).collect();
    // Only a function that decodes as a whole is sure to have its instructions there.
    if !found.is_empty() && list(code, function).is_none() {
        found.clear();
    }
    found
}

/// Where the direct jumps go that leave a function.
pub fn jumps_out(code: &impl Code, function: Range<u64>) -> Vec<u64> {
    let targets = in_order(code, function.clone()).filter_map(|it| it.jump_target());
    targets.filter(|to| !function.contains(to)).collect()
}

/// Where a jump that tests for zero leads if it finds something else.
fn if_set(jump: Instruction) -> Option<u64> {
    match jump.flow {
        Flow::Branch { to, condition: Some(UNLESS_ZERO) } => Some(to),
        Flow::Branch { condition: Some(IF_ZERO), .. } => Some(jump.end),
        _ => None,
    }
}

/// The instructions from `start` to the first that calls, branches or returns.
fn run(code: &impl Code, start: u64) -> impl Iterator<Item = Instruction> {
    let next = |last: &Instruction| match last.flow {
        Flow::Next => decode(code, last.end),
        Flow::Jump(Value::Constant(to)) => decode(code, to),
        _ => None,
    };
    std::iter::successors(decode(code, start), next).take(FURTHEST)
}

/// Where a call goes, or a jump that stands for one: `None` within, if that is through a pointer.
fn callee(instruction: &Instruction) -> Option<Option<u64>> {
    match instruction.flow {
        Flow::Call(Value::Constant(to)) => Some(Some(to)),
        Flow::Call(_) | Flow::Jump(_) if instruction.jump_target().is_none() => Some(None),
        _ => None,
    }
}

/// It spares most jumps the following of registers.
fn may_call(code: &impl Code, start: u64, hook: &Hook) -> bool {
    let wanted = if let Hook::At(address) = *hook { Some(address) } else { None };
    run(code, start).last().is_some_and(|last| callee(&last) == Some(wanted))
}

fn approach(code: &impl Code, start: u64) -> Option<Approach> {
    let [first, second, third, ..] = code.isa().arguments;
    let mut values = std::array::from_fn(|number| {
        (READABLE & bit(number as u8) != 0).then_some(Referent::Register(number as u8, 0))
    });
    let mut call = Approach { to: None, first: None, second_is_zero: false, third: None };
    let (mut stored, mut stack_is_same) = (Vec::new(), true);
    for it in run(code, start) {
        if let Some(to) = callee(&it) {
            return Some(Approach { to, first: values[usize::from(first)], ..call });
        }
        it.update(&mut values, |values, value| match value {
            Value::Sum(from, 0) => values[usize::from(from)],
            Value::Sum(from, more) => match values[usize::from(from)]? {
                Referent::Register(number, 0) => Some(Referent::Register(number, more)),
                _ => None,
            },
            Value::Load(at) if stack_is_same => {
                at.from(Base::Register(SP)).filter(|it| !stored.contains(it)).map(Referent::Stacked)
            }
            _ => None,
        });
        stack_is_same &= it.writes & bit(SP) == 0;
        if it.writes & bit(second) != 0 {
            call.second_is_zero = it.value_of(second) == Some(Value::Constant(0));
        }
        if it.writes & bit(third) != 0 {
            call.third = match it.value_of(third) {
                Some(Value::Load(at)) if at.index.is_none() => {
                    Some((!matches!(at.base, Base::Register(_)), at.offset))
                }
                _ => None,
            };
        }
        // What is stored on the way may be loaded back, and was not there at the jump.
        stored.extend(it.moves.iter().flatten().filter_map(|(to, _)| match to {
            Place::Memory(at) if at.base == Base::Register(SP) => Some(at.offset),
            _ => None,
        }));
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
                prop_assert!(if_set(decode(&code, birth.address).unwrap()).is_some());
            }
        }
    }
}
