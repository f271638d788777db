//! PLT entries, and the places that may lead to a function by way of them.

use super::flow::first;
use crate::arch::{code::Code, instruction::Flow, isa::Isa};

/// Where the PLT entry that holds a jump may start.
pub fn stub_starts(code: &impl Code, jump: u64) -> impl Iterator<Item = u64> {
    code.isa().stub_leads.iter().filter_map(move |&before| jump.checked_sub(before))
}

/// Each place that may call, jump to, or load from an address, and that address.
pub fn references<'a>(
    isa: &Isa,
    bytes: &'a [u8],
    start: u64,
) -> impl Iterator<Item = (u64, u64)> + use<'a> {
    (isa.transfers)(bytes, start).map(|it| (it.from, it.to)).chain((isa.loads)(bytes, start))
}

/// The end of the jump that is all there is to the code at an address, as in a PLT entry.
pub fn stub_at(code: &impl Code, start: u64) -> Option<u64> {
    first(code, start).filter(|it| matches!(it.flow, Flow::Jump(_))).map(|jump| jump.end)
}
