//! Finds calls, jumps and loads by their bytes, which lie at the address `start`.

use super::word::Word;
use crate::arch::instruction::Transfer;

/// How many instructions a compiler is taken to put between an `adrp` and its load.
const FURTHEST_LOAD: usize = 6;

/// The code from each instruction on, and that one's address.
fn places(bytes: &[u8], start: u64) -> impl Iterator<Item = (&[u8], u64)> {
    let offsets = ((start.wrapping_neg() % 4) as usize..bytes.len()).step_by(4);
    offsets.map(move |at| (&bytes[at..], start.wrapping_add(at as u64)))
}

/// The address of the word that an `adrp` and a later `ldr` load together.
fn loaded(bytes: &[u8], address: u64, within: usize) -> Option<u64> {
    let page = Word::at(bytes, 0).filter(|it| it.is(0x9f00_0000, 0x9000_0000))?;
    let mut later = (1..=within).map_while(|nth| Word::at(bytes, nth));
    let load = later.find(|it| it.is(0xffc0_03e0, 0xf940_0000 | page.field(0, 5) << 5))?;
    Some(page.near(address).wrapping_add(8 * u64::from(load.field(10, 12))))
}

/// The slot that a PLT entry jumps through, and the entry's length.
pub fn stub(bytes: &[u8], address: u64) -> Option<(u64, u64)> {
    let slot = loaded(bytes, address, 1)?;
    // `ldr x17, [x16, …]; add x16, x16, …`, perhaps `autia1716` or `autib1716`, and `br x17`.
    let is_signed = Word::at(bytes, 3)?.is(0xffff_ffbf, 0xd503_219f);
    let last = 3 + usize::from(is_signed);
    let is_stub = Word::at(bytes, 1)?.is(0x3ff, 0x211)
        && Word::at(bytes, 2)?.is(0xffc0_03ff, 0x9100_0210)
        && Word::at(bytes, last)? == Word(0xd61f_0220);
    is_stub.then_some((slot, 4 * (last as u64 + 1)))
}

pub fn transfers(bytes: &[u8], start: u64) -> Box<dyn Iterator<Item = Transfer> + '_> {
    Box::new(places(bytes, start).filter_map(|(bytes, from)| {
        let word = Word::at(bytes, 0)?;
        if word.is(0x7c00_0000, 0x1400_0000) {
            let to = word.relative(from, 0, 26);
            return Some(Transfer { from, to, by_slot: false, is_call: word.flag(31) });
        }
        stub(bytes, from).map(|(to, _)| Transfer { from, to, by_slot: true, is_call: false })
    }))
}

pub fn loads(bytes: &[u8], start: u64) -> Box<dyn Iterator<Item = (u64, u64)> + '_> {
    let load = |(bytes, from)| Some((from, loaded(bytes, from, FURTHEST_LOAD)?));
    Box::new(places(bytes, start).filter_map(load))
}
