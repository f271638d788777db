//! Walks the heaps of version 3, by its map of pages.

use super::{
    arenas::Arenas,
    blocks::Blocks,
    map::Map,
    page::{SLICE, TRIES},
};
use crate::{heap::pages::Pages, spans};

/// After so many entries that lead to no sound record, the map is given up.
const MAX_FAULTS: u64 = 1 << 12;

/// `None` if the map is damaged.
pub fn walk(pages: &mut Pages, map: &Map, blocks: &mut Blocks) -> Option<()> {
    let parts = map.parts(pages).or_else(|| {
        pages.remap();
        map.parts(pages)
    })?;
    // The first slice has an entry only so that a null pointer can be freed.
    let (mut arenas, mut cursor, mut faults) = (Arenas::default(), SLICE, 0);
    // The end of the last page, and of the last slice whose record was unsound.
    let (mut given, mut doubted) = (0, 0);
    for part in parts {
        let swapped = pages.swapped_bytes(part.entries.clone());
        if swapped > 0 {
            blocks.unread(swapped / 8 * SLICE);
        }
        while let Some(slice) = part.next(pages, cursor) {
            cursor = slice + SLICE;
            match (0..TRIES).find_map(|nth| map.page(pages, slice, nth > 0)) {
                Some(Some(filed)) if filed.may_be_freed() => arenas.note(&filed),
                // One that starts in memory which has been given was made during the walk.
                Some(Some(filed)) if filed.slices.start >= given => {
                    (cursor, given) = (cursor.max(filed.slices.end), filed.slices.end);
                    arenas.note(&filed);
                    blocks.claim(filed.slices);
                    blocks.page(pages, filed.page);
                }
                Some(_) => {}
                None if faults == MAX_FAULTS => return None,
                None => {
                    blocks.claim(slice..cursor);
                    match std::mem::replace(&mut doubted, cursor) == slice {
                        true => blocks.walked.unread_bytes += SLICE,
                        false => blocks.unread(SLICE),
                    }
                    faults += 1;
                }
            }
        }
    }
    let taken = spans::merge(blocks.walked.territory.clone());
    for mut rest in spans::subtract(&arenas.slices(pages), taken) {
        blocks.claim(rest.clone());
        // An arena reserves a gigabyte or more, and what it has never touched is of no interest.
        while let Some(run) = pages.first_resident(rest.clone()) {
            rest.start = run.end;
            blocks.free(pages, run);
        }
    }
    Some(())
}
