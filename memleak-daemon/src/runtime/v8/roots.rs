//! V8's records outside its heap: Node's handles, the main thread's stack, and buffers' stores.

use std::ops::RangeInclusive;

use crate::{
    heap::{pages::Pages, reader::Extent},
    target::Backing,
};

/// Handles come in blocks of so many, each of that many bytes, and a short trailer.
const HANDLES: u64 = 256;
const HANDLE_BYTES: u64 = 32;
/// A handle has its object first, and then its place in the block and its state.
const PLACE: u64 = 10;
const STATE: u64 = 11;
const STRONG: u8 = 1;
const STORE_BYTES: RangeInclusive<u64> = 48..=112;

pub fn has_handles(pages: &mut Pages, block: Extent) -> bool {
    let is_numbered =
        |nth: u64| pages.array(block.address + HANDLE_BYTES * nth + PLACE) == Some([nth as u8]);
    (HANDLES * HANDLE_BYTES..2 * HANDLES * HANDLE_BYTES).contains(&block.size)
        && [1, 2, 100, 255].into_iter().all(is_numbered)
}

/// The references of a block's handles that are in use, and not weak.
pub fn strong(pages: &mut Pages, block: u64) -> Vec<u64> {
    let each = |handle: u64| {
        let [state] = pages.array(handle + STATE)?;
        pages.word(handle).filter(|_| state & 3 == STRONG)
    };
    (0..HANDLES).map(|nth| block + HANDLE_BYTES * nth).filter_map(each).collect()
}

/// If a block is a `BackingStore`, the address of its contents. Three lengths follow that, which are
/// equal unless the buffer can be resized.
pub fn stored(pages: &mut Pages, block: Extent) -> Option<u64> {
    let mut word = |nth: u64| pages.word(block.address + 8 * nth);
    let length = STORE_BYTES.contains(&block.size).then(|| word(1))?.filter(|&it| it > 0);
    (length.is_some() && word(2) == length && word(3) == length).then(|| word(0))?
}

/// Any of them may be a reference.
pub fn stack_words(pages: &mut Pages) -> Vec<u64> {
    let stack = pages.mappings().iter().find(|mapping| mapping.backing == Backing::Stack);
    let span = stack
        .map_or(0..0, |it| it.range.start.max(it.range.end.saturating_sub(8 << 20))..it.range.end);
    span.step_by(8).filter_map(|address| pages.word(address)).collect()
}
