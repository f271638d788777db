//! Follows a function's machine code from its entry, through its jumps.

use std::collections::BTreeSet;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};

use crate::arch::code::{Body, Code};

/// The most instructions followed from one entry.
const MAX_INSTRUCTIONS: usize = 20_000;

pub(super) fn decode(code: &impl Code, address: u64) -> Option<Instruction> {
    let bytes = code.code_at(address)?;
    let bytes = &bytes[..bytes.len().min(15)];
    let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    (!instruction.is_invalid()).then_some(instruction)
}

/// Follows the code from `entry`, but not into other `entries`.
pub fn follow(code: &impl Code, entry: u64, entries: &BTreeSet<u64>) -> Body {
    let mut body =
        Body { decoded: true, bounded: true, edges: vec![(None, entry)], ..Body::default() };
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
            let Some(instruction) = decode(code, address).filter(|_| seen.len() < MAX_INSTRUCTIONS)
            else {
                body.decoded = false;
                break;
            };
            address = instruction.next_ip();
            let flow = instruction.flow_control();
            if matches!(flow, FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch) {
                body.jump_targets.insert(instruction.near_branch_target());
                body.edges.push((Some(instruction.ip()), instruction.near_branch_target()));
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
                    let own = slot.map(|slot| code.import(slot));
                    body.leaves |= own == Some(None);
                    body.computes_jumps |= own.is_none();
                    body.edges.extend(own.flatten().map(|to| (None, to)));
                    queue.extend(own.flatten());
                }
                FlowControl::UnconditionalBranch
                | FlowControl::Exception
                | FlowControl::Interrupt => {}
                FlowControl::Next => continue,
                _ => {
                    let jump = (flow == FlowControl::ConditionalBranch).then(|| instruction.ip());
                    body.edges.push((jump, address));
                    continue;
                }
            }
            break;
        }
        if address != start {
            body.ranges.push(bounds.unwrap_or(start..address));
        }
    }
    body
}
