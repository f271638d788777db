//! Follows a function's machine code from its entry, through its jumps.

use std::{collections::BTreeSet, ops::Range};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};

use super::Elf;

/// The most instructions followed from one entry.
const MAX_INSTRUCTIONS: usize = 20_000;

/// Machine code, by the addresses that its file gives it.
pub trait Code {
    /// The executable bytes from an address on.
    fn code_at(&self, address: u64) -> Option<&[u8]>;

    /// The bounds of the function that holds an address, where they are known.
    fn bounds(&self, address: u64) -> Option<Range<u64>>;

    /// Where a jump through a slot of the global offset table goes, if that is in the same file.
    fn import(&self, _slot: u64) -> Option<u64> {
        None
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        let bytes = self.code_at(address)?;
        let bytes = &bytes[..bytes.len().min(15)];
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }
}

impl Code for Elf {
    fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.code_offset(address).and_then(|_| self.bytes_at(address))
    }

    fn bounds(&self, address: u64) -> Option<Range<u64>> {
        self.function_at(address)
    }

    fn import(&self, slot: u64) -> Option<u64> {
        self.own_imports().get(&slot).copied()
    }
}

/// The code that runs in an entry's own stack frame: its function, and those it jumps to.
#[derive(Debug, Default)]
pub struct Body {
    pub ranges: Vec<Range<u64>>,
    pub jump_targets: BTreeSet<u64>,
    pub returns: Vec<u64>,
    /// It jumps to another entry, or to an address that it computes.
    pub forwards: bool,
    /// All of it decoded, within the limit.
    pub decoded: bool,
    /// All of it lies in functions with known bounds, so no instruction is a guess.
    pub bounded: bool,
}

/// Follows the code from `entry`, but not into other `entries`.
pub fn follow(code: &impl Code, entry: u64, entries: &BTreeSet<u64>) -> Body {
    let mut body = Body { decoded: true, bounded: true, ..Body::default() };
    let (mut seen, mut queue) = (BTreeSet::new(), vec![entry]);
    while let Some(mut address) = queue.pop() {
        let bounds = code.bounds(address);
        body.bounded &= bounds.is_some();
        let start = address;
        // A call that never returns can be a function's last instruction.
        while bounds.as_ref().is_none_or(|bounds| bounds.contains(&address)) {
            if address != entry && entries.contains(&address) {
                body.forwards = true;
                break;
            }
            if !seen.insert(address) {
                break;
            }
            let Some(instruction) = code.decode(address).filter(|_| seen.len() < MAX_INSTRUCTIONS)
            else {
                body.decoded = false;
                break;
            };
            address = instruction.next_ip();
            let flow = instruction.flow_control();
            if matches!(flow, FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch) {
                body.jump_targets.insert(instruction.near_branch_target());
                queue.push(instruction.near_branch_target());
            }
            match flow {
                FlowControl::Return => body.returns.push(instruction.ip()),
                FlowControl::IndirectBranch => {
                    // A library reaches even its own exported functions through the PLT.
                    body.forwards = true;
                    let slot = instruction
                        .is_ip_rel_memory_operand()
                        .then(|| instruction.ip_rel_memory_address());
                    queue.extend(slot.and_then(|slot| code.import(slot)));
                }
                FlowControl::UnconditionalBranch
                | FlowControl::Exception
                | FlowControl::Interrupt => {}
                _ => continue,
            }
            break;
        }
        if address != start {
            body.ranges.push(bounds.unwrap_or(start..address));
        }
    }
    body
}

#[cfg(test)]
pub mod sample {
    use super::*;

    pub const BASE: u64 = 0x1000;

    /// One function at [`BASE`].
    pub struct Function(pub Vec<u8>);

    impl Function {
        /// Parses lines of `hex bytes ; disassembly`.
        pub fn new(listing: &str) -> Self {
            let hex =
                listing.lines().flat_map(|line| line.split(';').next().unwrap().split_whitespace());
            Self(hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect())
        }
    }

    impl Code for Function {
        fn code_at(&self, address: u64) -> Option<&[u8]> {
            self.0.get(address.checked_sub(BASE)? as usize..)
        }

        fn bounds(&self, address: u64) -> Option<Range<u64>> {
            Some(BASE..BASE + self.0.len() as u64).filter(|bounds| bounds.contains(&address))
        }
    }
}
