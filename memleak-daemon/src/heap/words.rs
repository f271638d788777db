//! Searches memory for the words that may lead to an allocator's records.

use super::pages::Pages;
use crate::{arch::PAGE, spans::Span};

/// How much of one file's data is searched, in resident bytes.
const MAX_SEARCHED: u64 = 64 << 20;
/// How many of its pointers are followed.
const MAX_POINTERS: usize = 1 << 12;

/// Takes from `rest` the first word, of every `step` bytes, that has any bit of `mask`. Gives its
/// address, and those bits.
pub fn next_word(pages: &mut Pages, rest: &mut Span, step: u64, mask: u64) -> Option<(u64, u64)> {
    while !rest.is_empty() {
        let start = rest.start;
        rest.start = (start | (PAGE - 1)).saturating_add(1);
        let words = pages.rest_of_page(start).unwrap_or_default().as_chunks().0.iter();
        let slots = (start..rest.end).step_by(step as usize);
        for (slot, word) in slots.zip(words.step_by(step as usize / 8)) {
            let word = u64::from_le_bytes(*word) & mask;
            if word != 0 {
                rest.start = slot + step;
                return Some((slot, word));
            }
        }
    }
    None
}

/// The addresses and values of the words of `data` that point to anonymous memory and are `wanted`.
pub fn pointers(
    pages: &mut Pages,
    mut data: Span,
    mut wanted: impl FnMut(&mut Pages, u64, u64) -> bool,
) -> Vec<(u64, u64)> {
    let (mut found, mut searched) = (Vec::new(), 0);
    data.start = data.start.saturating_add(7) / 8 * 8;
    while searched < MAX_SEARCHED
        && let Some(mut run) = pages.first_resident(data.clone())
    {
        (data.start, searched) = (run.end, searched + run.end - run.start);
        while let Some((slot, word)) = next_word(pages, &mut run, 8, u64::MAX) {
            let anonymous =
                |pages: &Pages| pages.mapping(word).is_some_and(|it| it.writable && !it.is_file());
            if word.is_multiple_of(8) && anonymous(pages) && wanted(pages, slot, word) {
                found.push((slot, word));
            }
            if found.len() == MAX_POINTERS {
                return found;
            }
        }
    }
    found
}
